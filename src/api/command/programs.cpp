// `run` on a whole program or a recording, and `record`.
#include <sys/wait.h>

#include <cmath>

#include "analysis/faults.hpp"
#include "api/command/commands.hpp"
#include "api/command/workspace.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/version.hpp"
#include "code/toolchain/source_tokens.hpp"
#include "engine/cpu/interpreter.hpp"
#include "workload/host/runtime.hpp"
#include "workload/host/whole_program.hpp"
#include "workload/recorded.hpp"

namespace ptxlab::command {
namespace {

// Returns the program, and enters its inputs and tools in the report.
std::unique_ptr<host::Program> build_program(Context& context, const Strings& files, const BuildOptions& build,
                                             report::Report& report) {
  const toolchain::Toolchain& tools = context.tools();
  if (build.archs.size() > 1) throw Error("--arch: a program runs on one architecture at a time");
  if (context.options().gpu_is_required || !context.options().hosts.empty())
    throw Error("a whole program runs on this machine's interpreter, so --device N and --on cannot apply");
  context.progress("compiling " + listed(files));
  std::optional<toolchain::CompileDatabase> database;
  if (!build.build_folder.empty()) database.emplace(build.build_folder);
  binary::Arch arch = context.default_arch(build);
  std::vector<load::Input> with_kernels;
  std::vector<toolchain::CompileJob> sources;
  for (const std::string& file : files) {
    if (load::kind_of_file(file) != load::FileKind::source)
      throw Error("{}: a program is built from CUDA C++ source", file);
    load::Input input = with_build_flags({file, build.flags}, database ? &*database : nullptr, tools, report.notes)[0];
    report.inputs.push_back({input.path, "", input.flags});
    sources.push_back({input.path, arch, toolchain::clean_flags(input.flags, input.folder).flags, input.folder});
    if (is_cuda(sources.back())) with_kernels.push_back(input);
  }
  load::Modules modules;
  std::vector<load::SectionRef> sections;
  for (const load::Modules& of_file : load_inputs(tools, with_kernels, {.archs = {arch}})) {
    modules.push_back(of_file.at(0));
    for (const auto& [section, function] : modules.back()->cubin.functions())
      sections.emplace_back(modules.back().get(), section);
  }
  load::decode(tools, sections);
  report.toolchain.push_back({"nvcc", tools.find("nvcc"), tools.version("nvcc")});
  return std::make_unique<host::Program>(tools, sources, std::move(modules));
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
  if (outcome.status && WIFEXITED(*outcome.status)) run.program->exit_status = WEXITSTATUS(*outcome.status);
  if (outcome.status.value_or(0) != 0) run.program->failure = host::ending_text(*outcome.status);
  if (!outcome.failed_assertion) return;
  report.notes.push_back(outcome.failed_assertion->message + ".");
  if (run.program->failure.empty()) run.program->failure = "a kernel failed an assertion";
}

report::Report replay(Context& context, const RunSettings& settings) {
  if (!settings.saves.empty()) throw Error("--save cannot apply to a recording");
  Devices& devices = context.devices_to_run_on(settings.limits, settings.build);
  Workspace workspace(context, "run", {settings.file}, {}, settings.build);
  auto kernels = select(workspace.load().at(0), settings.build.kernels);
  workspace.decode(kernels);
  report::Run& run =
      workspace.report().run.emplace(report::Run{.outcome = report::RunOutcome::finished, .program = {{}}});
  cpu::Interpreter interpreter(
      {settings.timeout_follows_size ? HUGE_VAL : settings.limits.seconds, settings.limits.steps},
      context.options().stop);
  for (const load::Kernel& kernel : kernels) {
    workspace.add_kernel(kernel);
    std::vector sides = {infer::interface_of(kernel, kernel.name.name)};
    sides[0].kernel = device_kernel(kernel);
    // Only the interpreter finds hazards, so a GPU is used only where it is asked for or needed.
    std::string why_no_gpu;
    bool wants_gpu = !sides[0].kernel->program || context.options().gpu_is_required || !context.options().hosts.empty();
    auto gpus = wants_gpu ? devices.gpus_for({&kernel, 1}, why_no_gpu) : std::vector<Device*>{};
    if (wants_gpu && gpus.empty()) throw Error("{} cannot be run: {}", kernel.name.name, why_no_gpu);
    Device& device = wants_gpu ? *gpus[0] : interpreter;
    run.device = device.kind();
    run.card = device.info().label();
    run.program->was_checked = settings.runs_checks && !wants_gpu;
    for (const load::RecordedLaunch* launch : recorded_launches(kernel)) {
      context.progress("running " + kernel.name.name);
      RecordedSource source(kernel, *launch, sides, settings.launch);
      const InputSpace& space = source.space();
      Workload workload = source.workload(make_inputs(space, space.sizes[0], ValueMix::recorded, settings.seed));
      auto outcome = space.obstacle.empty()
                         ? device.run(workload, 0, {.wants_contents = false, .checks = settings.runs_checks})
                         : OrFault<RunResult>{.fault = Fault{Fault::Kind::unsupported, space.obstacle}};
      run.printed += outcome.value.printed;
      run.seconds += outcome.value.seconds;
      if (!outcome.fault) ++run.program->launches;
      if (!outcome.fault || run.hazard) continue;
      conclude(run, outcome.fault);
      run.reason = sformat("in the launch of {} at {}: {}", kernel.name.name, launch->place, run.reason);
    }
  }
  return workspace.finish();
}

}  // namespace

std::optional<report::Report> run_whole(Context& context, const RunSettings& settings) {
  load::FileKind kind = load::kind_of_file(settings.file);
  const LaunchOptions& launch = settings.launch;
  bool asks_for_one_launch = !settings.build.kernels.empty() || !settings.saves.empty() || !launch.sizes.empty() ||
                             !launch.grid.empty() || !launch.block.empty() || !launch.shared.empty() ||
                             !launch.arguments.empty();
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

report::Report record(Context& context, const RecordSettings& settings) {
  const std::string& path = settings.recording;
  if (path.empty()) throw Error("record needs a file to write: add -o FILE");
  if (is_folder(path) || !is_folder(folder_of(absolute_path(path))))
    throw Error("cannot write '{}': {}", path, is_folder(path) ? "it is a folder" : "there is no such folder");
  if (Bytes old = is_file(path) ? Bytes::map_file(path) : Bytes();
      !old.empty() && !load::Recording::recognises(old.view()))
    throw Error("will not write over {}, which is not a recording", path);
  report::Report report{.command = "record", .version = version()};
  auto program = build_program(context, settings.files, settings.build, report);
  select(program->kernels(), settings.build.kernels);
  load::RecordingWriter writer;
  host::ProgramOptions options = program_options(context, settings.build, settings.program_arguments);
  options.runs_checks = false;
  options.recording = &writer;
  options.recorded_kernels = settings.build.kernels;
  add_run_of(report, *program, options, context.tools());
  if (writer.counts().empty()) {
    report.unfinished.push_back(sformat("{} was not written, since there was no launch to keep", path));
    return report;
  }
  report.run->program->recording = path;
  report.run->program->launches_kept = std::ssize(writer.counts());
  if (!report.run->program->exit_status) report.unfinished.push_back(path + " holds only the launches up to there");
  write_file(path, writer.finish());
  return report;
}

}  // namespace ptxlab::command
