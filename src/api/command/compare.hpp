#pragma once

#include "analysis/explain/explanation.hpp"
#include "api/command/device_access.hpp"
#include "api/command/settings.hpp"
#include "api/command/workspace.hpp"
#include "code/load/kernel.hpp"
#include "workload/infer/signature.hpp"

namespace ptxlab::command {

using KernelPair = std::array<load::Kernel, 2>;

// Which kernels to compare, given the kernels of each input. Kernels that are left out are named in the report's notes.
std::vector<KernelPair> choose_pairs(const Settings& settings, Workspace& workspace,
                                     const std::vector<std::vector<load::Kernel>>& kernels);

// What the interpreter's counts say of speed.

// Adds the causes to a speed that was measured. One that was not is estimated, if there is a profile.
void add_counts(const Settings& settings, const std::array<load::Kernel, 2>& kernels,
                const std::vector<infer::KernelInterface>& interfaces, const Plan& plan, bool estimates,
                bench::Speed& speed);

// Bank conflicts and uncoalesced accesses, at the launch that would be guessed.
std::vector<explain::Finding> access_findings(const Settings& settings, const load::Kernel& kernel);

// One pair, on its way through the questions.
struct Experiment {
  KernelPair kernels;
  std::vector<infer::KernelInterface> interfaces;
  bool needs_results = false;
  bool needs_speed = false;
  Plan plan;
};

// Answers what is still open of each of the report's comparisons, which are in the order of the experiments.
void run_experiments(const Settings& settings, DeviceAccess& access, const std::vector<Experiment>& experiments,
                     report::Report& report);

}  // namespace ptxlab::command
