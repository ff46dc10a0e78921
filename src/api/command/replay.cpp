// `run` on a recording.
#include <cmath>

#include "analysis/faults.hpp"
#include "api/command/programs.hpp"
#include "base/error.hpp"
#include "engine/cpu/interpreter.hpp"
#include "workload/recorded.hpp"

namespace ptxlab::command {
namespace {

class Replayer {
 public:
  Replayer(Context& context, const RunSettings& settings, report::Report& report)
      : context_(context),
        settings_(settings),
        report_(report),
        run_(report.run.emplace(report::Run{.outcome = report::RunOutcome::finished, .program = {{}}})),
        interpreter_({settings.timeout_follows_size ? HUGE_VAL : settings.limits.seconds, settings.limits.steps},
                     context.options().stop) {
    run_.program->was_checked = settings.runs_checks;
  }

  void run_launches_of(const load::Kernel& kernel) {
    std::vector sides = {infer::interface_of(kernel, kernel.name.name)};
    sides[0].kernel = device_kernel(kernel);
    // Only the interpreter finds hazards, so a GPU is used only where it is asked for or needed.
    bool asks_for_gpu = context_.options().gpu_is_required || !context_.options().hosts.empty();
    bool can_interpret = sides[0].kernel->program && !asks_for_gpu;
    for (const load::RecordedLaunch* launch : recorded_launches(kernel)) {
      context_.progress("running " + kernel.name.bare);
      RecordedSource source(kernel, *launch, sides, settings_.launch);
      const InputSpace& space = source.space();
      Workload workload = source.workload(make_inputs(space, space.sizes[0], ValueMix::recorded, settings_.seed));
      OrFault<RunResult> outcome{
          .fault = Fault{Fault::Kind::unsupported, space.obstacle.empty() ? "there is no PTX of it" : space.obstacle}};
      RunOptions options{.wants_contents = launch->has_outcome, .checks = settings_.runs_checks};
      if (can_interpret && space.obstacle.empty()) outcome = run_on(interpreter_, workload, options);
      if (space.obstacle.empty() && outcome.fault && outcome.fault->kind == Fault::Kind::unsupported) {
        std::string why_no_gpu;
        auto gpus = context_.devices().gpus_for({&kernel, 1}, why_no_gpu);
        if (gpus.empty() && asks_for_gpu) throw Error("{} cannot be run: {}", kernel.name.name, why_no_gpu);
        if (gpus.empty())
          outcome.fault->message += ", and " + why_no_gpu;
        else
          outcome = run_on(*gpus[0], workload, options);
      }
      if (outcome.fault)
        note_fault(kernel, *launch, *outcome.fault, workload);
      else
        note_outcome(kernel, *launch, source, workload, outcome.value);
    }
  }

  void finish() {
    if (failures_ > 1) report_.notes.push_back(sformat("{} did not run to their end.", counted(failures_, "launch")));
    if (!differing_.empty())
      report_.notes.push_back(sformat("other bytes than in the program were left by {}.", listed(differing_)));
  }

 private:
  OrFault<RunResult> run_on(Device& device, const Workload& workload, const RunOptions& options) {
    if (run_.card.empty() || !device.is_interpreter()) {
      run_.device = device.kind();
      run_.card = device.info().label();
    }
    run_.program->was_checked &= device.is_interpreter();
    return device.run(workload, 0, options);
  }

  void note_fault(const load::Kernel& kernel, const load::RecordedLaunch& launch, Fault fault,
                  const Workload& workload) {
    ++failures_;
    auto buffer = std::ranges::find(workload.buffers, fault.buffer, &Buffer::name);
    if (!fault.buffer.empty() && buffer != workload.buffers.end() && buffer->is_part)
      fault = {Fault::Kind::other, fault.message + "; the recording holds only that part of the allocation"};
    if (run_.hazard || (failures_ > 1 && !fault.is_hazard())) return;
    conclude(run_, fault);
    run_.reason = sformat("in the launch of {}{}{}: {}", kernel.name.name, launch.place.empty() ? "" : " at ",
                          launch.place, run_.reason);
  }

  void note_outcome(const load::Kernel& kernel, const load::RecordedLaunch& launch, const RecordedSource& source,
                    const Workload& workload, const RunResult& result) {
    run_.printed += result.printed;
    run_.seconds += result.seconds;
    ++run_.program->launches;
    if (!launch.has_outcome || result.inexact.affects_all) return;
    std::string place = source.difference_from_program(workload, result);
    if (!place.empty()) add_once(differing_, sformat("{} (first in {})", kernel.name.bare, place));
    bool is_exact = std::ranges::all_of(result.buffers, &std::string::empty, &BufferResult::inexactness);
    run_.program->launches_compared += is_exact || !place.empty() ? 1 : 0;
    run_.program->launches_reproduced += is_exact && place.empty() ? 1 : 0;
  }

  Context& context_;
  const RunSettings& settings_;
  report::Report& report_;
  report::Run& run_;
  cpu::Interpreter interpreter_;
  int64_t failures_ = 0;
  Strings differing_;
};

}  // namespace

report::Report replay(Context& context, const RunSettings& settings) {
  if (!settings.saves.empty()) throw Error("--save cannot apply to a recording");
  context.devices_to_run_on(settings.limits, settings.build);
  Workspace workspace(context, "run", {settings.file}, {}, settings.build);
  auto kernels = select(workspace.load().at(0), settings.build.kernels);
  std::vector<load::Kernel> with_ptx;
  for (const load::Kernel& kernel : kernels) {
    kernel.module->read_stored_ptx();
    workspace.add_kernel(kernel);
    if (kernel.ptx() && !context.options().gpu_is_required) with_ptx.push_back(kernel);
  }
  workspace.decode(with_ptx);
  Replayer replayer(context, settings, workspace.report());
  for (const load::Kernel& kernel : kernels) replayer.run_launches_of(kernel);
  replayer.finish();
  return workspace.finish();
}

}  // namespace ptxlab::command
