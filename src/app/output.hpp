#pragma once

#include "api/report/report.hpp"
#include "app/invocation.hpp"
#include "base/parallel.hpp"

namespace ptxlab::cli {

// Throws if an output could not be written, so that it is known before the work and not after.
void check_outputs(const Invocation& invocation);
void write_outputs(const Invocation& invocation, const Result& result);
// To standard output. A reader that has had enough, as `head` has, is no error.
void print(std::string_view text);

// One line on a terminal's standard error that says what is going on, and is erased at the end.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();
  void show(const std::string& activity);

 private:
  Stopwatch watch_;
  bool is_shown_ = false;
};

}  // namespace ptxlab::cli
