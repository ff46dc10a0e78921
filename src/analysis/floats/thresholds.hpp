#pragma once

#include "analysis/floats/trials.hpp"

namespace ptxlab::floats {

// Makes trials, of the size of this one, on either side of each constant that a side compares a float with, or clamps
// one to. Returns false if some were left out because the work would have passed the limit.
bool try_thresholds(Trials& trials, const Trial& trial, uint64_t most_work);

}  // namespace ptxlab::floats
