#pragma once

#include "analysis/floats/trials.hpp"

namespace ptxlab::floats {

// What real runs alone say at this size, where shadows cannot be had. Only a gross gap is other mathematics, and only
// if the sides give steady results.
prove::Math math_from_real_runs(const prove::Setup& setup, const WorkloadSource& source, int64_t n, bool is_steady);

// With no exact values, only a NaN or an infinity where the baseline is finite can be found.
std::optional<prove::Accuracy> failure_in_real_runs(const prove::Setup& setup, const WorkloadSource& source, int64_t n,
                                                    const Family& family);

}  // namespace ptxlab::floats
