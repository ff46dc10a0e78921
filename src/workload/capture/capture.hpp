// `record --exec`: the launches of any program, on a GPU. The library in recorder/ is the other end.
#pragma once

#include <functional>

#include "code/load/recording.hpp"
#include "model/device.hpp"

namespace ptxlab::capture {

// One that runs code for this architecture, or null. It may be started only now.
using GpuFor = std::function<Device*(binary::Arch)>;

struct Options {
  std::string command;  // for a shell
  // The program's modules, if ptxlab built it. They have names, types and source lines.
  std::vector<std::shared_ptr<load::Module>> compiled;
  load::LaunchSelection selection;
  uint64_t reach_bytes = 0;  // the most of an allocation to keep on each side of a pointer
  GpuFor gpu_for;
  std::function<void(const std::string&)> progress;
};

struct Outcome {
  int status = 0;  // as waitpid() gives it
  std::string output;
  bool used_gpu = false;
  int64_t launches = 0;
  Strings losses;  // what could not be recorded, and why
  Strings notes;
};

// The library, near a tool of the same toolkit; empty if there is none.
std::string find_cupti(const toolchain::Toolchain& tools);

// Runs the command to its end. The writer then has the launches and their counts, also if this throws.
Outcome run_command(const Options& options, load::RecordingWriter& writer, const toolchain::Toolchain& tools);

// Runs each launch of the recording again, keeps only the memory that it needs, and times it. Returns how each ran.
std::vector<load::RecordedLaunch> check_and_trim(const std::string& path, const Options& options);

}  // namespace ptxlab::capture
