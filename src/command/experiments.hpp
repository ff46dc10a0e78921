#pragma once

#include "command/device_access.hpp"
#include "command/pairing.hpp"
#include "infer/subject.hpp"

namespace ptxlab::command {

// One pair, on its way through the questions.
struct Experiment {
  KernelPair kernels;
  std::vector<infer::Subject> subjects;
  bool needs_results = false;
  bool needs_speed = false;
  launch::Plan plan;
};

// Answers what is still open of each of the report's comparisons, which are in the order of the experiments.
void run_experiments(const Settings& settings, DeviceAccess& access, const std::vector<Experiment>& experiments,
                     report::Report& report);

}  // namespace ptxlab::command
