#pragma once

#include "model/plan.hpp"
#include "model/source.hpp"

namespace ptxlab {

// One launch a side, as infer::make_plan() guessed it.
class GuessedSource : public WorkloadSource {
 public:
  explicit GuessedSource(Plan plan) : plan_(std::move(plan)) {}

  const InputSpace& space() const override { return plan_; }
  Workload workload(const Inputs& inputs) const override { return make_workload(plan_, inputs); }
  const Plan* plan() const override { return &plan_; }

  std::vector<KernelRef> kernels() const override {
    std::vector<KernelRef> found(plan_.kernels.size());
    std::ranges::transform(plan_.kernels, found.begin(), &KernelPlan::kernel);
    return found;
  }

  std::vector<std::unique_ptr<WorkloadSource>> variations() const override {
    std::vector<std::unique_ptr<WorkloadSource>> sources;
    sources.reserve(plan_.variations.size());
    for (const Plan& variation : plan_.variations) sources.push_back(std::make_unique<GuessedSource>(variation));
    return sources;
  }

 private:
  Plan plan_;
};

}  // namespace ptxlab
