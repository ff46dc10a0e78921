#pragma once

#include <sys/types.h>

#include <stop_token>
#include <string>

#include "base/files.hpp"
#include "base/text.hpp"

namespace ptxlab {

// A child that is spoken to over its standard streams, and killed when this object goes. All but dismiss() throw
// Cancelled once a stop is requested.
class ChildProcess {
 public:
  enum class Transfer { done, closed, timed_out };

  // `environment` holds NAME=VALUE for what differs from ours, and NAME for what is unset. No shell is involved.
  ChildProcess(const Strings& command, std::stop_token stop, const std::string& folder = {},
               const Strings& environment = {});
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // Each moves all of `bytes`, unless nothing moves for `patience` seconds.
  Transfer write(std::string_view bytes, double patience) const;
  Transfer read(std::string& bytes, double patience) const;
  int output() const { return from_child_.get(); }
  // Whether read() would return at once.
  bool is_readable() const;
  void close_input() { to_child_ = Descriptor(); }
  // All that it has written to standard error.
  std::string errors() const;

  // Its status as waitpid() gives it, if it ends within this time.
  std::optional<int> wait(double seconds);
  // Closes its input, and asks it to end if it has not after this time.
  void dismiss(double seconds);

 private:
  std::optional<int> reap(double seconds, bool heeds_stop);

  std::stop_token stop_;
  Descriptor to_child_;
  Descriptor from_child_;
  Descriptor errors_;
  pid_t id_ = -1;
  std::optional<int> status_;
};

struct ProcessResult {
  int status = 0;
  std::string output;
  std::string errors;
};

// Runs a program, without a shell, to its end. Throws if it cannot start or dies of a signal.
ProcessResult run_process(const Strings& command, const std::stop_token& stop, const std::string& folder = {},
                          const Strings& environment = {});

// Runs the commands side by side, and returns the output of the first to end with one that `is_answer` accepts. The
// others are killed, and so are all after `seconds`.
std::optional<std::string> race_processes(const std::vector<Strings>& commands, double seconds,
                                          bool (*is_answer)(std::string_view), const std::stop_token& stop);

// The full path of a program on PATH, or empty.
std::string find_on_path(const std::string& name);

// NAME=VALUE for every variable, in order.
Strings whole_environment();

}  // namespace ptxlab
