#include "analysis/explain/analysis.hpp"
#include "api/command/commands.hpp"
#include "api/command/compare.hpp"
#include "api/command/context.hpp"
#include "api/command/workspace.hpp"
#include "base/error.hpp"
#include "workload/infer/planner.hpp"

namespace ptxlab::command {
namespace {

constexpr int no_limit = 255;

load::Input limited(const toolchain::CompileJob& job, int limit) {
  load::Input input{.path = job.path, .folder = job.folder};
  for (size_t index = 0; index < job.flags.size(); ++index) {
    bool is_limit = job.flags[index].starts_with("-maxrregcount") || job.flags[index].starts_with("--maxrregcount");
    if (is_limit && !contains(job.flags[index], "=")) ++index;
    if (!is_limit) input.flags.push_back(job.flags[index]);
  }
  // Without the override, __launch_bounds__ would win over the limit.
  input.flags.insert(input.flags.end(), {"-Xptxas", sformat("--override-directive-values,--maxrregcount={}", limit)});
  return input;
}

std::vector<std::shared_ptr<load::Module>> build_under(const Workspace& workspace, const load::Module& module,
                                                       const std::vector<int>& limits) {
  std::vector<load::Input> inputs;
  inputs.reserve(limits.size());
  for (int limit : limits) inputs.push_back(limited(*module.job, limit));
  std::vector<std::shared_ptr<load::Module>> modules;
  for (auto& built : load_inputs(workspace.tools(), inputs, {.archs = {module.job->arch}, .wants_types = false}))
    modules.push_back(built.at(0));
  return modules;
}

std::optional<load::Resources> resources_in(const std::shared_ptr<load::Module>& module, const load::Kernel& wanted) {
  for (const auto& kernel : kernels_of(module))
    if (kernel.name.demangled == wanted.name.demangled) return resources_of(kernel);
  return std::nullopt;
}

void sweep_module(Workspace& workspace, const load::Module& module, const std::vector<load::Kernel>& kernels) {
  auto unlimited = build_under(workspace, module, {no_limit})[0];
  int64_t most = 0;
  for (const auto& kernel : kernels)
    most = std::max(most, resources_in(unlimited, kernel).value_or(load::Resources{}).registers);
  // The counts at which occupancy steps, for the usual block sizes.
  std::vector<int> limits = {24, 32, 40, 48, 56, 64, 72, 80, 96, 128, 168};
  std::erase_if(limits, [&](int limit) { return limit >= most; });
  auto builds = build_under(workspace, module, limits);
  limits.push_back(no_limit);
  builds.push_back(unlimited);
  for (const auto& kernel : kernels) {
    report::KernelEntry& entry = workspace.report().kernels[workspace.add_kernel(kernel)];
    auto free = resources_in(unlimited, kernel);
    for (size_t index = 0; free && index < limits.size(); ++index) {
      auto resources = resources_in(builds[index], kernel);
      if (!resources || (limits[index] >= free->registers && limits[index] != no_limit)) continue;
      auto occupancy = entry.occupancy ? explain::occupancy_of(kernel.arch(), *resources, entry.occupancy->block,
                                                               entry.occupancy->dynamic_shared_bytes)
                                       : std::nullopt;
      entry.sweep.push_back({limits[index], resources->registers, resources->spill_store_bytes.value_or(0),
                             resources->spill_load_bytes.value_or(0), resources->instructions,
                             occupancy ? occupancy->fraction() : 0});
    }
  }
}

// Compiles the kernels again under a range of register limits, and adds what came of each to their report entries.
void sweep_registers(Workspace& workspace, const std::vector<load::Kernel>& kernels) {
  std::map<const load::Module*, std::vector<load::Kernel>> by_module;
  for (const auto& kernel : kernels) by_module[kernel.module.get()].push_back(kernel);
  workspace.context().progress("compiling under each register limit");
  for (const auto& [module, its_kernels] : by_module) {
    if (!module->job) throw Error("--sweep-registers compiles the kernel again, so it needs a .cu or .ptx file");
    sweep_module(workspace, *module, its_kernels);
  }
}

// Past this many, a file gets one row a kernel, which needs no disassembly.
constexpr size_t most_explained = 500;
// Up to this many, a block of each is run to see how it uses memory.
constexpr size_t most_interpreted = 20;

std::vector<load::Kernel> chosen_kernels(Workspace& workspace, const Strings& patterns) {
  std::vector<load::Kernel> kernels;
  for (const auto& of_input : workspace.load())
    std::ranges::copy(select(of_input, patterns), std::back_inserter(kernels));
  return kernels;
}

void note_what_is_missing(const load::Kernel& kernel, Strings& notes) {
  const load::Module& module = *kernel.module;
  if (!kernel.debug())
    add_once(notes,
             "without the source, variables have no names, and a parameter's type is only what its mangled name or its "
             "size tells");
  if (module.cubin.elf().find(".debug_line") == 0 || (module.ptx && module.ptx->files.empty()))
    add_once(notes, "the code has no source lines; build it with -lineinfo");
  if (module.cubin.elf().find(".nv_debug_info_reg_sass") != 0)
    add_once(notes, "this is a debug build (-G); its registers and stack say nothing about the optimised kernel");
  if (!module.cubin.marks_spills() && kernel.function->stack_bytes > 0 && !module.job)
    add_once(notes, "a cubin from before CUDA 13 does not mark its spills, so the causes of its stack are estimates");
  if (auto decoded = module.decoded.find(kernel.function->section);
      decoded != module.decoded.end() && !kernel.listing())
    add_once(notes, "the machine code could not be decoded: " + decoded->second.problem);
}

std::optional<report::ProgramShare> share_in_program(const load::Kernel& kernel) {
  if (!kernel.module->recording) return std::nullopt;
  report::ProgramShare share;
  std::set<std::tuple<Shape, Shape, int64_t>> shapes;
  for (const load::RecordedLaunch* launch : recorded_launches(kernel)) {
    auto count = static_cast<double>(launch->count);
    shapes.emplace(launch->grid, launch->block, launch->shared_bytes);
    share.launches += launch->count;
    share.threads += count * static_cast<double>(volume(launch->grid)) * static_cast<double>(volume(launch->block));
    if (launch->seconds > 0) share.seconds = share.seconds.value_or(0) + count * launch->seconds;
  }
  share.shapes = std::ssize(shapes);
  return share;
}

// What the options leave open is taken from the launch of a recorded kernel that weighs most in the program.
ExplainSettings with_recorded_shape(ExplainSettings settings, const load::Kernel& kernel) {
  auto launches = recorded_launches(kernel);
  if (launches.empty()) return settings;
  const load::RecordedLaunch& launch = **std::ranges::max_element(launches, {}, [](const load::RecordedLaunch* each) {
    return std::pair(static_cast<double>(each->count) * each->seconds, each->count);
  });
  settings.block.insert(settings.block.begin(), sformat("{},{},{}", launch.block[0], launch.block[1], launch.block[2]));
  settings.shared.insert(settings.shared.begin(), std::to_string(launch.shared_bytes));
  return settings;
}

std::optional<explain::Occupancy> occupancy_for(const ExplainSettings& settings, const load::Kernel& kernel) {
  infer::KernelInterface interface{.origin = kernel.module->origin, .name = kernel.name};
  std::string block = option_for(interface, settings.block);
  std::string shared = option_for(interface, settings.shared);
  int64_t threads =
      block.empty() ? volume(kernel.function->required_block) : volume(evaluate_shape(infer::parse_shape(block), {}));
  if (threads > 1024) throw Error("--block {}: a block holds at most 1024 threads", block);
  long double bytes = shared.empty() ? 0 : evaluate(shared, {});
  if (!(bytes >= 0 && bytes < 1e9)) throw Error("--shared {}: it should be a number of bytes", shared);
  auto occupancy = explain::occupancy_of(kernel.arch(), resources_of(kernel), static_cast<int>(threads),
                                         static_cast<int64_t>(bytes));
  if (occupancy && block.empty() && threads > 0) occupancy->block_reason = "the size it requires";
  return occupancy;
}

}  // namespace

report::Report explain_kernels(Context& context, const ExplainSettings& settings) {
  Workspace workspace(context, "explain", {settings.file}, settings.variants, settings.build);
  report::Report& report = workspace.report();
  auto kernels = chosen_kernels(workspace, settings.build.kernels);
  std::ranges::stable_sort(kernels, std::greater(), [](const load::Kernel& kernel) {
    auto share = share_in_program(kernel).value_or(report::ProgramShare{});
    return std::pair(share.seconds, share.threads);
  });
  for (const auto& kernel : kernels)
    if (kernel.module->recording) kernel.module->read_stored_ptx();
  bool is_brief = kernels.size() > most_explained;
  if (is_brief)
    report.notes.push_back(sformat(
        "with more than {} kernels only their resources are listed; choose some with -k and --arch", most_explained));
  else
    workspace.decode(kernels, kernels);
  BudgetCheck budgets(settings.budgets, report);
  for (const auto& kernel : kernels) {
    budgets.check(kernel.name.symbol, kernel.arch(), resources_of(kernel));
    report::KernelEntry& entry = report.kernels[workspace.add_kernel(kernel)];
    entry.in_program = share_in_program(kernel);
    ExplainSettings own = with_recorded_shape(settings, kernel);
    entry.occupancy = occupancy_for(own, kernel);
    if (entry.occupancy && kernel.module->recording && settings.block.empty())
      entry.occupancy->block_reason = "as recorded";
    if (is_brief) continue;
    auto reads = explain::parameter_reads(kernel);
    for (size_t index = 0; index < reads.size(); ++index) entry.parameters[index].reads = std::move(reads[index]);
    entry.register_usage = workspace.register_usage(kernel);
    entry.stack = explain::stack_parts(kernel);
    entry.findings = explain::findings(kernel, *entry.stack);
    if (kernels.size() <= most_interpreted)
      std::ranges::copy(access_findings(kernel, {.block = own.block, .shared = own.shared}),
                        std::back_inserter(*entry.findings));
    note_what_is_missing(kernel, report.notes);
  }
  if (!is_brief) {
    workspace.add_listings(kernels);
    workspace.keep_files(kernels);
  }
  if (settings.sweeps_registers) sweep_registers(workspace, kernels);
  return workspace.finish();
}

report::Report show(Context& context, const ShowSettings& settings) {
  Workspace workspace(context, "show", {settings.file}, settings.variants, settings.build);
  auto kernels = chosen_kernels(workspace, settings.build.kernels);
  if (kernels.size() > most_explained)
    throw Error("{} kernels are too many to show; choose some with -k and --arch", kernels.size());
  workspace.decode(kernels, kernels);
  workspace.add_listings(kernels, SIZE_MAX);
  workspace.keep_files(kernels);
  for (const auto& kernel : kernels) note_what_is_missing(kernel, workspace.report().notes);
  return workspace.finish();
}

}  // namespace ptxlab::command
