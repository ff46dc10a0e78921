// `diff --with R`: the kernels that changed, in the launches of a recording.
#include "api/command/compare.hpp"
#include "base/error.hpp"
#include "workload/recorded.hpp"

namespace ptxlab::command {
namespace {

using RecordedAt = std::pair<load::Kernel, const load::RecordedLaunch*>;

// The recording may be of either revision, or of neither.
std::vector<RecordedAt> launches_for(const std::vector<load::Kernel>& recorded,
                                     const std::array<load::Kernel, 2>& sides) {
  std::vector<RecordedAt> found;
  for (const load::Kernel& side : sides)
    for (const load::Kernel& kernel : found.empty() ? recorded : std::vector<load::Kernel>{})
      if (kernel.name.demangled == side.name.demangled)
        for (const load::RecordedLaunch* launch : recorded_launches(kernel)) found.emplace_back(kernel, launch);
  return found;
}

void decode_with_callees(const toolchain::Toolchain& tools, std::vector<load::Kernel> kernels,
                         const std::vector<Pair>& pairs) {
  std::set<load::SectionRef> sections;
  for (const Pair& pair : pairs) std::ranges::copy(pair.kernels, std::back_inserter(kernels));
  for (const load::Kernel& kernel : kernels)
    for (const auto& [section, function] : kernel.module->cubin.functions())
      if (!function.is_kernel || &function == kernel.function) sections.emplace(kernel.module.get(), section);
  load::decode(tools, {sections.begin(), sections.end()});
}

}  // namespace

void compare_in_recording(Context& context, const DiffSettings& settings,
                          const std::map<size_t, std::array<load::Kernel, 2>>& changed, report::Report& report) {
  const ComparisonOptions& options = settings.comparison;
  report.questions = options.questions;
  report.seed = options.seed;
  auto recorded = kernels_of(load::load_recording(settings.with_recording), settings.with_recording);
  for (const std::string& note : recorded[0].module->notes) add_once(report.notes, note);
  std::vector<Pair> pairs;
  std::vector<load::Kernel> launchers;
  std::vector<report::Comparison> all;
  std::vector<size_t> places;
  for (size_t index = 0; index < report.comparisons.size(); ++index) {
    report::Comparison& comparison = report.comparisons[index];
    auto launches = changed.contains(index) ? launches_for(recorded, changed.at(index)) : std::vector<RecordedAt>{};
    if (launches.empty() && comparison.candidate_index && comparison.code.verdict != CodeVerdict::identical)
      comparison.results = {.reason = !comparison.baseline_index ? "it is new"
                                      : !changed.contains(index) ? "there is only PTX of it"
                                                                 : "the recording has no launch of it"};
    if (launches.empty()) all.push_back(comparison);
    for (int64_t number = 0; const auto& [kernel, launch] : launches) {
      comparison.recorded = {++number, std::ssize(launches), launch->count,
                             kernel.module->recording->share_of(*launch)};
      places.push_back(all.size());
      all.push_back(comparison);
      comparison.code.rows = comparison.ptx.rows = {};
      pairs.push_back({.kernels = changed.at(index), .recorded = launch});
      launchers.push_back(kernel);
    }
  }
  report.comparisons = std::move(all);
  decode_with_callees(context.tools(), launchers, pairs);
  for (size_t index = 0; index < pairs.size(); ++index) {
    Pair& pair = pairs[index];
    pair.comparison = &report.comparisons[places[index]];
    note_open_questions(options, report, pair, false);
    for (size_t side : {0, 1}) {
      pair.interfaces.push_back(
          infer::interface_of(pair.kernels.at(side), side == 0 ? "the old kernel" : "the new kernel"));
      pair.interfaces[side].kernel = device_kernel(pair.kernels.at(side));
    }
    pair.source = std::make_unique<RecordedSource>(launchers[index], *pair.recorded, pair.interfaces, settings.launch);
  }
  run_experiments(context, options, pairs, report);
  if (!settings.git_range.empty())
    report.notes.emplace_back(
        "both revisions were built with today's flags and generated files, and launched as recorded.");
}

}  // namespace ptxlab::command
