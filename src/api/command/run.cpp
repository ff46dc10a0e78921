#include "analysis/faults.hpp"
#include "api/command/commands.hpp"
#include "api/command/context.hpp"
#include "api/command/workspace.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/npy.hpp"
#include "engine/cpu/interpreter.hpp"
#include "engine/exec/schedule.hpp"
#include "model/kernel.hpp"
#include "workload/guessed.hpp"
#include "workload/infer/planner.hpp"
#include "workload/infer/signature.hpp"

namespace ptxlab::command {
namespace {

load::Kernel only_kernel(const RunSettings& settings, Workspace& workspace, Devices& devices) {
  auto kernels = select(workspace.load().at(0), settings.build.kernels);
  // A built file holds a kernel once for each architecture.
  auto runs_here = [&](const load::Kernel& kernel) {
    return devices.gpu() ? kernel.arch().runs_on(devices.gpu()->capability) : kernel.ptx() || kernel.module->stored_ptx;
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
std::multimap<size_t, std::string> files_to_save(const RunSettings& settings, const InputSpace& space) {
  std::multimap<size_t, std::string> files;
  for (const auto& text : settings.saves) {
    size_t equals = text.find('=');
    size_t known = files.size();
    if (equals == std::string::npos && extension_of(text) == ".npy")
      throw Error("--save {}: write it as NAME=FILE.npy", text);
    if (equals != std::string::npos && extension_of(text) != ".npy")
      throw Error("--save {}: the file's name should end in .npy", text);
    for (size_t index = 0; index < space.arguments.size(); ++index) {
      const std::string& name = space.arguments[index].name;
      if (!is_memory(space.arguments[index]) || (equals != std::string::npos && name != text.substr(0, equals)))
        continue;
      files.emplace(index, equals == std::string::npos ? text + "/" + replace_all(name, "/", "_") + ".npy"
                                                       : text.substr(equals + 1));
    }
    if (files.size() == known) throw Error("--save {}: the kernel has no such buffer", text);
    if (equals == std::string::npos) make_folder(text);
  }
  Strings paths;
  for (const auto& [index, path] : files) paths.push_back(path);
  require_separate_files(paths);
  return files;
}

report::BufferEntry buffer_entry(const Buffer& buffer, const BufferResult& result, size_t most_values) {
  report::BufferEntry entry{buffer.name, buffer.element.name,
                            static_cast<int64_t>(result.content.size() / buffer.element.size), result.changed};
  uint64_t shown = std::min<uint64_t>(entry.count, most_values) * buffer.element.size;
  buffer.element.each_scalar(shown, [&](uint64_t offset, const Field& field) {
    int size = size_of(field.type);
    if (result.is_inexact(offset, field.type)) entry.inexact.push_back(std::ssize(entry.values));
    bool is_unwritten = buffer.is_poison(std::string_view(result.content).substr(offset, size));
    entry.values.push_back(is_unwritten ? "unwritten"
                                        : value_text(field.type, read_scalar(result.content, offset, field.type)));
  });
  return entry;
}

std::string lack_of_memory(const RunSettings& settings, const Device& device, const InputSpace& space, int64_t n) {
  bool is_checked = device.is_interpreter() && settings.runs_checks;
  uint64_t needed = device.is_interpreter() ? cpu::memory_needed(space, n, is_checked) : total_bytes(space, n);
  uint64_t there = device.info().memory_bytes * (device.is_interpreter() ? cpu::memory_for_a_byte : 1);
  if (needed <= there) return {};
  return sformat(
             "at n = {}, the buffers hold {:.1f} GB, for which {} needs {:.1f} GB of memory, and has {:.1f} GB; use a "
             "smaller --size{}",
             short_count(n), static_cast<double>(total_bytes(space, n)) / 1e9, device.info().label(),
             static_cast<double>(needed) / 1e9, static_cast<double>(there) / 1e9, is_checked ? " or --no-checks" : "") +
         ", or " + how_to_shrink(space, n);
}

void launch_once(const RunSettings& settings, Device& device, Device* interpreter, const GuessedSource& source,
                 report::Run& run) {
  constexpr size_t usual_values = 1024;
  InputSpace space = source.space();
  auto files = files_to_save(settings, space);
  run.reason = lack_of_memory(settings, device, space, run.n);
  if (!run.reason.empty()) return;
  if (device.is_interpreter() && settings.timeout_follows_size)
    device.limits.seconds *= std::max(1.0, static_cast<double>(total_bytes(space, run.n)) / (32 << 20));
  Inputs inputs = make_inputs(space, run.n, ValueMix::plain, settings.seed);
  RunOptions options{.checks = settings.runs_checks};
  Workload workload = source.workload(inputs);
  auto outcome = device.run(workload, 0, options);
  if (outcome.fault && interpreter && outcome.fault->may_be_overrun() &&
      fit_buffers(*interpreter, source, space, inputs)) {
    workload = source.workload(inputs);
    outcome = device.run(workload, 0, options);
  }
  if (outcome.fault) {
    run.reason = explain_fault(with_buffer_named(*outcome.fault, device, workload, 0, options), workload, 0, run.n);
    if (outcome.fault->is_hazard()) run.hazard = outcome.fault;
    if (run.hazard && launch_at(*run.hazard, workload.sides[0]).block_fits_poorly)
      run.reason += "; the block is a guess, so give --block if the kernel was written for another";
    run.outcome = run.hazard ? report::RunOutcome::unsafe : report::RunOutcome::unknown;
    return;
  }
  run.outcome = report::RunOutcome::finished;
  run.printed = outcome.value.printed;
  run.seconds = outcome.value.seconds;
  run.inexact = outcome.value.inexact.text();
  run.is_all_inexact = outcome.value.inexact.affects_all;
  for (size_t index = 0; index < space.arguments.size(); ++index) {
    if (!is_memory(space.arguments[index])) continue;
    const Buffer& buffer = workload.buffers[index];
    BufferResult& result = outcome.value.buffers[index];
    if (result.content.empty()) result.content = buffer.initial_content();
    run.buffers.push_back(buffer_entry(buffer, result, settings.lists_all_values ? SIZE_MAX : usual_values));
    for (auto [file, last] = files.equal_range(index); file != last; ++file)
      write_file(file->second, npy_of(buffer.element, result.content));
  }
}

}  // namespace

report::Report run_kernel(Context& context, const RunSettings& settings) {
  if (auto whole = run_whole(context, settings)) return *whole;
  if (settings.launch.sizes.size() > 1) throw Error("--size: run makes one launch, so give one size");
  Devices& devices = context.devices_to_run_on(settings.limits, settings.build);
  Workspace workspace(context, "run", {settings.file}, {}, settings.build);
  load::Kernel kernel = only_kernel(settings, workspace, devices);
  kernel.module->read_stored_ptx();
  workspace.decode({kernel});
  workspace.keep_files({kernel});
  workspace.add_kernel(kernel);
  std::vector interfaces = {infer::interface_of(kernel, kernel.name.name)};
  interfaces[0].kernel = device_kernel(kernel);
  check_options(interfaces, settings.launch);
  GuessedSource source(make_plan(interfaces, settings.launch));

  report::Report& report = workspace.report();
  report.seed = settings.seed;
  const InputSpace& space = source.space();
  report::Run& run = report.run.emplace(report::Run{.n = space.obstacle.empty() ? sweep_sizes(space, 0).front() : 0,
                                                    .launch = space.choices,
                                                    .reason = space.obstacle});
  const SessionOptions& session = context.options();
  cpu::Interpreter interpreter(settings.limits, session.stop);
  std::string why_no_gpu;
  auto usable = devices.gpus_for({&kernel, 1}, why_no_gpu);
  if (usable.empty() && (session.gpu_is_required || !source.has_ptx()))
    throw Error("{} cannot be run: {}{}", kernel.name.name, why_no_gpu,
                source.has_ptx() ? "" : ", and the interpreter needs PTX");
  if (usable.empty() && session.gpu && (!session.hosts.empty() || devices.gpu()))
    report.notes.push_back(why_no_gpu + ".");
  if (usable.empty()) usable = devices.interpreters();
  if (usable.empty()) usable = {&interpreter};
  run.device = usable[0]->kind();
  std::vector<exec::Job> jobs = {{"running " + kernel.name.name, usable, [&](Device& device) {
                                    if (!device.is_interpreter()) report.device = device.info();
                                    run.card = device.info().label();
                                    launch_once(settings, device, source.has_ptx() ? &interpreter : nullptr, source,
                                                run);
                                  }}};
  if (run.reason.empty()) context.run_jobs(jobs);
  if (!jobs[0].loss.empty()) {
    run.reason = jobs[0].loss;
    report.unfinished.push_back(kernel.name.name);
  }
  if (!session.hosts.empty()) devices.describe(report);
  if (run.outcome != report::RunOutcome::finished && !settings.saves.empty())
    report.notes.emplace_back("nothing was saved.");
  return workspace.finish();
}

}  // namespace ptxlab::command
