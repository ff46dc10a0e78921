#pragma once

#include <functional>

#include "analysis/bench/speed.hpp"
#include "analysis/explain/analysis.hpp"
#include "analysis/prove/equivalence.hpp"
#include "code/binary/arch.hpp"
#include "engine/exec/remote_device.hpp"
#include "workload/infer/planner.hpp"

namespace ptxlab::command {

// The options, checked and parsed.
struct Settings {
  Strings files;
  Strings kernels;
  Strings pairs;
  Strings variants;
  std::vector<binary::Arch> archs;
  Strings flags;
  std::string build_folder;
  std::string git_range;
  std::string baseline_to_save;
  bool lists_unchanged = false;
  std::vector<explain::Budget> budgets;
  std::string keep_folder;
  std::string cache_folder;  // empty to keep nothing

  Strings questions = {"code", "results", "speed"};
  infer::LaunchOptions launch;
  prove::Options results;
  std::string reproducer_path;
  Strings saves;             // NAME=FILE.npy
  std::string profile_path;  // to estimate from; for `probe`, to save
  std::string variable_type = "int";
  Strings variables;
  Strings headers;
  bool runs_checks = true;
  bool lists_all_values = false;
  uint64_t most_steps = cpu::Limits().steps;
  bench::Options timing;
  bool time_identical = false;
  bool sweeps_registers = false;
  std::optional<int> gpu = 0;  // empty to use none
  bool gpu_is_required = false;
  std::vector<exec::Place> places;  // empty for this machine
  double timeout_seconds = 10;

  cpu::Limits limits() const { return {timeout_seconds, most_steps}; }

  // Told what is going on during long work.
  std::function<void(const std::string&)> progress = [](const std::string&) {};
};

}  // namespace ptxlab::command
