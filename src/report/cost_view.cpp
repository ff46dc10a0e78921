#include "report/views.hpp"
#include "support/format.hpp"

namespace ptxlab::report {

void add_expression_costs(Document& document, const Report& report) {
  Table table{{"expression", "latency, cycles", "results a clock per SM", "in a streaming kernel", "", "SASS"},
              "lrrrll"};
  for (const auto& kernel : report.kernels) {
    if (!kernel.cost) continue;
    const cost::ExpressionCost& cost = *kernel.cost;
    std::string streaming = "-";
    for (const auto& comparison : report.comparisons) {
      if (!comparison.speed || comparison.speed->points.empty() ||
          (comparison.baseline != kernel.name && comparison.candidate != kernel.name))
        continue;
      const bench::Point& largest = comparison.speed->points.back();
      streaming = sformat(
          "{} at n = {}",
          duration_text(comparison.baseline == kernel.name ? largest.baseline_seconds : largest.candidate_seconds),
          short_count(largest.n));
    }
    table.rows.push_back({{{kernel.name, Style::code}},
                          cost.latency_cycles ? sformat("{:.1f}", *cost.latency_cycles) : "-",
                          cost.results_per_clock ? sformat("{:.3g}", *cost.results_per_clock) : "-",
                          streaming,
                          {{cost.source.empty() && cost.remark.empty() ? "no profile of " + kernel.arch : cost.source,
                            cost.source == "measured" ? Style::dim : Style::caution}},
                          cost.remark.empty() ? cost.sass : cost.remark});
  }
  if (!table.rows.empty()) document.emplace_back(table);
}

void add_profile(Document& document, const cost::Profile& profile) {
  Table instructions{{"PTX", "latency, cycles", "results a clock per SM", "shares a pipe with", "SASS"}, "lrrll"};
  for (const auto& row : profile.instructions)
    instructions.rows.push_back({{{row.form, Style::code}},
                                 sformat("{:.1f}", row.latency_cycles),
                                 sformat("{:.1f}", row.results_per_clock),
                                 row.pipe,
                                 row.sass});
  document.emplace_back(instructions);
  Table memory{{"memory", "latency, cycles", "GB/s read"}, "lrr"};
  for (const auto& level : profile.memory)
    memory.rows.push_back(
        {level.name, sformat("{:.0f}", level.latency_cycles), sformat("{:.0f}", level.bytes_per_second / 1e9)});
  document.emplace_back(memory);
  document.emplace_back(Facts{{{"clock", {sformat("{:.0f} MHz", profile.clock_hz / 1e6)}},
                               {"launch",
                                {sformat("{} in a graph, and {:.2f} ns for each block",
                                         duration_text(profile.launch_seconds), profile.block_seconds * 1e9)}}}});
}

}  // namespace ptxlab::report
