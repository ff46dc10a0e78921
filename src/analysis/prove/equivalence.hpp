#pragma once

#include "analysis/prove/results.hpp"
#include "engine/cpu/interpreter.hpp"
#include "model/device.hpp"
#include "model/plan.hpp"

namespace ptxlab::prove {

struct Options {
  Tolerance tolerance;
  Strings assumed;
  double proof_seconds = 10;
};

// Do the plan's two kernels give the same results? Tests them, on the device or else on the interpreter here, and then
// tries for a proof. The programs are null for kernels without PTX.
Results compare_results(const Plan& plan, std::array<const semantics::Program*, 2> programs, Device* device,
                        const Options& options, uint64_t seed, const cpu::Limits& limits);

}  // namespace ptxlab::prove
