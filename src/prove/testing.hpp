#pragma once

#include "prove/setup.hpp"

namespace ptxlab::prove {

// Runs the plan's two kernels on the same seeded inputs, at several sizes, until they differ.
Results test_results(const Setup& setup, const launch::Plan& plan);

}  // namespace ptxlab::prove
