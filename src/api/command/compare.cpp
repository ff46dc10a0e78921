#include "api/command/compare.hpp"

#include "analysis/explain/analysis.hpp"
#include "analysis/prove/results.hpp"
#include "api/command/commands.hpp"
#include "api/report/views.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/parallel.hpp"
#include "model/kernel.hpp"
#include "workload/infer/planner.hpp"
#include "workload/infer/signature.hpp"

namespace ptxlab::command {
namespace {

using bench::SpeedVerdict;
using prove::ResultsVerdict;
using report::Comparison;

bool differ_in_registers(const KernelPair& pair) { return pair[0].function->registers != pair[1].function->registers; }

Strings causes_of_change(Workspace& workspace, const KernelPair& pair) {
  Strings causes = explain::stack_causes(explain::stack_parts(pair[0]), explain::stack_parts(pair[1]));
  if (differ_in_registers(pair))
    std::ranges::copy(explain::register_causes(workspace.register_usage(pair[0]), workspace.register_usage(pair[1])),
                      std::back_inserter(causes));
  return causes;
}

Comparison compare_code(Workspace& workspace, const KernelPair& pair) {
  const auto& [baseline, candidate] = pair;
  return {
      baseline.name.name,
      candidate.name.name,
      baseline.arch().name(),
      workspace.add_kernel(baseline),
      workspace.add_kernel(candidate),
      diff::compare_ptx(baseline, candidate),
      diff::compare_code({baseline, workspace.identity(baseline)}, {candidate, workspace.identity(candidate)}, true)};
}

void note_other_parameters(report::Report& report, const Comparison& comparison, const KernelPair& pair) {
  const auto& first = report.kernels[*comparison.baseline_index].parameters;
  const auto& second = report.kernels[*comparison.candidate_index].parameters;
  auto name = &report::ParameterEntry::name;
  bool is_identical = comparison.code.verdict == diff::CodeVerdict::identical;
  if (std::ranges::is_permutation(first, second, {}, name, name) && !std::ranges::equal(first, second, {}, name, name))
    add_once(
        report.notes,
        sformat("{}: the parameters are in another order, so callers must change. {}", title_of(report, comparison),
                is_identical ? "The code is identical position by position." : "Arguments were matched by name."));
  else if (is_identical && pair[0].debug() && pair[1].debug() &&
           infer::signature_of(pair[0]) != infer::signature_of(pair[1]))
    add_once(report.notes, title_of(report, comparison) +
                               ": the parameter types differ, so the code is identical only on the same bits.");
}

bool are_launched_alike(const Settings& settings, const std::vector<infer::KernelInterface>& interfaces) {
  return std::ranges::all_of(
      std::array{&settings.launch.grid, &settings.launch.block, &settings.launch.shared},
      [&](const Strings* values) { return option_for(interfaces[0], *values) == option_for(interfaces[1], *values); });
}

// Gives the answers that follow from the code alone, and notes which are still open.
Experiment prepare(const Settings& settings, const report::Report& report, const KernelPair& pair,
                   Comparison& comparison) {
  Experiment experiment{pair};
  auto names = report::side_names(report, comparison);
  for (size_t side : {0, 1}) experiment.interfaces.push_back(infer::interface_of(pair.at(side), names.at(side)));
  bool is_same =
      comparison.code.verdict == diff::CodeVerdict::identical && are_launched_alike(settings, experiment.interfaces);
  comparison.results = {.reason = "not asked for (--only)"};
  comparison.speed = {
      .reason = "not asked for (--only)", .method = settings.timing.method, .threshold = settings.timing.threshold};
  if (is_same) {
    comparison.results = {ResultsVerdict::identical, "the code is identical"};
    comparison.speed->verdict = SpeedVerdict::same_code;
    comparison.speed->reason = "not timed (--time-identical times it anyway)";
  }
  experiment.needs_results = !is_same && has(settings.questions, "results");
  experiment.needs_speed = (!is_same || settings.time_identical) && has(settings.questions, "speed");
  return experiment;
}

// For the first pair that differs.
void write_reproducer(const std::string& path, const std::vector<Experiment>& experiments, report::Report& report) {
  auto differing = std::ranges::find_if(
      report.comparisons, [](const Comparison& comparison) { return comparison.results->example.has_value(); });
  if (differing == report.comparisons.end()) {
    report.notes.push_back(sformat("{} was not written: no pair has a witness in a buffer.", path));
    return;
  }
  const Experiment& experiment = experiments[differing - report.comparisons.begin()];
  std::array<prove::CompiledKernel, 2> kernels;
  for (size_t side : {0, 1}) {
    const load::Kernel& kernel = experiment.kernels.at(side);
    kernels.at(side) = {experiment.interfaces[side].label, kernel.module->cubin.elf().image().view(),
                        kernel.module->ptx_text};
    for (const auto& parameter : kernel.function->parameters)
      kernels.at(side).parameter_offsets.push_back(parameter.offset);
  }
  write_file(path, prove::reproducer(*differing->results, kernels));
  report.notes.push_back(sformat("{} shows the difference of {}.", path, title_of(report, *differing)));
}

}  // namespace

report::Report compare(const Settings& settings) {
  DeviceAccess access(settings, has(settings.questions, "results") || has(settings.questions, "speed"));
  return compare(settings, access);
}

report::Report compare(const Settings& settings, DeviceAccess& access) {
  Workspace workspace(settings, "compare");
  report::Report& report = workspace.report();
  report.questions = settings.questions;
  auto pairs = choose_pairs(settings, workspace,
                            workspace.load(settings.archs.empty() ? access.default_arch() : settings.archs[0]));
  std::vector<load::Kernel> kernels;
  std::vector<load::Kernel> analysed;
  for (const auto& pair : pairs) {
    kernels.insert(kernels.end(), pair.begin(), pair.end());
    if (differ_in_registers(pair)) analysed.insert(analysed.end(), pair.begin(), pair.end());
  }
  workspace.decode(kernels, analysed);
  workspace.add_listings(kernels);
  workspace.keep_files(kernels);

  std::vector<Experiment> experiments;
  std::vector<infer::KernelInterface> interfaces;
  for (const auto& pair : pairs) {
    Comparison& comparison = report.comparisons.emplace_back(compare_code(workspace, pair));
    comparison.why = causes_of_change(workspace, pair);
    note_other_parameters(report, comparison, pair);
    std::ranges::copy(experiments.emplace_back(prepare(settings, report, pair, comparison)).interfaces,
                      std::back_inserter(interfaces));
  }
  check_options(interfaces, settings.launch);
  settings.progress("working out the launches");
  parallel_for(experiments.size(), [&](size_t index) {
    Experiment& experiment = experiments[index];
    if (!experiment.needs_results && !experiment.needs_speed) return;
    for (size_t side : {0, 1}) experiment.interfaces[side].program = program_of(experiment.kernels.at(side));
    experiment.plan = make_plan(experiment.interfaces, settings.launch);
  });
  run_experiments(settings, access, experiments, report);
  if (!settings.reproducer_path.empty()) write_reproducer(settings.reproducer_path, experiments, report);
  return workspace.finish();
}

}  // namespace ptxlab::command
