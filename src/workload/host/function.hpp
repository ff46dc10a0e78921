#pragma once

#include "model/device.hpp"
#include "model/plan.hpp"
#include "workload/host/program.hpp"

namespace ptxlab::host {

// A host function that launches kernels, and how it is run.
struct Function {
  std::shared_ptr<const Program> program;
  size_t which = 0;  // of the program's two
  std::string label;
  DeviceInfo card;  // that it is told of
  RunLimits limits;
  std::stop_token stop;
  // Set by read_signature().
  std::vector<Parameter> parameters;
  Layout result;
};

void read_signature(Function& function);

// The argument that stands for what a function returns.
constexpr const char* result_name = "returned";

enum class Reading {
  real,   // what the function reads from the device is worked out by the interpreter
  zeros,  // which is quick at any size, and enough to see what it launches
};

// Calls the function, as the plan's `side` binds it, and adds what it did to the workload as a side. The workload
// starts with the buffers of these inputs.
void add_call(Workload& workload, const Function& function, const Plan& plan, size_t side, const Inputs& inputs,
              Reading reading);

}  // namespace ptxlab::host
