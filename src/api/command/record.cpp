#include "api/command/commands.hpp"
#include "api/command/programs.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/version.hpp"
#include "code/toolchain/host_build.hpp"
#include "workload/capture/capture.hpp"

namespace ptxlab::command {
namespace {

void check_settings(const Context& context, const RecordSettings& settings) {
  const std::string& path = settings.recording;
  if (path.empty()) throw Error("record needs a file to write: add -o FILE");
  if (settings.files.empty() == settings.command.empty())
    throw Error("record takes either the sources of a program or --exec COMMAND");
  if (!settings.command.empty() && !settings.program_arguments.empty())
    throw Error("--args cannot apply to --exec: write the arguments into the command");
  if (!settings.command.empty() && !context.options().gpu)
    throw Error("--exec records on a GPU, which --device cpu rules out; give the program's sources instead");
  if (!context.options().hosts.empty())
    throw Error("--on cannot apply to record: record on that machine, and bring the file here");
  if (settings.skip < 0 || settings.keep < 1 || settings.reach_bytes == 0)
    throw Error("--skip, --count or --reach is out of its range");
  if (is_folder(path) || !is_folder(folder_of(absolute_path(path))))
    throw Error("cannot write '{}': {}", path, is_folder(path) ? "it is a folder" : "there is no such folder");
  if (Bytes old = is_file(path) ? Bytes::map_file(path) : Bytes();
      !old.empty() && !load::Recording::recognises(old.view()))
    throw Error("will not write over {}, which is not a recording", path);
}

load::LaunchSelection selection_of(const RecordSettings& settings) {
  return {settings.build.kernels, settings.skip, settings.keep};
}

// False if there is nothing to write.
bool finish_recording(load::RecordingWriter& writer, const std::string& path, report::Report& report) {
  if (writer.counts().empty()) {
    report.unfinished.push_back(sformat("{} was not written, since there was no launch to keep", path));
    return false;
  }
  report.run->program->recording = path;
  report.run->program->launches_kept = std::ssize(writer.counts());
  if (!report.run->program->exit_status) report.unfinished.push_back(path + " holds only the launches up to there");
  writer.finish();
  return true;
}

void record_on_interpreter(Context& context, const RecordSettings& settings, report::Report& report) {
  auto program = build_program(context, settings.files, settings.build, report);
  select(program->kernels(), settings.build.kernels);
  load::RecordingWriter writer(settings.recording);
  host::ProgramOptions options = program_options(context, settings.build, settings.program_arguments);
  options.runs_checks = false;
  options.recording = &writer;
  options.selection = selection_of(settings);
  add_run_of(report, *program, options, context.tools());
  finish_recording(writer, settings.recording, report);
}

void note_replays(const std::vector<load::RecordedLaunch>& launches, report::Report& report) {
  Strings differing;
  Strings failing;
  for (const load::RecordedLaunch& launch : launches) {
    std::string name = binary::KernelName(launch.symbol).bare;
    if (!launch.has_outcome || launch.replay == load::Replay::unchecked) continue;
    ++report.run->program->launches_compared;
    if (launch.replay == load::Replay::same) ++report.run->program->launches_reproduced;
    if (launch.replay == load::Replay::differs) add_once(differing, name);
    if (launch.replay == load::Replay::fails) add_once(failing, sformat("{}: {}", name, launch.failure));
  }
  if (!differing.empty())
    report.notes.push_back(
        sformat("other bytes than in the program were left by {}. Atomics on floats, clocks and races do that.",
                listed(differing)));
  if (!failing.empty())
    report.notes.push_back(
        sformat("these fail when they are run again, so only their code can be compared. A recording holds no "
                "textures, and no memory past --reach. {}.",
                listed(failing)));
}

void record_on_gpu(Context& context, const RecordSettings& settings, capture::Options options, report::Report& report) {
  std::string why_no_gpu;
  options.selection = selection_of(settings);
  options.reach_bytes = settings.reach_bytes;
  options.progress = context.progress_callback();
  options.gpu_for = [&](binary::Arch arch) { return context.devices_to_run_on({}, {}).gpu_for(arch, why_no_gpu); };
  load::RecordingWriter writer(settings.recording);
  Stopwatch watch;
  capture::Outcome outcome;
  try {
    outcome = run_command(options, writer, context.tools());
  } catch (const Cancelled&) {
    // Ctrl-C is the usual way to end a long run.
    if (!writer.counts().empty()) writer.finish();
    throw;
  }
  const DeviceInfo* gpu = context.devices().gpu();
  report::Run& run = report.run.emplace(report::Run{.outcome = report::RunOutcome::finished,
                                                    .device = DeviceKind::gpu,
                                                    .card = gpu ? gpu->label() : "",
                                                    .printed = outcome.output,
                                                    .seconds = watch.seconds(),
                                                    .program = {{outcome.launches}}});
  report.device = gpu ? std::optional(*gpu) : std::nullopt;
  note_ending(*run.program, outcome.status);
  std::ranges::copy(outcome.notes, std::back_inserter(report.notes));
  report.unfinished = outcome.losses;
  if (!outcome.used_gpu) report.notes.emplace_back("no process of the command started NVIDIA's driver.");
  if (!finish_recording(writer, settings.recording, report)) return;
  note_replays(check_and_trim(settings.recording, options), report);
  if (!why_no_gpu.empty()) report.notes.push_back("some launches were not run again: " + why_no_gpu + ".");
}

std::string shell_word(const std::string& word) { return "'" + replace_all(word, "'", "'\\''") + "'"; }

}  // namespace

report::Report record(Context& context, const RecordSettings& settings) {
  check_settings(context, settings);
  report::Report report{.command = "record", .version = version()};
  const DeviceInfo* gpu = context.devices().gpu();
  if (!settings.command.empty()) {
    if (!gpu) throw Error("--exec records on a GPU, and there is {}", split(context.devices().why_no_gpu(), ';').at(0));
    report.inputs.push_back({settings.command});
    record_on_gpu(context, settings, {.command = settings.command}, report);
  } else if (gpu && context.default_arch(settings.build).runs_on(gpu->capability)) {
    ProgramSources sources = compile_program(context, settings.files, settings.build, report);
    TemporaryFolder folder(context.tools().temporary_prefix());
    std::string command = shell_word(build_for_gpu(context.tools(), sources.jobs, folder));
    for (const std::string& word : settings.program_arguments) command += " " + shell_word(word);
    record_on_gpu(context, settings, {.command = "exec " + command, .compiled = sources.modules}, report);
  } else {
    record_on_interpreter(context, settings, report);
  }
  return report;
}

}  // namespace ptxlab::command
