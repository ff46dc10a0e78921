#pragma once

#include <sys/types.h>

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
ProcessResult run_process(const Strings& command, const std::string& folder = {});

// Runs the commands side by side, and returns the output of the first to end with one that `is_answer` accepts. The
// others are killed, and so are all after `seconds`.
std::optional<std::string> race_processes(const std::vector<Strings>& commands, double seconds,
                                          bool (*is_answer)(std::string_view));

// The full path of a program on PATH, or empty.
std::string find_on_path(const std::string& name);

// A child that is spoken to over its standard streams, and killed when this object goes.
class ChildProcess {
 public:
  enum class Read { done, closed, timed_out };

  explicit ChildProcess(const Strings& command, bool hides_errors = false);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  bool write(std::string_view bytes) const;
  // Fills all of `bytes`, unless the child is silent for `patience` seconds.
  Read read(std::string& bytes, double patience) const;

 private:
  Descriptor to_child_;
  Descriptor from_child_;
  pid_t id_ = -1;

  friend std::optional<std::string> race_processes(const std::vector<Strings>& commands, double seconds,
                                                   bool (*is_answer)(std::string_view));
};

}  // namespace ptxlab
