// What `run` and `record` share.
#pragma once

#include "api/command/workspace.hpp"
#include "workload/host/whole_program.hpp"

namespace ptxlab::command {

struct ProgramSources {
  std::vector<toolchain::CompileJob> jobs;
  load::Modules modules;  // of those that are CUDA
};

// Both enter the inputs and tools in the report. The second links it with the stand-in runtime.
ProgramSources compile_program(Context& context, const Strings& files, const BuildOptions& build,
                               report::Report& report);
std::unique_ptr<host::Program> build_program(Context& context, const Strings& files, const BuildOptions& build,
                                             report::Report& report);

host::ProgramOptions program_options(Context& context, const BuildOptions& build, const Strings& arguments);
void add_run_of(report::Report& report, const host::Program& program, const host::ProgramOptions& options,
                const toolchain::Toolchain& tools);
void conclude(report::Run& run, const std::optional<Fault>& fault);
// `status` is as waitpid() gives it.
void note_ending(report::ProgramRun& program, int status);

// `run` on a recording.
report::Report replay(Context& context, const RunSettings& settings);

}  // namespace ptxlab::command
