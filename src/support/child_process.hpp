#pragma once

#include <sys/types.h>

#include "support/files.hpp"
#include "support/text.hpp"

namespace ptxlab {

// A child that is spoken to over its standard streams, and killed when this object goes.
class ChildProcess {
 public:
  enum class Transfer { done, closed, timed_out };

  // `environment` holds NAME=VALUE for what differs from ours. No shell is involved.
  explicit ChildProcess(const Strings& command, const std::string& folder = {}, const Strings& environment = {});
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // Each moves all of `bytes`, unless nothing moves for `patience` seconds.
  Transfer write(std::string_view bytes, double patience) const;
  Transfer read(std::string& bytes, double patience) const;
  int output() const { return from_child_.get(); }
  void close_input() { to_child_ = Descriptor(); }
  // All that it has written to standard error.
  std::string errors() const;

  // Its status as waitpid() gives it, if it ends within this time.
  std::optional<int> wait(double seconds);
  // Closes its input, and asks it to end if it has not after this time.
  void dismiss(double seconds);

 private:
  Descriptor to_child_;
  Descriptor from_child_;
  Descriptor errors_;
  pid_t id_ = -1;
  std::optional<int> status_;
};

}  // namespace ptxlab
