#pragma once

#include <cstddef>
#include <ctime>
#include <functional>

namespace ptxlab {

size_t core_count();

// Runs job(0) to job(count - 1) on all cores. If jobs throw, the error of the lowest-numbered one is rethrown.
void parallel_for(size_t count, const std::function<void(size_t)>& job);

class Stopwatch {
 public:
  double seconds() const { return now() - start_; }

 private:
  static double now() {
    timespec time{};
    ::clock_gettime(CLOCK_MONOTONIC, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
  }

  double start_ = now();
};

}  // namespace ptxlab
