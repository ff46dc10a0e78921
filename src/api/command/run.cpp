#include "analysis/faults.hpp"
#include "api/command/commands.hpp"
#include "api/command/device_access.hpp"
#include "api/command/workspace.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/npy.hpp"
#include "engine/exec/cpu_device.hpp"
#include "engine/exec/schedule.hpp"
#include "model/kernel.hpp"
#include "workload/infer/planner.hpp"
#include "workload/infer/signature.hpp"

namespace ptxlab::command {
namespace {

load::Kernel only_kernel(const Settings& settings, Workspace& workspace, DeviceAccess& access) {
  auto kernels = select(workspace.load(settings.archs.empty() ? access.default_arch() : settings.archs[0]).at(0),
                        settings.kernels);
  // A built file holds a kernel once for each architecture.
  auto runs_here = [&](const load::Kernel& kernel) {
    return access.gpu() ? kernel.arch().runs_on(access.gpu()->capability) : kernel.ptx() != nullptr;
  };
  auto chosen = std::ranges::find_if(kernels.rbegin(), kernels.rend(), runs_here);
  Strings names;
  for (const auto& kernel : kernels) add_once(names, kernel.name.demangled);
  if (names.size() > 1) throw Error("choose one kernel with -k: {}", listed(names, 12));
  return chosen == kernels.rend() ? kernels.at(0) : *chosen;
}

bool is_memory(const Argument& argument) {
  return argument.kind == Argument::Kind::buffer || argument.kind == Argument::Kind::variable;
}

// By argument. A folder takes every buffer.
std::multimap<size_t, std::string> files_to_save(const Settings& settings, const Plan& plan) {
  std::multimap<size_t, std::string> files;
  for (const auto& text : settings.saves) {
    size_t equals = text.find('=');
    size_t known = files.size();
    if (equals == std::string::npos && extension_of(text) == ".npy")
      throw Error("--save {}: write it as NAME=FILE.npy", text);
    if (equals != std::string::npos && extension_of(text) != ".npy")
      throw Error("--save {}: the file's name should end in .npy", text);
    for (size_t index = 0; index < plan.arguments.size(); ++index) {
      const std::string& name = plan.arguments[index].name;
      if (!is_memory(plan.arguments[index]) || (equals != std::string::npos && name != text.substr(0, equals)))
        continue;
      files.emplace(index, equals == std::string::npos ? text + "/" + replace_all(name, "/", "_") + ".npy"
                                                       : text.substr(equals + 1));
    }
    if (files.size() == known) throw Error("--save {}: the kernel has no such buffer", text);
    if (equals == std::string::npos) make_folder(text);
  }
  return files;
}

report::BufferEntry buffer_entry(const Argument& argument, const Buffer& buffer, const BufferResult& result,
                                 size_t most_values) {
  report::BufferEntry entry{argument.name, argument.element.name,
                            static_cast<int64_t>(result.content.size() / argument.element.size), result.changed};
  uint64_t shown = std::min<uint64_t>(entry.count, most_values) * argument.element.size;
  argument.element.each_scalar(shown, [&](uint64_t offset, const Field& field) {
    int size = size_of(field.type);
    if (is_inexact(result, offset, field.type)) entry.inexact.push_back(std::ssize(entry.values));
    bool is_unwritten = holds_poison(argument, buffer, std::string_view(result.content).substr(offset, size));
    entry.values.push_back(is_unwritten ? "unwritten"
                                        : value_text(field.type, read_scalar(result.content, offset, field.type)));
  });
  return entry;
}

void launch_once(const Settings& settings, Device& device, Device* interpreter, Plan plan, report::Run& run) {
  constexpr size_t usual_values = 1024;
  auto files = files_to_save(settings, plan);
  run.reason = memory_shortfall(
      plan, run.n, device.info().memory_bytes * (device.is_interpreter() && !settings.runs_checks ? 8 : 1) / 2);
  if (!run.reason.empty()) return;
  Inputs inputs = make_inputs(plan, run.n, ValueMix::plain, settings.timing.seed);
  RunRequest request;
  auto attempt = [&] {
    request = request_for(make_workload(plan, inputs), 0);
    request.checks = settings.runs_checks;
    return device.run(request);
  };
  auto outcome = attempt();
  if (outcome.failure && interpreter && ran_over(*outcome.failure) && fit_buffers(*interpreter, plan, inputs))
    outcome = attempt();
  if (outcome.failure) {
    run.reason = explain_fault(device, plan, run.n, request, *outcome.failure).message;
    if (is_hazard(*outcome.failure)) run.hazard = outcome.failure;
    run.outcome = run.hazard ? report::RunOutcome::unsafe : report::RunOutcome::unknown;
    return;
  }
  run.outcome = report::RunOutcome::finished;
  run.printed = outcome.value.printed;
  run.seconds = outcome.value.seconds;
  run.inexact = outcome.value.inexact;
  run.is_all_inexact = outcome.value.is_all_inexact;
  for (size_t index = 0; index < plan.arguments.size(); ++index) {
    if (!is_memory(plan.arguments[index])) continue;
    const Buffer& buffer = request.workload.buffers[index];
    BufferResult& result = outcome.value.buffers[index];
    if (result.content.empty()) result.content = repeat_to(buffer.pattern, buffer.size);
    run.buffers.push_back(
        buffer_entry(plan.arguments[index], buffer, result, settings.lists_all_values ? SIZE_MAX : usual_values));
    for (auto [file, last] = files.equal_range(index); file != last; ++file)
      write_file(file->second, npy_of(plan.arguments[index].element, result.content));
  }
}

}  // namespace

report::Report run_kernel(const Settings& settings) {
  if (settings.launch.sizes.size() > 1) throw Error("--size: run makes one launch, so give one size");
  DeviceAccess access(settings, true);
  Workspace workspace(settings, "run");
  load::Kernel kernel = only_kernel(settings, workspace, access);
  workspace.decode({kernel});
  workspace.keep_files({kernel});
  workspace.add_kernel(kernel);
  std::vector interfaces = {infer::interface_of(kernel, kernel.name.name)};
  interfaces[0].program = program_of(kernel);
  check_options(interfaces, settings.launch);
  Plan plan = make_plan(interfaces, settings.launch);

  report::Report& report = workspace.report();
  report::Run& run = report.run.emplace(
      report::Run{.n = sweep_sizes(plan, 0).front(), .launch = plan.choices, .reason = plan.obstacle});
  exec::CpuDevice interpreter({interfaces[0].program.get()}, settings.limits());
  std::string why_no_gpu;
  auto devices = access.gpus_for(kernel.arch(), why_no_gpu);
  if (devices.empty() && (settings.gpu_is_required || !interfaces[0].program))
    throw Error("{} cannot be run: {}{}", kernel.name.name, why_no_gpu,
                interfaces[0].program ? "" : ", and the interpreter needs PTX");
  if (devices.empty() && settings.gpu && !settings.places.empty()) report.notes.push_back(why_no_gpu + ".");
  if (devices.empty()) devices = access.interpreters();
  if (devices.empty()) devices = {&interpreter};
  run.device = devices[0]->is_interpreter() ? "cpu" : "gpu";
  std::vector<exec::Job> jobs = {{"running " + kernel.name.name, devices, [&](Device& device) {
                                    if (&device != &interpreter) use_kernels(device, {kernel});
                                    if (!device.is_interpreter()) report.device = device.info();
                                    run.card = device.info().label();
                                    launch_once(settings, device, interfaces[0].program ? &interpreter : nullptr, plan,
                                                run);
                                  }}};
  if (run.reason.empty()) schedule(jobs, settings.progress);
  if (!jobs[0].loss.empty()) {
    run.reason = jobs[0].loss;
    report.unfinished.push_back(kernel.name.name);
  }
  if (!settings.places.empty()) access.describe(report);
  if (run.outcome != report::RunOutcome::finished && !settings.saves.empty())
    report.notes.emplace_back("nothing was saved.");
  return workspace.finish();
}

}  // namespace ptxlab::command
