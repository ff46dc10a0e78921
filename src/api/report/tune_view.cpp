#include "api/report/views.hpp"
#include "base/error.hpp"

namespace ptxlab::report {
namespace {

using tune::Status;

const tune::Point* point_named(const Report& report, const std::string& name) {
  auto found = std::ranges::find(report.points, name, &tune::Point::name);
  return found == report.points.end() ? nullptr : &*found;
}

// What its user should know before taking a point that was kept; empty if nothing.
std::string doubt_about(const tune::Point& point) {
  if (!point.results || !point.results->math || !point.results->accuracy) return {};
  return point.results->math->verdict == MathVerdict::unknown         ? "it is not known to be right"
         : point.results->accuracy->verdict == AccuracyVerdict::worse ? "it is less accurate"
                                                                      : "";
}

std::string tally(const Report& report) {
  auto count = [&](Status status) { return std::ranges::count(report.points, status, &tune::Point::status); };
  return sformat("{}: {} kept, {}, {} rejected", counted(std::ssize(report.points), "point"), count(Status::kept),
                 counted(count(Status::duplicate), "duplicate"), count(Status::rejected));
}

Text winner_text(const Report& report, const tune::Winner& winner) {
  Text text{{winner.name, Style::good}};
  text += winner.ties.empty() ? " is fastest"
                              : sformat(" is fastest, in a tie with {}", counted(std::ssize(winner.ties), "other"));
  double gain = 1 / winner.timing.ratio.estimate;
  if (winner.verdict == SpeedVerdict::faster)
    text += gain >= 1.5 ? sformat(": {:.2f}x as fast as the baseline", gain)
                        : sformat(": {:.1f}% less time than the baseline", 100 * (1 - 1 / gain));
  else if (winner.name != report.tuning->baseline)
    text += winner.verdict == SpeedVerdict::slower ? ", but slower than the baseline"
                                                   : ", and not shown to beat the baseline";
  const tune::Point* point = point_named(report, winner.name);
  if (std::string doubt = point ? doubt_about(*point) : ""; !doubt.empty()) text += {"; but " + doubt, Style::caution};
  return text += ".";
}

Text tune_headline(const Report& report) {
  const auto& winners = report.tuning->winners;
  if (winners.empty()) return {{tally(report), Style::strong}, "; ", {"not timed", Style::caution}, "."};
  bool has_one_winner = std::ranges::count(winners, winners.back().name, &tune::Winner::name) == std::ssize(winners);
  return has_one_winner ? winner_text(report, winners.back())
                        : Text{{"The winner depends on the size.", Style::strong}};
}

Facts tune_facts(const Report& report) {
  const tune::Tuning& tuning = *report.tuning;
  Facts facts{{{"baseline", {tuning.baseline}}}};
  if (tuning.winners.empty())
    facts.items.push_back({"speed", {tuning.reason}});
  else
    facts.items.push_back({"search", {tally(report)}});
  for (const tune::Winner& winner : tuning.winners) {
    std::vector<Text> lines = {winner_text(report, winner),
                               sformat("{} against {}: time {}", duration_text(winner.timing.seconds),
                                       duration_text(winner.timing.baseline_seconds), ratio_text(winner.timing.ratio))};
    if (!winner.ties.empty()) lines.emplace_back("not shown to be slower: " + listed(winner.ties, SIZE_MAX));
    lines.insert(lines.end(), winner.causes.begin(), winner.causes.end());
    facts.items.emplace_back("n = " + short_count(winner.timing.n), lines);
  }
  const tune::Point* shown = point_named(report, tuning.winners.empty() ? tuning.baseline : tuning.winners.back().name);
  if (shown && !shown->launch.empty()) facts.items.emplace_back("launch", launch_lines(shown->launch));
  return facts;
}

std::string value_in(const tune::Point& point, const std::string& parameter) {
  auto found = point.parameters.find(parameter);
  return found == point.parameters.end() ? "" : found->second;
}

// The fastest come first. Of each status it shows some, so that no rejection is hidden behind the losers.
void add_points(Document& document, const Report& report, size_t most_of_a_status) {
  const tune::Tuning& tuning = *report.tuning;
  std::vector<const tune::Point*> points;
  points.reserve(report.points.size());
  for (const tune::Point& point : report.points) points.push_back(&point);
  std::ranges::stable_sort(points, {}, [](const tune::Point* point) {
    return std::tuple(point->status, point->timings.empty(),
                      point->timings.empty() ? 0 : point->timings.back().ratio.estimate);
  });
  Table table{tuning.parameters};
  table.header.insert(table.header.end(), {"registers", "spills"});
  for (const tune::Winner& winner : tuning.winners) table.header.push_back("n = " + short_count(winner.timing.n));
  table.align = std::string(table.header.size(), 'r') + "ll";
  table.header.insert(table.header.end(), {"status", "reason"});
  std::map<Status, size_t> shown;
  for (const tune::Point* point : points) {
    if (++shown[point->status] > most_of_a_status) continue;
    std::vector<Text>& row = table.rows.emplace_back();
    for (const std::string& parameter : tuning.parameters) row.emplace_back(value_in(*point, parameter));
    row.emplace_back(point->resources ? std::to_string(point->resources->registers) : "");
    row.emplace_back(point->resources ? std::to_string(point->resources->spill_bytes()) : "");
    for (size_t size = 0; size < tuning.winners.size(); ++size)
      row.emplace_back(size < point->timings.size() ? duration_text(point->timings[size].seconds) : "");
    Style style = point->status == Status::rejected    ? Style::bad
                  : point->status == Status::duplicate ? Style::dim
                  : doubt_about(*point).empty()        ? Style::good
                                                       : Style::caution;
    row.push_back({{name_of(point->status), style}});
    row.emplace_back(point->reason);
  }
  if (table.rows.size() < points.size())
    document.emplace_back(
        Paragraph{{{sformat("The first {} of each status; --full shows all.", most_of_a_status), Style::dim}}});
  document.emplace_back(table);
}

// Each point that is not rejected is a dot above its value: its time at the last size, or else its registers.
Chart chart_for(const Report& report, const std::string& parameter) {
  bool is_timed = !report.tuning->winners.empty();
  Chart chart{.title = sformat("{} by {}", is_timed ? "Time" : "Registers", parameter),
              .y_label = is_timed ? "microseconds" : "registers",
              .kind = Chart::Kind::dots,
              .log_y = is_timed,
              .series = {{is_timed ? "finalists" : "kept"}, {is_timed ? "dropped early" : "duplicates"}}};
  for (const tune::Point& point : report.points) {
    add_once(chart.categories, value_in(point, parameter));
    const tune::Point* original = point.same_as.empty() ? &point : point_named(report, point.same_as);
    if (point.status == Status::rejected || !original || (is_timed ? original->timings.empty() : !point.resources))
      continue;
    auto place = std::ranges::find(chart.categories, value_in(point, parameter)) - chart.categories.begin();
    bool is_first_series = is_timed ? original->timings.back().is_finalist : point.status == Status::kept;
    chart.series[is_first_series ? 0 : 1].points.push_back(
        {static_cast<double>(place),
         is_timed ? original->timings.back().seconds * 1e6 : static_cast<double>(point.resources->registers)});
  }
  return chart;
}

}  // namespace

void add_tuning(Document& document, const Report& report, const ViewOptions& options) {
  Heading heading{{{report.tuning->subject, Style::strong}, "  "}};
  for (const Span& span : tune_headline(report).spans) heading.text += span;
  document.emplace_back(heading);
  document.emplace_back(tune_facts(report));
  add_points(document, report, options.is_full || options.is_page ? SIZE_MAX : 20);
  for (const std::string& parameter : report.tuning->parameters)
    if (Chart chart = chart_for(report, parameter); chart.categories.size() > 1 && !chart.series[0].points.empty())
      document.emplace_back(std::move(chart));
}

}  // namespace ptxlab::report
