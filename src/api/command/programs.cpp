// `run` on a whole program.
#include <sys/wait.h>

#include <cmath>

#include "api/command/commands.hpp"
#include "api/command/programs.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/version.hpp"
#include "code/toolchain/source_tokens.hpp"
#include "engine/cpu/interpreter.hpp"
#include "workload/host/runtime.hpp"
#include "workload/host/whole_program.hpp"

namespace ptxlab::command {

ProgramSources compile_program(Context& context, const Strings& files, const BuildOptions& build,
                               report::Report& report) {
  const toolchain::Toolchain& tools = context.tools();
  if (build.archs.size() > 1) throw Error("--arch: a program runs on one architecture at a time");
  context.progress("compiling " + listed(files));
  std::optional<toolchain::CompileDatabase> database;
  if (!build.build_folder.empty()) database.emplace(build.build_folder);
  binary::Arch arch = context.default_arch(build);
  std::vector<load::Input> with_kernels;
  ProgramSources sources;
  for (const std::string& file : files) {
    if (load::kind_of_file(file) != load::FileKind::source)
      throw Error("{}: a program is built from CUDA C++ source", file);
    load::Input input = with_build_flags({file, build.flags}, database ? &*database : nullptr, tools, report.notes)[0];
    report.inputs.push_back({input.path, "", input.flags});
    sources.jobs.push_back({input.path, arch, toolchain::clean_flags(input.flags, input.folder).flags, input.folder});
    if (is_cuda(sources.jobs.back())) with_kernels.push_back(input);
  }
  for (const load::Modules& of_file : load_inputs(tools, with_kernels, {.archs = {arch}}))
    sources.modules.push_back(of_file.at(0));
  report.toolchain.push_back({"nvcc", tools.find("nvcc"), tools.version("nvcc")});
  return sources;
}

std::unique_ptr<host::Program> build_program(Context& context, const Strings& files, const BuildOptions& build,
                                             report::Report& report) {
  if (context.options().gpu_is_required || !context.options().hosts.empty())
    throw Error("a whole program runs on this machine's interpreter, so --device N and --on cannot apply");
  ProgramSources sources = compile_program(context, files, build, report);
  std::vector<load::SectionRef> sections;
  for (const auto& module : sources.modules)
    for (const auto& [section, function] : module->cubin.functions()) sections.emplace_back(module.get(), section);
  load::decode(context.tools(), sections);
  return std::make_unique<host::Program>(context.tools(), sources.jobs, std::move(sources.modules));
}

host::ProgramOptions program_options(Context& context, const BuildOptions& build, const Strings& arguments) {
  DeviceInfo card = host::typical_card(context.default_arch(build));
  card.memory_bytes = cpu::Interpreter().info().memory_bytes * cpu::memory_for_a_byte / 2;
  return {
      .arguments = arguments, .card = card, .limits = {.seconds = HUGE_VAL}, .progress = context.progress_callback()};
}

void conclude(report::Run& run, const std::optional<Fault>& fault) {
  run.outcome = !fault               ? report::RunOutcome::finished
                : fault->is_hazard() ? report::RunOutcome::unsafe
                                     : report::RunOutcome::unknown;
  if (fault) run.reason = fault->message;
  if (fault && fault->is_hazard()) run.hazard = fault;
}

void note_ending(report::ProgramRun& program, int status) {
  if (WIFEXITED(status)) program.exit_status = WEXITSTATUS(status);
  if (status != 0) program.failure = host::ending_text(status);
}

void add_run_of(report::Report& report, const host::Program& program, const host::ProgramOptions& options,
                const toolchain::Toolchain& tools) {
  Stopwatch watch;
  host::ProgramOutcome outcome = run_program(program, options, tools);
  report::Run& run = report.run.emplace(report::Run{.card = cpu::Interpreter().info().label(),
                                                    .printed = outcome.output,
                                                    .seconds = watch.seconds(),
                                                    .program = {{outcome.launches}}});
  run.program->was_checked = options.runs_checks;
  conclude(run, outcome.fault);
  if (outcome.status) note_ending(*run.program, *outcome.status);
  if (!outcome.failed_assertion) return;
  report.notes.push_back(outcome.failed_assertion->message + ".");
  if (run.program->failure.empty()) run.program->failure = "a kernel failed an assertion";
}

std::optional<report::Report> run_whole(Context& context, const RunSettings& settings) {
  load::FileKind kind = load::kind_of_file(settings.file);
  const LaunchOptions& launch = settings.launch;
  bool asks_for_one_launch = !settings.build.kernels.empty() || !settings.saves.empty() || !launch.sizes.empty() ||
                             launch.gives_shape() || !launch.arguments.empty();
  bool asks_for_program = !settings.more_files.empty() || !settings.program_arguments.empty();
  if (asks_for_program && (asks_for_one_launch || kind != load::FileKind::source))
    throw Error("several files and --args are for the source of a whole program, which makes its own launches");
  if (kind == load::FileKind::recording) return replay(context, settings);
  bool asks_for_gpu = context.options().gpu_is_required || !context.options().hosts.empty();
  if (!asks_for_program && (kind != load::FileKind::source || asks_for_one_launch || asks_for_gpu ||
                            !toolchain::defines_main({.path = settings.file})))
    return std::nullopt;
  report::Report report{.command = "run", .version = version()};
  Strings files = settings.more_files;
  files.insert(files.begin(), settings.file);
  auto program = build_program(context, files, settings.build, report);
  host::ProgramOptions options = program_options(context, settings.build, settings.program_arguments);
  options.runs_checks = settings.runs_checks;
  options.limits.steps = settings.limits.steps;
  if (!settings.timeout_follows_size) options.limits.seconds = settings.limits.seconds;
  add_run_of(report, *program, options, context.tools());
  return report;
}

}  // namespace ptxlab::command
