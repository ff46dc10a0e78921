#pragma once

#include "model/source.hpp"
#include "workload/host/function_plan.hpp"

namespace ptxlab::host {

// Two host functions, which are called anew for each input.
class FunctionSource : public WorkloadSource {
 public:
  FunctionSource(std::shared_ptr<FunctionPlanner> planner, LaunchOptions options, int calls = 1);

  const InputSpace& space() const override { return plan_; }
  Workload workload(const Inputs& inputs) const override;
  std::vector<KernelRef> kernels() const override;
  std::vector<Variation> variations() const override;

  // What they do at the first size, with zeros for data.
  Workload sketch() const { return planner_->sketch(plan_, sweep_sizes(plan_, 0).front()); }

 private:
  std::shared_ptr<FunctionPlanner> planner_;
  LaunchOptions options_;
  Plan plan_;
};

}  // namespace ptxlab::host
