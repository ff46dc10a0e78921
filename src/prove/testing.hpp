#pragma once

#include "exec/device.hpp"
#include "launch/plan.hpp"
#include "prove/results.hpp"

namespace ptxlab::prove {

// Runs the plan's two kernels on the same seeded inputs, at several sizes, until they differ.
Results test_results(exec::Device& device, const launch::Plan& plan, const Tolerance& tolerance, uint64_t seed);

}  // namespace ptxlab::prove
