#pragma once

#include <cstddef>
#include <functional>

namespace ptxlab {

size_t core_count();

// Runs job(0) to job(count - 1) on all cores. If jobs throw, the error of the lowest-numbered one is rethrown.
void parallel_for(size_t count, const std::function<void(size_t)>& job);

}  // namespace ptxlab
