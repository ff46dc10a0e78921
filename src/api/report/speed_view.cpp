#include "api/report/views.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace ptxlab::report {
namespace {

using bench::Point;

Span verdict_span(SpeedVerdict verdict) {
  Style style = verdict == SpeedVerdict::faster         ? Style::good
                : verdict == SpeedVerdict::slower       ? Style::bad
                : verdict == SpeedVerdict::inconclusive ? Style::caution
                                                        : Style::plain;
  return {replace_all(name_of(verdict), "-", " "), style};
}

std::string bound_text(bench::Bound bound) { return bound == bench::Bound::other ? "neither" : name_of(bound); }

// "launch-bound up to n = 256K, then memory-bound"
std::string bounds_text(const std::vector<Point>& points) {
  Strings parts;
  for (size_t index = 0; index < points.size(); ++index) {
    bool is_last = index + 1 == points.size();
    if (!is_last && points[index + 1].bound == points[index].bound) continue;
    std::string part = points[index].bound == bench::Bound::other ? "bound by neither launch nor memory"
                                                                  : name_of(points[index].bound) + "-bound";
    parts.push_back(is_last ? part : part + " up to n = " + short_count(points[index].n));
  }
  return join(parts, ", then ");
}

std::string method_text(TimingMethod method) {
  return method == TimingMethod::graph  ? "replayed graphs, warm cache"
         : method == TimingMethod::cold ? "single launches, L2 flushed"
                                        : "a loop of plain launches";
}

Table table_of_calls(const std::vector<Point>& points, const std::string& baseline, const std::string& candidate) {
  Table table{{"n", "time", baseline, candidate, "change [interval]", "verdict"}, "rlrrrl"};
  for (const Point& point : points) {
    table.rows.push_back({short_count(point.n),
                          point.card.empty() ? "wall" : "device",
                          duration_text(point.baseline_seconds),
                          duration_text(point.candidate_seconds),
                          ratio_text(point.ratio),
                          {verdict_span(point.verdict)}});
    if (point.wall && !point.card.empty())
      table.rows.push_back({"", "wall", duration_text(point.wall->baseline_seconds),
                            duration_text(point.wall->candidate_seconds), ratio_text(point.wall->ratio), ""});
  }
  return table;
}

}  // namespace

std::string duration_text(double seconds) {
  if (seconds >= 1) return sformat("{:.3f} s", seconds);
  return seconds >= 1e-3 ? sformat("{:#.4g} ms", seconds * 1e3) : sformat("{:#.4g} us", seconds * 1e6);
}

std::string ratio_text(const stats::Ratio& ratio) {
  if (ratio.estimate >= 1.5 || ratio.estimate <= 1 / 1.5)
    return sformat("{:#.3g}x [{:#.3g}, {:#.3g}]", ratio.estimate, ratio.low, ratio.high);
  return sformat("{:+.2f}% [{:+.2f}, {:+.2f}]", 100 * (ratio.estimate - 1), 100 * (ratio.low - 1),
                 100 * (ratio.high - 1));
}

std::vector<Text> speed_lines(const bench::Speed& speed) {
  std::vector<Text> lines = {{verdict_span(speed.verdict)}};
  if (speed.source == SpeedSource::estimated) lines[0] += {" (estimated)", Style::caution};
  if (speed.points.empty()) {
    lines[0] += ": " + speed.reason;
    lines.insert(lines.end(), speed.causes.begin(), speed.causes.end());
    return lines;
  }
  const Point& extreme = speed.widest_gap();
  lines[0] +=
      sformat(": {}time {} at n = {}{}",
              !extreme.wall          ? ""
              : extreme.card.empty() ? "wall "
                                     : "device ",
              ratio_text(extreme.ratio), short_count(extreme.n), speed.points.size() > 1 ? ", the widest gap" : "");
  if (!speed.reason.empty()) lines.emplace_back(speed.reason);
  if (extreme.wall && !extreme.card.empty()) lines.emplace_back("wall time " + ratio_text(extreme.wall->ratio));
  if (speed.source != SpeedSource::estimated && !extreme.wall)
    lines.push_back({bounds_text(speed.points), {" (" + method_text(speed.method) + ")", Style::dim}});
  lines.insert(lines.end(), speed.causes.begin(), speed.causes.end());
  for (const auto& warning : speed.warnings) lines.push_back({{warning, Style::caution}});
  return lines;
}

void add_speed_details(Document& document, const Report& report, const Comparison& comparison) {
  auto [baseline, candidate] = side_names(report, comparison);
  if (comparison.speed->source == SpeedSource::estimated) {
    Table estimates{{"n", baseline, candidate, "estimated time", "verdict", "limited by"}, "rrrrll"};
    for (const Point& point : comparison.speed->points) {
      Strings limits;
      for (const auto& limit : point.bottlenecks) add_once(limits, limit);
      estimates.rows.push_back({short_count(point.n),
                                duration_text(point.baseline_seconds),
                                duration_text(point.candidate_seconds),
                                ratio_text(point.ratio),
                                {verdict_span(point.verdict)},
                                join(limits, " / ")});
    }
    document.emplace_back(estimates);
    return;
  }
  if (comparison.speed->points[0].wall) {
    document.emplace_back(table_of_calls(comparison.speed->points, baseline, candidate));
    return;
  }
  Table table{{"n", baseline, candidate, "time [95% interval]", "verdict", "GB/s", "of a copy", "bound"}, "rrrrlrrl"};
  bool names_cards = report.devices.size() > 1;
  if (names_cards) {
    table.header.emplace_back("card");
    table.align += 'l';
  }
  Chart times{"Time of a launch", "n", "microseconds", Chart::Kind::lines, true, true, true, {{baseline}, {candidate}}};
  Chart ratios{"Change in time, with its interval",   "n", "percent", Chart::Kind::intervals, true, false, false,
               {{candidate + " against " + baseline}}};
  for (const Point& point : comparison.speed->points) {
    auto n = static_cast<double>(point.n);
    auto rate = [&](double seconds) { return static_cast<double>(point.bytes) / seconds / 1e9; };
    table.rows.push_back({short_count(point.n),
                          duration_text(point.baseline_seconds),
                          duration_text(point.candidate_seconds),
                          ratio_text(point.ratio),
                          {verdict_span(point.verdict)},
                          sformat("{:.0f} / {:.0f}", rate(point.baseline_seconds), rate(point.candidate_seconds)),
                          sformat("{:.0f}% / {:.0f}%", 100 * point.copy_seconds / point.baseline_seconds,
                                  100 * point.copy_seconds / point.candidate_seconds),
                          bound_text(point.bound)});
    if (names_cards) table.rows.back().emplace_back(point.card);
    times.series[0].points.push_back({n, point.baseline_seconds * 1e6});
    times.series[1].points.push_back({n, point.candidate_seconds * 1e6});
    ratios.series[0].points.push_back(
        {n, 100 * (point.ratio.estimate - 1), 100 * (point.ratio.low - 1), 100 * (point.ratio.high - 1)});
  }
  document.emplace_back(table);
  if (table.rows.size() > 1) document.emplace_back(times);
  document.emplace_back(ratios);
}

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
                          {{cost.source           ? name_of(*cost.source)
                            : cost.remark.empty() ? "no profile of " + kernel.arch
                                                  : "",
                            cost.source == SpeedSource::measured ? Style::dim : Style::caution}},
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
