#pragma once

#include "analysis/prove/results.hpp"
#include "engine/cpu/memory.hpp"

namespace ptxlab::floats {

// Makes the verdict `bounded` if the sides are the same function of real numbers at these sizes. If it was `tested`,
// the first few will do where time runs out. Otherwise it adds why not. The programs must be lowered as they are meant.
void prove_over_reals(const WorkloadSource& source, const InputSpace& space, const std::vector<int64_t>& sizes,
                      const cpu::Programs& programs, const ComparisonOptions& options, const std::stop_token& stop,
                      prove::Math& math);

}  // namespace ptxlab::floats
