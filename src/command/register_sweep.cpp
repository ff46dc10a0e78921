#include "command/register_sweep.hpp"

#include "explain/occupancy.hpp"
#include "support/error.hpp"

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

}  // namespace

void sweep_registers(const Settings& settings, Workspace& workspace, const std::vector<load::Kernel>& kernels) {
  std::map<const load::Module*, std::vector<load::Kernel>> by_module;
  for (const auto& kernel : kernels) by_module[kernel.module.get()].push_back(kernel);
  settings.progress("compiling under each register limit");
  for (const auto& [module, its_kernels] : by_module) {
    if (!module->job) throw Error("--sweep-registers compiles the kernel again, so it needs a .cu or .ptx file");
    sweep_module(workspace, *module, its_kernels);
  }
}

}  // namespace ptxlab::command
