// The stand-in's line to ptxlab, and what its parts share.
#pragma once

#include <cuda_runtime_api.h>

#include <mutex>
#include <string>

#include "calls.hpp"

namespace ptxlab::runtime {

struct Answer {
  decltype(Reply::values) values{};
  std::string payload;
};

Callers callers_here();
Answer ask(Call call, const decltype(Request::values)& values = {}, std::string_view payload = {},
           const Callers& callers = callers_here());
[[noreturn]] void stop_at(const std::string& what);

// Held while the stand-in's own tables are used.
std::unique_lock<std::recursive_mutex> lock_tables();

// Kernels register before any static is built, and programs free memory after all are destroyed.
template <class T>
T& lasting() {
  static T* const only = new T;
  return *only;
}

struct Card {
  int capability = 0;
  int multiprocessors = 0;
  int l2_bytes = 0;
  uint64_t memory_bytes = 0;
  bool shares_memory = false;  // with the host; only a whole program's does
};
const Card& card();

// What a call returns, and cudaGetLastError() after it.
cudaError_t finish_with(cudaError_t error = cudaSuccess);
// Every later call fails too.
void spoil_context(cudaError_t error);

inline uint64_t number_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
template <class Pointer = void*>
Pointer pointer_of(uint64_t number) {
  return reinterpret_cast<Pointer>(number);  // NOLINT(performance-no-int-to-ptr)
}

// streams.cpp
uint64_t stream_number(cudaStream_t stream);
// memory.cpp
void* map_shared(const Answer& allocation, uint64_t bytes, cudaMemoryType type);
bool is_pinned_for_host_alone(uint64_t address);
// launches.cpp: the address and the size; 0 for no variable.
Answer find_variable(const void* symbol);

}  // namespace ptxlab::runtime
