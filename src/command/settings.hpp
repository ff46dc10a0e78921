#pragma once

#include <functional>

#include "bench/speed.hpp"
#include "binary/arch.hpp"
#include "explain/budget.hpp"
#include "launch/options.hpp"
#include "prove/results.hpp"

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
  launch::Options launch;
  prove::Tolerance tolerance;
  bench::Options timing;
  bool time_identical = false;
  bool sweeps_registers = false;
  std::optional<int> gpu = 0;  // empty to use none
  bool gpu_is_required = false;
  double timeout_seconds = 10;

  // Told what is going on during long work.
  std::function<void(const std::string&)> progress = [](const std::string&) {};
};

}  // namespace ptxlab::command
