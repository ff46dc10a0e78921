#pragma once

#include "prove/outputs.hpp"
#include "prove/setup.hpp"

namespace ptxlab::prove {

// Runs both kernels on one input, and turns what goes wrong into a verdict.
class PairRunner {
 public:
  PairRunner(const Setup& setup, launch::Plan plan) : setup_(setup), plan_(std::move(plan)) {}

  // A buffer whose size was a guess may have grown.
  const launch::Plan& plan() const { return plan_; }
  double slowest_run() const { return slowest_run_; }
  void guard(gpu::Guard end) { guard_ = end; }
  bool conform(launch::Inputs& inputs) const { return !setup_.assumed || setup_.assumed->conform(plan_, inputs); }

  // Empty if a launch failed.
  std::optional<Difference> run(const launch::Inputs& inputs);
  // After a failure: whether the interpreter found a fault in both kernels, so that the input may be one for which
  // neither was written.
  bool both_are_faulty() const { return failures_.size() == 2; }
  bool ran_out_of_time() const {
    return setup_.device.is_interpreter() && failures_[0].second.kind == gpu::Failure::Kind::timed_out &&
           failures_[0].second.sites.empty();
  }
  Results explain_failure(int64_t n);
  // `differ`, with a small witness; `unknown` if the difference cannot be trusted.
  Results explain_difference(launch::Inputs inputs, Difference difference);

 private:
  std::optional<Difference> run(const launch::Inputs& inputs, size_t first, size_t second);
  bool make_room(const launch::Inputs& inputs);
  bool repeats_itself(const launch::Inputs& inputs, size_t kernel);
  bool is_kernels_fault(const gpu::Failure& failure, size_t kernel) const;
  void make_small(launch::Inputs& inputs, Difference& difference);

  const Setup& setup_;
  launch::Plan plan_;
  gpu::Guard guard_ = gpu::Guard::after;
  double slowest_run_ = 0;
  std::vector<std::pair<gpu::RunRequest, gpu::Failure>> failures_;
};

}  // namespace ptxlab::prove
