// The library that the driver loads into a program under `ptxlab record --exec`. It watches the driver's calls through
// CUPTI. Nothing here is ever destroyed, since a program may launch kernels while it exits.
#pragma once

#include <cuda.h>
#include <cupti.h>

#include <functional>
#include <map>
#include <mutex>

#include "recorder/messages.hpp"

namespace ptxlab::recorder {

// Throws if the driver lacks it.
void* driver_function(const char* name);

void* cupti_function(const char* name);
#define RECORDER_CUPTI(function) reinterpret_cast<decltype(&(function))>(::ptxlab::recorder::cupti_function(#function))

// The second step lets cuda.h first turn a name into its current version.
#define RECORDER_QUOTE(text) #text
#define RECORDER_DRIVER(function) reinterpret_cast<decltype(&(function))>(driver_function(RECORDER_QUOTE(function)))

// For a function that some versions of cuda.h lack, or declare in another way.
template <class... Arguments>
CUresult call_driver(const char* name, Arguments... arguments) {
  return reinterpret_cast<CUresult (*)(Arguments...)>(driver_function(name))(arguments...);
}

// One call of the driver by the program.
struct Call {
  const void* parameters = nullptr;
  bool has_returned = false;
  CUresult result = CUDA_SUCCESS;
  bool is_per_thread = false;  // and so is its stream 0

  template <class Parameters>
  const Parameters& as() const {
    return *static_cast<const Parameters*>(parameters);
  }
};

// By the function's name, without `_ptsz`. Each is called before the call and after it.
using Handlers = std::multimap<std::string, std::function<void(const Call&)>>;

template <class Parameters>
void on_success(Handlers& handlers, const char* name, void (*handle)(const Parameters&)) {
  handlers.emplace(name, [handle](const Call& call) {
    if (call.has_returned && call.result == CUDA_SUCCESS) handle(call.as<Parameters>());
  });
}

// callbacks.cpp. The path is of the CUPTI to use if the process has none, and may be empty. It throws if it cannot.
void subscribe(const std::string& cupti_path);
// What is known of the process would then go stale, so it is forgotten.
void unsubscribe();

// allocations.cpp
void watch_allocations(Handlers& handlers);
void forget_allocations();
// In order. It also holds those that the kernels' parameters point into, however they were made.
std::vector<Range> allocations_for(const std::vector<Step>& steps);

// code.cpp
void watch_code(Handlers& handlers);
void forget_code();
void note_cubin(uint32_t module, std::string_view cubin);
void forget_cubin(uint32_t module);
// It changes whenever a function's handle may have come to mean another.
uint64_t code_generation();
// A launch may name a kernel of a library, which stands for a function in each context.
CUfunction function_of(CUfunction handle);
Answer code_of(CUfunction handle, const std::string& symbol);
Answer variable_of(CUfunction handle, const std::string& symbol);

// steps.cpp
// Adds the symbol and the parameters, which are given as cuLaunchKernel takes them.
void complete(KernelStep& step, void** parameters, void** extra);
// The nodes in an order in which they may run, each with its steps.
using GraphSteps = std::vector<std::pair<CUgraphNode, std::vector<Step>>>;
GraphSteps steps_of(CUgraph graph);
KernelStep step_of(const CUDA_KERNEL_NODE_PARAMS& node);

// launches.cpp
void watch_launches(Handlers& handlers);
void forget_launches();

// answers.cpp
Answer answer(const Question& question, SharedMemory& shared);

// injection.cpp, or the Python module, which has the rest of the recorder in its own process.
// Null if ptxlab cannot be reached, or no longer.
SharedMemory* connection();
// Answers ptxlab's questions. Returns its word to proceed, which is empty if it has gone.
Question tell(const Notice& notice);
// Tells ptxlab why, and records no more.
void give_up(const std::string& reason);

}  // namespace ptxlab::recorder
