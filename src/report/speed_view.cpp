#include <cmath>

#include "report/views.hpp"
#include "support/enum_names.hpp"
#include "support/format.hpp"

namespace ptxlab::report {
namespace {

using bench::Point;
using bench::SpeedVerdict;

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

std::string method_text(gpu::TimingMethod method) {
  return method == gpu::TimingMethod::graph  ? "replayed graphs, warm cache"
         : method == gpu::TimingMethod::cold ? "single launches, L2 flushed"
                                             : "a loop of plain launches";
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
  if (speed.source == "estimated") lines[0] += {" (estimated)", Style::caution};
  if (speed.points.empty()) {
    lines[0] += ": " + speed.reason;
    lines.insert(lines.end(), speed.causes.begin(), speed.causes.end());
    return lines;
  }
  const Point& extreme = *std::ranges::max_element(speed.points, {}, [&](const Point& point) {
    return std::pair(point.verdict == speed.verdict, std::fabs(std::log(point.ratio.estimate)));
  });
  lines[0] += sformat(": time {} at n = {}{}", ratio_text(extreme.ratio), short_count(extreme.n),
                      speed.points.size() > 1 ? ", the widest gap" : "");
  if (!speed.reason.empty()) lines.emplace_back(speed.reason);
  if (speed.source != "estimated")
    lines.push_back({bounds_text(speed.points), {" (" + method_text(speed.method) + ")", Style::dim}});
  lines.insert(lines.end(), speed.causes.begin(), speed.causes.end());
  for (const auto& warning : speed.warnings) lines.push_back({{warning, Style::caution}});
  return lines;
}

void add_speed_details(Document& document, const Report& report, const Comparison& comparison) {
  auto [baseline, candidate] = side_names(report, comparison);
  if (comparison.speed->source == "estimated") {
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

}  // namespace ptxlab::report
