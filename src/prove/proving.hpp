#pragma once

#include "prove/setup.hpp"
#include "symbolic/world.hpp"

namespace ptxlab::prove {

// `proved`, `bounded`, or with a counterexample that has been run, `differ` or `unsafe`. Otherwise `unknown`, with the
// reason. The sizes are those at which the kernels are known to run.
Results prove_results(const Setup& setup, const launch::Plan& plan, symbolic::Programs programs, smt::Solver& solver,
                      const std::vector<int64_t>& sizes, double seconds);

// Whether the kernels would agree at this size if float sums were exact.
bool differ_only_in_sums(const launch::Plan& plan, symbolic::Programs programs, int64_t n);

}  // namespace ptxlab::prove
