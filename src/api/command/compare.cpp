#include "api/command/compare.hpp"
#include "analysis/explain/analysis.hpp"
#include "api/command/commands.hpp"
#include "api/report/views.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "workload/infer/written_launch.hpp"
#include "workload/recorded.hpp"

namespace ptxlab::command {
namespace {

using report::Comparison;

bool differ_in_registers(const Pair& pair) {
  return pair.kernels[0].function->registers != pair.kernels[1].function->registers;
}

Strings causes_of_change(Workspace& workspace, const Pair& pair) {
  Strings causes = explain::stack_causes(explain::stack_parts(pair.kernels[0]), explain::stack_parts(pair.kernels[1]));
  if (differ_in_registers(pair))
    std::ranges::copy(
        explain::register_causes(workspace.register_usage(pair.kernels[0]), workspace.register_usage(pair.kernels[1])),
        std::back_inserter(causes));
  return causes;
}

Comparison compare_code(Workspace& workspace, const Pair& pair) {
  const auto& [baseline, candidate] = pair.kernels;
  Comparison comparison{
      baseline.name.name,
      candidate.name.name,
      baseline.arch().name(),
      workspace.add_kernel(baseline),
      workspace.add_kernel(candidate),
      diff::compare_ptx(baseline, candidate),
      diff::compare_code({baseline, workspace.identity(baseline)}, {candidate, workspace.identity(candidate)}, true)};
  if (workspace.linked_digest(baseline) != workspace.linked_digest(candidate))
    diff::add_linked_change(comparison.code, workspace.identity(candidate).externs);
  return comparison;
}

void note_other_parameters(report::Report& report, const Comparison& comparison, const Pair& pair) {
  const auto& first = report.kernels[*comparison.baseline_index].parameters;
  const auto& second = report.kernels[*comparison.candidate_index].parameters;
  auto name = &report::ParameterEntry::name;
  bool is_identical = comparison.code.verdict == CodeVerdict::identical;
  if (std::ranges::is_permutation(first, second, {}, name, name) && !std::ranges::equal(first, second, {}, name, name))
    add_once(
        report.notes,
        sformat("{}: the parameters are in another order, so callers must change. {}", title_of(report, comparison),
                is_identical ? "The code is identical position by position." : "Arguments were matched by name."));
  else if (is_identical && pair.kernels[0].debug() && pair.kernels[1].debug() &&
           infer::signature_of(pair.kernels[0]) != infer::signature_of(pair.kernels[1]))
    add_once(report.notes, title_of(report, comparison) +
                               ": the parameter types differ, so the code is identical only on the same bits.");
}

bool are_launched_alike(const LaunchOptions& launch, const Pair& pair) {
  auto shape_of = [](const load::RecordedLaunch* at) {
    return std::tie(at->grid, at->block, at->cluster, at->shared_bytes);
  };
  if (pair.candidates_launch && shape_of(pair.candidates_launch) != shape_of(pair.recorded)) return false;
  return std::ranges::all_of(std::array{&launch.grid, &launch.block, &launch.shared, &launch.cluster},
                             [&](const Strings* values) {
                               return (pair.recorded ? "" : option_for(pair.interfaces[0], *values)) ==
                                      option_for(pair.interfaces[1], *values);
                             });
}

const load::Kernel& recorded_kernel(const Pair& pair) {
  return pair.kernels.at(pair.kernels[0].module->recording ? 0 : 1);
}

void prepare(const report::Report& report, Pair& pair) {
  Comparison& comparison = *pair.comparison;
  if (pair.recorded) {
    auto launches = recorded_launches(recorded_kernel(pair));
    comparison.recorded = {std::ranges::find(launches, pair.recorded) - launches.begin() + 1, std::ssize(launches),
                           pair.recorded->count, recorded_kernel(pair).module->recording->share_of(*pair.recorded)};
  }
  auto names = report::side_names(report, comparison);
  for (size_t side : {0, 1}) pair.interfaces.push_back(infer::interface_of(pair.kernels.at(side), names.at(side)));
}

// Compares their code, and gives each that needs one its source of workloads.
void prepare_kernel_pairs(Context& context, const CompareSettings& settings,
                          const std::map<std::string, std::string>& names, Workspace& workspace,
                          std::vector<Pair>& pairs) {
  report::Report& report = workspace.report();
  std::vector<load::Kernel> kernels;
  std::vector<load::Kernel> analysed;
  for (Pair& pair : pairs) {
    for (load::Kernel& kernel : pair.kernels) {
      if (names.contains(kernel.name.symbol)) kernel.name.name = names.at(kernel.name.symbol);
      kernel.module->read_stored_ptx();
      kernels.push_back(kernel);
      if (differ_in_registers(pair)) analysed.push_back(kernel);
    }
  }
  workspace.decode(kernels, analysed);
  workspace.add_listings(kernels);
  workspace.keep_files(kernels);

  std::vector<infer::KernelInterface> interfaces;
  report.comparisons.reserve(pairs.size());
  for (Pair& pair : pairs) {
    pair.comparison = &report.comparisons.emplace_back(compare_code(workspace, pair));
    pair.comparison->why = causes_of_change(workspace, pair);
    note_other_parameters(report, *pair.comparison, pair);
    prepare(report, pair);
    std::ranges::copy(pair.interfaces, std::back_inserter(interfaces));
  }
  check_options(interfaces, settings.launch);
  context.progress("working out the launches");
  Strings remarks(pairs.size());
  parallel_for(pairs.size(), [&](size_t index) {
    Pair& pair = pairs[index];
    const ComparisonOptions& options = settings.comparison;
    LaunchOptions launch = settings.launch;
    if (!pair.recorded && (options.asks(Question::results) || options.asks(Question::speed)))
      launch = with_written_launches(pair.kernels, pair.interfaces, launch, remarks[index]);
    note_open_questions(options, report, pair,
                        pair.comparison->code.verdict == CodeVerdict::identical && are_launched_alike(launch, pair));
    if (!pair.needs_results && !pair.needs_speed) {
      if (!pair.doubt.empty())
        remarks[index] = "the code is identical, but the second program launches it with other arguments";
      return;
    }
    context.check_stop();
    for (size_t side : {0, 1}) pair.interfaces[side].kernel = device_kernel(pair.kernels.at(side));
    if (pair.recorded)
      pair.source =
          std::make_unique<RecordedSource>(recorded_kernel(pair), *pair.recorded, pair.interfaces, settings.launch,
                                           RecordedCandidate{pair.candidates_launch, pair.doubt});
    else
      pair.source = guess_source(pair.interfaces, launch);
  });
  for (size_t index = 0; index < pairs.size(); ++index)
    if ((pairs[index].source || pairs[index].recorded) && !remarks[index].empty())
      report.notes.push_back(sformat("{}: {}.", pairs[index].title, remarks[index]));
}

}  // namespace

report::Report compare(Context& context, const CompareSettings& settings) {
  if (settings.files.empty() || settings.files.size() > 2) throw Error("compare takes one or two files");
  if (settings.comparison.asks(Question::results) || settings.comparison.asks(Question::speed))
    context.devices_to_run_on(settings.comparison.limits, settings.build);
  return compare_named(context, settings, {});
}

report::Report compare_named(Context& context, const CompareSettings& settings,
                             const std::map<std::string, std::string>& names) {
  const ComparisonOptions& options = settings.comparison;
  check_reproducer_path(options);
  Workspace workspace(context, "compare", settings.files, settings.variants, settings.build);
  report::Report& report = workspace.report();
  report.questions = options.questions;
  report.seed = options.seed;
  auto kernels = options.asks(Question::results) ? workspace.load_even_if_refused(!settings.pairs.empty())
                                                 : workspace.load(!settings.pairs.empty());
  std::vector<Pair> pairs;
  if (names_host_functions(settings, workspace, kernels)) {
    pairs = host_function_pairs(context, settings, workspace, kernels);
    for (Pair& pair : pairs) note_open_questions(options, report, pair, false);
  } else {
    pairs = choose_pairs(settings, workspace, kernels);
    prepare_kernel_pairs(context, settings, names, workspace, pairs);
  }
  run_experiments(context, options, pairs, report);
  return workspace.finish();
}

}  // namespace ptxlab::command
