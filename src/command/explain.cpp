#include "command/budgets.hpp"
#include "command/commands.hpp"
#include "command/device_access.hpp"
#include "command/estimate.hpp"
#include "command/register_sweep.hpp"
#include "command/workspace.hpp"
#include "explain/analysis.hpp"
#include "explain/listings.hpp"
#include "explain/occupancy.hpp"
#include "infer/planner.hpp"
#include "support/error.hpp"

namespace ptxlab::command {
namespace {

// Past this many, a file gets one row a kernel, which needs no disassembly.
constexpr size_t most_explained = 500;
// Up to this many, a block of each is run to see how it uses memory.
constexpr size_t most_interpreted = 20;

std::vector<load::Kernel> chosen_kernels(const Settings& settings, Workspace& workspace) {
  DeviceAccess access(settings, false);
  std::vector<load::Kernel> kernels;
  for (const auto& of_input : workspace.load(settings.archs.empty() ? access.default_arch() : settings.archs[0]))
    std::ranges::copy(select(of_input, settings.kernels), std::back_inserter(kernels));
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

std::optional<explain::Occupancy> occupancy_for(const Settings& settings, const load::Kernel& kernel) {
  infer::Subject subject{.origin = kernel.module->origin, .name = kernel.name};
  std::string block = option_for(subject, settings.launch.block);
  std::string shared = option_for(subject, settings.launch.shared);
  int64_t threads = block.empty() ? launch::volume(kernel.function->required_block)
                                  : launch::volume(launch::evaluate_shape(launch::parse_shape(block), {}));
  if (threads > 1024) throw Error("--block {}: a block holds at most 1024 threads", block);
  long double bytes = shared.empty() ? 0 : launch::evaluate(shared, {});
  if (!(bytes >= 0 && bytes < 1e9)) throw Error("--shared {}: it should be a number of bytes", shared);
  auto occupancy = explain::occupancy_of(kernel.arch(), resources_of(kernel), static_cast<int>(threads),
                                         static_cast<int64_t>(bytes));
  if (occupancy && block.empty() && threads > 0) occupancy->block_reason = "the size it requires";
  return occupancy;
}

}  // namespace

report::Report explain_kernels(const Settings& settings) {
  Workspace workspace(settings, "explain");
  report::Report& report = workspace.report();
  auto kernels = chosen_kernels(settings, workspace);
  bool is_brief = kernels.size() > most_explained;
  if (is_brief)
    report.notes.push_back(sformat(
        "with more than {} kernels only their resources are listed; choose some with -k and --arch", most_explained));
  else
    workspace.decode(kernels, kernels);
  BudgetCheck budgets(settings, report);
  for (const auto& kernel : kernels) {
    budgets.check(kernel.name.symbol, kernel.arch(), resources_of(kernel));
    report::KernelEntry& entry = report.kernels[workspace.add_kernel(kernel)];
    entry.occupancy = occupancy_for(settings, kernel);
    if (is_brief) continue;
    auto reads = explain::parameter_reads(kernel);
    for (size_t index = 0; index < reads.size(); ++index) entry.parameters[index].reads = std::move(reads[index]);
    entry.story = workspace.register_story(kernel);
    entry.stack = explain::stack_parts(kernel);
    entry.findings = explain::findings(kernel, *entry.stack);
    if (kernels.size() <= most_interpreted)
      std::ranges::copy(access_findings(settings, kernel), std::back_inserter(*entry.findings));
    note_what_is_missing(kernel, report.notes);
  }
  if (!is_brief) {
    workspace.add_listings(kernels);
    workspace.keep_files(kernels);
  }
  if (settings.sweeps_registers) sweep_registers(settings, workspace, kernels);
  return workspace.finish();
}

report::Report show(const Settings& settings) {
  Workspace workspace(settings, "show");
  auto kernels = chosen_kernels(settings, workspace);
  if (kernels.size() > most_explained)
    throw Error("{} kernels are too many to show; choose some with -k and --arch", kernels.size());
  workspace.decode(kernels, kernels);
  workspace.add_listings(kernels, SIZE_MAX);
  workspace.keep_files(kernels);
  for (const auto& kernel : kernels) note_what_is_missing(kernel, workspace.report().notes);
  return workspace.finish();
}

}  // namespace ptxlab::command
