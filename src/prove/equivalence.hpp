#pragma once

#include "cpu/interpreter.hpp"
#include "exec/device.hpp"
#include "launch/plan.hpp"
#include "prove/results.hpp"

namespace ptxlab::prove {

struct Options {
  Tolerance tolerance;
  Strings assumed;
  double proof_seconds = 10;
};

// Do the plan's two kernels give the same results? Tests them, on the device or else on the interpreter here, and then
// tries for a proof. The programs are null for kernels without PTX.
Results compare_results(const launch::Plan& plan, std::array<const semantics::Program*, 2> programs,
                        exec::Device* device, const Options& options, uint64_t seed, const cpu::Limits& limits);

}  // namespace ptxlab::prove
