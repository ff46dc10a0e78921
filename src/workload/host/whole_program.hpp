#pragma once

#include "code/load/recording.hpp"
#include "model/device.hpp"
#include "workload/host/program.hpp"

namespace ptxlab::host {

struct ProgramOptions {
  Strings arguments;
  DeviceInfo card;
  bool runs_checks = true;
  RunLimits limits;
  load::RecordingWriter* recording = nullptr;
  load::LaunchSelection selection;
  std::function<void(const std::string&)> progress;
};

struct ProgramOutcome {
  std::optional<int> status;  // as waitpid() gives it, if it ran to its end
  std::optional<Fault> fault;
  std::optional<Fault> failed_assertion;  // in a kernel, which the program may have dealt with
  std::string output;
  int64_t launches = 0;
};

// Runs it with the interpreter in place of a GPU, up to the first fault.
ProgramOutcome run_program(const Program& program, const ProgramOptions& options, const toolchain::Toolchain& tools);

}  // namespace ptxlab::host
