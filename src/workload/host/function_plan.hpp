#pragma once

#include "workload/host/function.hpp"
#include "workload/infer/inference.hpp"

namespace ptxlab::host {

// Calls the functions with no data, and sees what the kernels that they launch make of each argument. The plan's
// kernels stand for the functions: they have bindings, but no code and no shape.
class FunctionPlanner {
 public:
  explicit FunctionPlanner(std::vector<Function> functions);

  const std::vector<Function>& functions() const { return functions_; }
  const std::vector<infer::KernelInterface>& interfaces() const { return interfaces_; }
  Plan plan(const LaunchOptions& options);
  // What they do at this size, with zeros for data.
  Workload sketch(const Plan& plan, int64_t n) const;

 private:
  struct KernelFacts {
    infer::KernelInterface interface;
    std::vector<infer::Slot> slots;
    std::vector<infer::SlotUsage> usage;
    infer::AddressProgram addresses;
  };

  const KernelFacts& facts_of(size_t side, const KernelRef& kernel);
  void bind(infer::Inference& inference) const;
  void note_kernels(const Workload& workload);
  std::vector<infer::SlotUsage> buffer_usage(const Workload& workload, size_t side, size_t arguments,
                                             std::vector<bool>& is_only_added_to);
  infer::SlotUsage scalar_usage(const Workload& usual, const Workload& changed);
  void find_usage(infer::Inference& inference, const Plan& first);
  infer::Reach reach_at(const Plan& plan, int64_t n);
  void guess_extents(infer::Inference& inference);
  void look_at_other_sizes(Plan& plan) const;

  std::vector<Function> functions_;
  std::vector<infer::KernelInterface> interfaces_;
  std::map<KernelRef, KernelFacts> facts_;
};

}  // namespace ptxlab::host
