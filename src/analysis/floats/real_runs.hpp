#pragma once

#include "analysis/floats/trials.hpp"

namespace ptxlab::floats {

// What real runs alone say at this size, where shadows cannot be had. Only a gross gap is other mathematics, and only
// if the sides give steady results.
prove::Math math_from_real_runs(const prove::Setup& setup, const WorkloadSource& source, int64_t n, bool is_steady);

// The same for one candidate after another, on one GPU that does nothing else meanwhile. Their baseline runs only once.
class Screen {
 public:
  struct Finding {
    prove::Math math;
    double seconds = 0;  // of the candidate's run; 0 if it failed
    double queueing_seconds = 0;
  };

  Finding look_at(const prove::Setup& setup, const WorkloadSource& source, int64_t n);

 private:
  struct Baseline {
    Workload workload;
    RunResult run;
  };
  std::optional<Baseline> baseline_;
};

// With no exact values, only a NaN or an infinity where the baseline is finite can be found.
std::optional<prove::Accuracy> failure_in_real_runs(const prove::Setup& setup, const WorkloadSource& source, int64_t n,
                                                    const Family& family);

}  // namespace ptxlab::floats
