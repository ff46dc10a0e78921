// The stand-in's line to ptxlab, and what its parts share.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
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

// A call that a graph will make, on some stream.
using Work = std::function<cudaError_t(cudaStream_t)>;

// graphs.cpp
bool is_in_graph();  // this call is one of its nodes, which the host does not wait for
bool is_capturing(cudaStream_t stream);
bool is_captured(cudaEvent_t event);
// Stops the program at a call after which a GPU's capture would fail.
void check_against_captures(Call call, uint64_t stream);
cudaError_t outside_captures(const std::function<cudaError_t()>& call);
// True if the call has become part of a graph, and so is not to be made now.
bool capture(cudaStream_t stream, cudaGraphNodeType type, const Work& work);
bool capture_event(cudaStream_t stream, cudaEvent_t event);
bool capture_wait(cudaStream_t stream, cudaEvent_t event);
// streams.cpp
uint64_t stream_number(cudaStream_t stream);
bool is_blocking(uint64_t stream);
// memory.cpp
void* map_shared(const Answer& allocation, uint64_t bytes, cudaMemoryType type);
bool is_pinned_for_host_alone(uint64_t address);
// A graph makes it anew at each launch, at the same address, so here it is never freed.
cudaError_t allocate_for_graph(void** pointer, size_t bytes);
// textures.cpp
cudaMemcpy3DParms without_arrays(cudaMemcpy3DParms box);
// launches.cpp: the address and the size; 0 for no variable.
Answer find_variable(const void* symbol);
// It copies the arguments now. Empty for a function that is no kernel.
Work launch_later(const void* function, dim3 grid, dim3 block, size_t shared_bytes, void** arguments);

}  // namespace ptxlab::runtime
