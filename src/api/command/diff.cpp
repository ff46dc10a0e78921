#include <set>

#include "analysis/diff/builds.hpp"
#include "analysis/explain/analysis.hpp"
#include "api/command/commands.hpp"
#include "api/command/compare.hpp"
#include "api/command/diff_sides.hpp"
#include "api/command/workspace.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/version.hpp"

namespace ptxlab::command {
namespace {

using diff::Match;
using diff::Record;

// With no more changed kernels than this, their listings are shown unasked.
constexpr size_t most_listed_unasked = 3;

bool is_selected(const Record& record, const std::string& pattern) {
  return binary::KernelName(record.symbol).matches(pattern);
}

// An empty comparison must never look like a pass.
void require_both_sides(const DiffSettings& settings, const DiffSides& sides, const diff::Index& index) {
  for (const auto& pattern : settings.build.kernels)
    if (std::ranges::all_of(
            std::array{&index.before, &index.after, &index.unchanged}, [&](const diff::Records* records) {
              return std::ranges::none_of(*records, [&](const Record& record) { return is_selected(record, pattern); });
            }))
      throw Error("no kernel matches '{}'{}", pattern,
                  index.unreadable_units > 0 ? "; some of the code is LTO IR, which ptxlab cannot read" : "");
  if (index.before.empty() && index.after.empty() && index.unchanged.empty())
    throw Error(
        "{} holds {}", sides.labels[1],
        index.unreadable_units > 0 ? "only LTO IR, which ptxlab cannot read; compare the linked program" : "no kernel");
  std::array<std::set<binary::Arch>, 2> archs;
  for (size_t side : {0, 1})
    for (const auto& unit : sides.units.at(side))
      if (!unit.is(binary::Image::Kind::unreadable)) archs.at(side).insert(unit.arch());
  // A baseline lists kernels, so it knows nothing of an architecture whose modules hold none.
  if (sides.baseline) {
    archs = {};
    for (const Record& record : *sides.baseline) archs[0].insert(record.arch);
    for (const auto& unit : sides.units[1])
      if (archs[0].contains(unit.arch())) archs[1].insert(unit.arch());
    for (const Record& record : index.after) archs[1].insert(record.arch);
  }
  for (size_t side : {0, 1})
    for (auto arch : archs.at(1 - side))
      if (sides.has_old_side && !archs.at(side).contains(arch) &&
          (settings.git_range.empty() || !archs.at(side).empty()))
        throw Error("{} has no code for {}, but {} has; choose what to compare with --arch", sides.labels.at(side),
                    arch.name(), sides.labels.at(1 - side));
}

void save_baseline(const DiffSettings& settings, const toolchain::Toolchain& tools,
                   const std::vector<load::Unit>& units) {
  diff::Index index = diff::index_builds({}, units, settings.build.kernels);
  std::vector<Record*> records;
  for (Record& record : index.after) records.push_back(&record);
  make_precise(tools, records);
  write_file(settings.baseline_to_save, diff::write_baseline(index.after));
}

report::KernelEntry entry_of(const Record& record, const std::string& origin) {
  report::KernelEntry entry{binary::KernelName(record.symbol).name, record.symbol, origin, record.arch.name(),
                            record.resources};
  entry.occupancy = explain::occupancy_of(record.arch, record.resources);
  if (entry.occupancy) entry.occupancy->curve.clear();
  return entry;
}

// Larger is worse: new spills, lost occupancy, more registers, more instructions.
auto badness(const report::Report& report, const report::Comparison& comparison) {
  const report::KernelEntry none;
  const auto& before = comparison.baseline_index ? report.kernels[*comparison.baseline_index] : none;
  const auto& after = comparison.candidate_index ? report.kernels[*comparison.candidate_index] : none;
  bool has_both = comparison.baseline_index && comparison.candidate_index;
  auto growth = [&](int64_t load::Resources::* field) {
    return has_both ? after.resources.*field - before.resources.*field : 0;
  };
  double lost = before.occupancy && after.occupancy ? before.occupancy->fraction() - after.occupancy->fraction() : 0;
  return std::tuple(comparison.is_change(),
                    std::max<int64_t>(after.resources.spill_bytes() - before.resources.spill_bytes(), 0),
                    std::max(lost, 0.0), std::max<int64_t>(growth(&load::Resources::registers), 0),
                    growth(&load::Resources::instructions), comparison.code.verdict == CodeVerdict::different);
}

void add_match(report::Report& report, const DiffSides& sides, Match& match) {
  report::Comparison comparison{
      .ptx = std::move(match.ptx), .code = std::move(match.code), .has_new_name = match.has_new_name};
  for (auto [record, index, side] :
       {std::tuple{match.before, &comparison.baseline_index, 0}, {match.after, &comparison.candidate_index, 1}}) {
    if (!record) continue;
    *index = report.kernels.size();
    report.kernels.push_back(entry_of(*record, sides.labels.at(side)));
  }
  comparison.baseline = report.kernels[comparison.baseline_index.value_or(report.kernels.size() - 1)].name;
  comparison.candidate = report.kernels.back().name;
  comparison.arch = report.kernels.back().arch;
  report.comparisons.push_back(std::move(comparison));
}

std::optional<load::Kernel> kernel_of(const Record* record) {
  if (!record || !record->unit || (!record->unit->compiled && record->arch.is_ptx)) return std::nullopt;
  for (const load::Kernel& kernel : kernels_of(record->unit->open()))
    if (kernel.name.symbol == record->symbol) return kernel;
  return std::nullopt;
}

void add_matches(Context& context, const DiffSettings& settings, const DiffSides& sides, diff::Index& index,
                 report::Report& report) {
  const toolchain::Toolchain& tools = context.tools();
  std::map<size_t, std::array<load::Kernel, 2>> to_run;  // by the new kernel's place in the report
  std::vector<Match> matches = match_builds(tools, index);
  std::vector<Match*> changed;
  for (Match& match : matches)
    if (match.is_change()) changed.push_back(&match);
  if (!settings.build.kernels.empty() || changed.size() <= most_listed_unasked) add_listings(tools, changed);
  Strings stems;
  std::set<const load::Unit*> kept;
  for (const Match* match : changed)
    for (const Record* record : {match->before, match->after})
      if (!settings.build.keep_folder.empty() && record && record->unit && !record->arch.is_ptx &&
          kept.insert(record->unit).second)
        keep_module(settings.build.keep_folder,
                    (record == match->before ? "old." : "new.") + file_name(record->unit->file), *record->unit->open(),
                    "", stems);
  for (const auto& verdict : split(enum_names(CodeVerdict{}), ' ')) report.summary[verdict] = 0;
  report.summary["identical"] = std::ssize(index.unchanged);
  for (Match& match : matches) {
    ++report.summary[name_of(match.code.verdict)];
    if (match.is_change() || settings.lists_unchanged) add_match(report, sides, match);
    if (settings.with_recording.empty() || match.code.verdict == CodeVerdict::identical) continue;
    if (auto before = kernel_of(match.before), after = kernel_of(match.after); before && after)
      to_run[report.kernels.size() - 1] = {*before, *after};
  }
  for (size_t position = 0; settings.lists_unchanged && position < index.unchanged.size(); ++position) {
    Match match{&index.unchanged[position], &index.unchanged[position], false, {CodeVerdict::identical}};
    add_match(report, sides, match);
  }
  std::ranges::stable_sort(report.comparisons, {}, [](const report::Comparison& comparison) {
    return std::tie(comparison.candidate, comparison.arch);
  });
  std::ranges::stable_sort(report.comparisons, std::greater(),
                           [&](const report::Comparison& comparison) { return badness(report, comparison); });
  if (settings.with_recording.empty()) return;
  std::map<size_t, std::array<load::Kernel, 2>> by_comparison;
  for (size_t place = 0; place < report.comparisons.size(); ++place)
    if (auto found = to_run.find(report.comparisons[place].candidate_index.value_or(SIZE_MAX)); found != to_run.end())
      by_comparison[place] = found->second;
  compare_in_recording(context, settings, by_comparison, report);
}

}  // namespace

report::Report diff_builds(Context& context, const DiffSettings& settings) {
  if (const std::string& path = settings.baseline_to_save; is_file(path))
    if (Bytes old = Bytes::map_file(path); !old.empty() && !diff::is_baseline(old.view()))
      throw Error("will not write over {}, which is not a baseline", path);
  const toolchain::Toolchain& tools = context.tools();
  report::Report report{.command = "diff", .version = version()};
  if (const std::string& path = settings.with_recording; !path.empty()) {
    if (load::kind_of_file(path) != load::FileKind::recording) throw Error("--with {}: it is not a recording", path);
    check_reproducer_path(settings.comparison);
    context.devices_to_run_on(settings.comparison.limits, settings.build);
  }
  DiffSides sides(context, settings, report);
  if (!settings.with_recording.empty() && (sides.baseline || !sides.has_old_side))
    throw Error("--with runs the old kernels too, so it needs their code, and not a baseline");
  for (const auto& label : sides.labels)
    if (!label.empty()) report.inputs.push_back({label, "", settings.build.flags});
  context.progress("reading the kernels");
  diff::Index index = diff::index_builds(sides.units[0], sides.units[1], settings.build.kernels);
  for (const Record& record : sides.baseline.value_or(diff::Records{}))
    if (settings.build.kernels.empty() || binary::KernelName(record.symbol).matches_any(settings.build.kernels))
      index.before.push_back(record);
  require_both_sides(settings, sides, index);
  if (index.unreadable_code_differs)
    add_unreadable(
        report,
        "some of the code is LTO IR, which ptxlab cannot read, and it is not the same on both sides; compare the "
        "linked programs");
  else if (index.unreadable_units > 0)
    report.notes.emplace_back(
        "some of the code is LTO IR, which ptxlab cannot read; its bytes are the same on both sides");

  context.progress("comparing");
  if (sides.has_old_side) add_matches(context, settings, sides, index, report);
  BudgetCheck budgets(settings.budgets, report);
  for (const auto* records : {&index.after, &index.unchanged})
    for (const Record& record : *records) budgets.check(record.symbol, record.arch, record.resources);
  if (settings.build.kernels.empty()) budgets.note_unused_budgets();
  if (!settings.baseline_to_save.empty()) {
    context.check_stop();
    save_baseline(settings, tools, sides.units[1]);
    report.notes.push_back(sformat("saved {} to {}",
                                   counted(std::ssize(index.after) + std::ssize(index.unchanged), "kernel"),
                                   settings.baseline_to_save));
  }
  SourceFiles sources;
  attach_sources(report, sources);
  return report;
}

}  // namespace ptxlab::command
