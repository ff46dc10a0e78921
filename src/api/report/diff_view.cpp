#include <cmath>

#include "api/report/views.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace ptxlab::report {
namespace {

constexpr size_t most_rows = 40;
constexpr size_t longest_name = 90;

std::string shortened(const std::string& name, const ViewOptions& options) {
  return options.is_full || name.size() <= longest_name ? name : name.substr(0, longest_name) + "...";
}

// Comparisons that share a row.
struct Group {
  const Comparison* first = nullptr;
  int64_t count = 0;
  bool has_same_values = true;
};

using Values = std::array<std::optional<int64_t>, 6>;

// Spills, occupancy, registers, stack, shared memory and instructions.
Values values_of(const Report& report, std::optional<size_t> index) {
  if (!index) return {};
  const KernelEntry& kernel = report.kernels[*index];
  const auto& used = kernel.resources;
  if (kernel.arch.starts_with("compute")) return {{{}, {}, {}, {}, {}, used.instructions}};
  return {used.spill_store_bytes ? std::optional(used.spill_bytes()) : std::nullopt,
          kernel.occupancy ? std::optional<int64_t>(std::llround(100 * kernel.occupancy->fraction())) : std::nullopt,
          used.registers,
          used.stack_bytes,
          used.shared_bytes,
          used.instructions};
}

std::array<Values, 2> both_values(const Report& report, const Comparison& comparison) {
  return {values_of(report, comparison.baseline_index), values_of(report, comparison.candidate_index)};
}

std::string template_of(const std::string& name) { return name.substr(0, name.find('<')); }

// Instances of one template fold together if they changed in the same way and by the same amounts.
std::vector<Group> fold(const Report& report, const ViewOptions& options) {
  std::vector<Group> groups;
  std::map<std::string, size_t> positions;
  for (const auto& comparison : report.comparisons) {
    if (comparison.is_further_launch()) continue;
    auto [before, after] = both_values(report, comparison);
    std::string key = sformat("{} {} {} {} {}", template_of(comparison.baseline), template_of(comparison.candidate),
                              comparison.arch, name_of(comparison.code.verdict), comparison.has_new_name);
    for (size_t column = 0; column < before.size(); ++column)
      key += before.at(column) && after.at(column) ? sformat(" {}", *after.at(column) - *before.at(column)) : " ";
    size_t position = options.is_full ? groups.size() : positions.try_emplace(key, groups.size()).first->second;
    if (position == groups.size()) groups.push_back({&comparison});
    ++groups[position].count;
    groups[position].has_same_values &= both_values(report, *groups[position].first) == std::array{before, after};
  }
  return groups;
}

Text value_cell(std::optional<int64_t> before, std::optional<int64_t> after, bool is_occupancy, bool is_shared) {
  const char* unit = is_occupancy ? "%" : "";
  if (!before || !after || before == after)
    return (before || after) && is_shared ? Text{{sformat("{}{}", after ? *after : *before, unit), Style::dim}}
                                          : Text{};
  Style style = (after > before) != is_occupancy ? Style::bad : Style::good;
  return {{is_shared ? sformat("{0}{2} -> {1}{2}", *before, *after, unit) : sformat("{:+}{}", *after - *before, unit),
           style}};
}

std::vector<Text> row_of(const Report& report, const Group& group, const ViewOptions& options) {
  const Comparison& comparison = *group.first;
  std::string name = comparison.candidate;
  if (group.count > 1) name = contains(name, "<") ? sformat("{}<...>", template_of(name)) : name;
  std::string former = shortened(group.count > 1 ? template_of(comparison.baseline) : comparison.baseline, options);
  if (group.count > 1 && comparison.baseline != comparison.candidate && former == template_of(comparison.candidate))
    former += "<other arguments>";
  std::string change = name_of(comparison.code.verdict);
  if (comparison.code.verdict == CodeVerdict::renamed) change = "registers renamed";
  if (comparison.baseline != comparison.candidate) change += ", was " + former;
  if (comparison.has_new_name && comparison.code.verdict == CodeVerdict::identical)
    change = comparison.baseline == comparison.candidate ? "only its parameter types" : "only renamed, from " + former;
  std::vector<Text> row = {
      {{shortened(name, options), Style::code}, group.count > 1 ? sformat(" x{}", group.count) : ""},
      comparison.arch,
      change};
  auto [before, after] = both_values(report, comparison);
  for (size_t column = 0; column < before.size(); ++column)
    row.push_back(value_cell(before.at(column), after.at(column), column == 1, group.has_same_values));
  return row;
}

Text summary_of(const Report& report) {
  int64_t total = 0;
  Strings counts;
  for (const auto& [verdict, count] : report.summary) {
    total += count;
    if (count > 0 && verdict != "identical")
      counts.push_back(sformat("{} {}", count, verdict == "renamed" ? "with registers renamed" : verdict));
  }
  auto changed = std::ranges::count_if(report.comparisons, [](const Comparison& comparison) {
    return comparison.is_change() && !comparison.is_further_launch();
  });
  auto only_named = std::ranges::count_if(report.comparisons, [](const Comparison& comparison) {
    return comparison.has_new_name && comparison.code.verdict == CodeVerdict::identical;
  });
  if (only_named > 0) counts.push_back(sformat("{} only in name", only_named));
  if (changed == 0 && !report.unreadable.empty())
    return {{"Unknown.", Style::caution},
            sformat(" The {} that could be read did not change.", counted(total, "kernel"))};
  if (changed == 0) return {{"No kernel changed.", Style::good}, sformat(" {} compared.", counted(total, "kernel"))};
  return {{sformat("{} of {} changed", changed, counted(total, "kernel")), Style::strong}, ": " + listed(counts) + "."};
}

}  // namespace

void add_breaches(Document& document, const Report& report, const ViewOptions& options) {
  if (report.breaches.empty()) return;
  document.emplace_back(
      Heading{{{"Over budget", Style::bad}, ": " + counted(std::ssize(report.breaches), "limit") + " broken."}});
  Table table{.align = "lll"};
  for (const auto& breach : report.breaches)
    if (options.is_full || table.rows.size() < most_rows)
      table.rows.push_back({{{shortened(breach.kernel, options), Style::code}}, breach.arch, breach.message});
  document.emplace_back(table);
}

void add_build_changes(Document& document, const Report& report, const ViewOptions& options) {
  if (!report.summary.empty()) document.emplace_back(Heading{summary_of(report)});
  if (!report.unreadable.empty()) document.emplace_back(Paragraph{{{report.unreadable, Style::caution}}});
  auto groups = fold(report, options);
  size_t shown = options.is_full || options.is_page ? groups.size() : std::min(groups.size(), most_rows);
  Table table{{"kernel", "arch", "change", "spills", "occupancy", "registers", "stack", "shared", "instructions"},
              "lllrrrrrr"};
  for (size_t index = 0; index < shown; ++index) table.rows.push_back(row_of(report, groups[index], options));
  if (shown > 0) document.emplace_back(table);
  if (shown < groups.size())
    document.emplace_back(Paragraph{{{sformat("... and {} (--full shows all; -k NAME shows a listing).",
                                              counted(std::ssize(groups) - static_cast<int64_t>(shown), "more row")),
                                      Style::dim}}});
  add_breaches(document, report, options);
  add_program_time(document, report);
  for (const auto& comparison : report.comparisons)
    if (comparison.results || !comparison.code.rows.empty() || !comparison.ptx.rows.empty() ||
        (!comparison.code.changes.empty() && (options.shows_whole_diffs || report.comparisons.size() <= 3)))
      add_comparison(document, report, comparison, options);
}

}  // namespace ptxlab::report
