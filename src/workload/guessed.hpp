#pragma once

#include "model/plan.hpp"
#include "model/source.hpp"
#include "workload/infer/planner.hpp"

namespace ptxlab {

// One launch a side, as infer::make_plan() guessed it.
class GuessedSource : public WorkloadSource {
 public:
  explicit GuessedSource(Plan plan, std::vector<Variation> others = {}, std::vector<Variation> rivals = {})
      : plan_(std::move(plan)), variations_(std::move(others)), rivals_(std::move(rivals)) {}

  const InputSpace& space() const override { return plan_; }
  Workload workload(const Inputs& inputs) const override { return make_workload(plan_, inputs); }
  const Plan* plan() const override { return &plan_; }

  std::vector<KernelRef> kernels() const override {
    std::vector<KernelRef> found(plan_.kernels.size());
    std::ranges::transform(plan_.kernels, found.begin(), &KernelPlan::kernel);
    return found;
  }

  std::vector<Variation> variations() const override { return variations_; }
  std::vector<Variation> rivals() const override { return rivals_; }

 private:
  Plan plan_;
  std::vector<Variation> variations_;
  std::vector<Variation> rivals_;
};

// With its variations. The kernels of the interfaces must outlive it.
std::unique_ptr<GuessedSource> guess_source(const std::vector<infer::KernelInterface>& interfaces,
                                            const LaunchOptions& options);

}  // namespace ptxlab
