#pragma once

#include <string>

#include "support/files.hpp"
#include "support/text.hpp"

namespace ptxlab {

struct ProcessResult {
  int status = 0;
  std::string output;
  std::string errors;
};

// Runs a program, without a shell, to its end. Throws if it cannot start or dies of a signal.
ProcessResult run_process(const Strings& command, const std::string& folder = {}, const Strings& environment = {});

// Runs the commands side by side, and returns the output of the first to end with one that `is_answer` accepts. The
// others are killed, and so are all after `seconds`.
std::optional<std::string> race_processes(const std::vector<Strings>& commands, double seconds,
                                          bool (*is_answer)(std::string_view));

// The full path of a program on PATH, or empty.
std::string find_on_path(const std::string& name);

}  // namespace ptxlab
