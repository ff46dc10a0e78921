#pragma once

#include "launch/plan.hpp"
#include "launch/values.hpp"

namespace ptxlab::launch {

// The bytes of each argument of a plan at one size. A buffer's may be shorter than the buffer, and then repeat.
struct Inputs {
  int64_t n = 0;
  std::vector<std::string> contents;
};

Inputs make_inputs(const Plan& plan, int64_t n, Pattern pattern, uint64_t seed);

// Buffer i of the workload belongs to argument i, and is empty for a scalar. Launch i runs in module i.
Workload make_workload(const Plan& plan, const Inputs& inputs);

// The pattern, repeated to this size.
std::string repeat_to(const std::string& pattern, uint64_t size);

}  // namespace ptxlab::launch
