#pragma once

#include "cost/expression_kernels.hpp"
#include "cost/profile.hpp"
#include "exec/device.hpp"
#include "load/kernel.hpp"

namespace ptxlab::cost {

// Of the arithmetic alone.
struct ExpressionCost {
  std::optional<double> latency_cycles;
  std::optional<double> results_per_clock;  // on one SM; none for an expression that takes no instruction
  std::string source;                       // measured or estimated; empty if neither could be had
  std::string sass;                         // of one evaluation in the probe
  std::string remark;
  std::string card;  // if it was measured
};

// The probes are those of probe_source(), decoded. They are measured if there is a device, which must have them as its
// module, and otherwise estimated if there is a profile.
ExpressionCost cost_of(const Expressions& expressions, size_t index, const std::vector<load::Kernel>& probes,
                       exec::Device* device, const std::optional<Profile>& profile);

struct Exhaustion {
  int64_t inputs = 0;
  int64_t mismatches = 0;
  uint64_t max_ulp = 0;
  uint64_t first = 0;  // the variables' bits, the first lowest
};

// Holds an expression against the first on every input.
Exhaustion try_every_input(const Expressions& expressions, size_t index, exec::Device& device);

}  // namespace ptxlab::cost
