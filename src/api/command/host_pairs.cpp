// `compare --pair a:b`, where a and b are host functions.
#include "api/command/compare.hpp"
#include "base/error.hpp"
#include "code/toolchain/source_tokens.hpp"
#include "workload/host/function_source.hpp"
#include "workload/host/runtime.hpp"

namespace ptxlab::command {
namespace {

using KernelLists = std::vector<std::vector<load::Kernel>>;

// That of the kernels which they launch at the first size.
void compare_launched_code(Workspace& workspace, const host::FunctionPlanner& planner,
                           const host::FunctionSource& source, report::Comparison& comparison) {
  comparison.ptx = {.verdict = diff::PtxVerdict::unknown, .reason = "the sides are host functions"};
  comparison.code.verdict = CodeVerdict::different;
  if (!source.space().obstacle.empty()) return;
  Workload workload = source.sketch();
  for (size_t side : {0, 1}) {
    const host::Program& program = *planner.functions()[side].program;
    Strings names;
    for (const Launch* launch : workload.sides[side].launches()) {
      const load::Kernel& kernel = program.kernels()[program.number_of(launch->kernel)];
      workspace.add_kernel(kernel);
      add_once(names, kernel.name.bare);
    }
    comparison.code.changes.push_back(
        sformat("{} launches {}", workload.sides[side].name, names.empty() ? "nothing" : listed(names)));
  }
  comparison.code.changes.emplace_back("host code is not compared, so two host functions always count as different");
}

}  // namespace

bool is_host_function(const std::string& name, const std::vector<load::Kernel>& kernels) {
  const auto& job = kernels.at(0).module->job;
  std::string bare = binary::KernelName(name).bare;
  return job && !kernels[0].module->files_read.empty() && name.find_first_of("\n;{}\"#") == std::string::npos &&
         std::ranges::none_of(kernels, [&](const load::Kernel& kernel) { return kernel.name.matches(name); }) &&
         mentions_name(*job, bare);
}

void refuse_shape_for_host_functions(const LaunchOptions& launch) {
  if (launch.gives_shape())
    throw Error(
        "--grid, --block, --shared and --cluster cannot apply to host functions, which make their own launches");
}

DeviceInfo card_for_host_code(Context& context, binary::Arch arch) {
  const DeviceInfo* gpu = context.devices().gpu();
  return gpu && arch.runs_on(gpu->capability) ? *gpu : host::typical_card(arch);
}

bool names_host_functions(const CompareSettings& settings, const Workspace& workspace, const KernelLists& kernels) {
  return !settings.pairs.empty() && std::ranges::all_of(settings.pairs, [&](const std::string& text) {
    auto names = split_pair(text);
    return std::ranges::count(workspace.inputs(), names[0], &load::Input::origin) == 0 &&
           is_host_function(names[0], kernels.front()) && is_host_function(names[1], kernels.back());
  });
}

std::vector<Pair> host_function_pairs(Context& context, const CompareSettings& settings, Workspace& workspace,
                                      const KernelLists& kernels) {
  const LaunchOptions& launch = settings.launch;
  refuse_shape_for_host_functions(launch);
  if (kernels.size() > 2) throw Error("host functions are compared in at most two builds; give one --variant");
  std::vector<load::Kernel> all;
  for (const auto& of_input : kernels) {
    if (of_input.front().module != of_input.back().module)
      throw Error("--arch: host functions run on one architecture at a time");
    all.insert(all.end(), of_input.begin(), of_input.end());
  }
  workspace.decode(all);
  workspace.keep_files(all);
  DeviceInfo card = card_for_host_code(context, all[0].arch());
  std::vector<Pair> pairs;
  workspace.report().comparisons.reserve(settings.pairs.size());
  for (const std::string& text : settings.pairs) {
    auto names = split_pair(text);
    std::vector<host::Function> functions;
    for (size_t side : {0, 1}) {
      const auto& module = (side == 0 ? kernels.front() : kernels.back())[0].module;
      context.progress("building the host code of " + names.at(side));
      auto program = side == 1 && kernels.size() == 1
                         ? functions[0].program
                         : std::make_shared<host::Program>(
                               context.tools(), std::vector{*module->job}, load::Modules{module},
                               kernels.size() == 1 ? Strings{names[0], names[1]} : Strings(2, names.at(side)));
      functions.push_back({program, side,
                           module->origin.empty() ? names.at(side) : sformat("{} ({})", names.at(side), module->origin),
                           card, settings.comparison.limits, context.tools().stop()});
    }
    auto planner = std::make_shared<host::FunctionPlanner>(functions);
    check_options(planner->interfaces(), launch);
    context.progress("working out the arguments");
    auto source = std::make_unique<host::FunctionSource>(planner, launch);
    report::Comparison& comparison = workspace.report().comparisons.emplace_back(
        report::Comparison{functions[0].label, functions[1].label, all[0].arch().name()});
    compare_launched_code(workspace, *planner, *source, comparison);
    pairs.push_back(
        {.kernels = {kernels.front()[0], kernels.back()[0]}, .comparison = &comparison, .source = std::move(source)});
  }
  return pairs;
}

}  // namespace ptxlab::command
