#include "api/result.hpp"

#include <set>

#include "api/report/views.hpp"
#include "base/encoding.hpp"
#include "base/files.hpp"

namespace ptxlab {
namespace {

void add_findings(const prove::Results& results, const std::vector<FailOn>& wanted, std::set<FailOn>& found) {
  auto asks = [&](FailOn finding) { return std::ranges::count(wanted, finding) > 0; };
  if (results.verdict == ResultsVerdict::differ || results.verdict == ResultsVerdict::unsafe)
    found.insert(FailOn::results);
  // Who gates on the mathematics does not need the bits.
  bool needs_bits = asks(FailOn::results) || (!asks(FailOn::math) && !asks(FailOn::accuracy));
  if (needs_bits && results.verdict == ResultsVerdict::unknown) found.insert(FailOn::unknown);
  // An unsafe side has neither verdict, and must not pass a gate on them.
  bool is_unsafe = results.verdict == ResultsVerdict::unsafe;
  MathVerdict math = results.math ? results.math->verdict : MathVerdict::unknown;
  AccuracyVerdict accuracy = results.accuracy ? results.accuracy->verdict : AccuracyVerdict::unknown;
  if (is_unsafe || math == MathVerdict::differ) found.insert(FailOn::math);
  if (is_unsafe || accuracy == AccuracyVerdict::worse) found.insert(FailOn::accuracy);
  if ((asks(FailOn::math) && math == MathVerdict::unknown) ||
      (asks(FailOn::accuracy) && accuracy == AccuracyVerdict::unknown))
    found.insert(FailOn::unknown);
}

void add_findings(const report::Report& report, const report::Comparison& comparison, const std::vector<FailOn>& wanted,
                  std::set<FailOn>& found) {
  if (comparison.code.verdict != CodeVerdict::identical) found.insert(FailOn::code);
  // What ptxas refuses must pass no gate.
  if (!report.cannot_launch.empty()) found.insert(wanted.begin(), wanted.end());
  if (const auto& results = comparison.results; results && report.asks(Question::results))
    add_findings(*results, wanted, found);
  if (const auto& speed = comparison.speed; speed && report.asks(Question::speed)) {
    // Slower at any size counts, even if it is faster at another.
    bool is_measured = speed->source != SpeedSource::estimated;
    if (is_measured && speed->at_some_size(SpeedVerdict::slower)) found.insert(FailOn::slower);
    if (!is_measured || speed->verdict == SpeedVerdict::inconclusive || speed->verdict == SpeedVerdict::not_measured)
      found.insert(FailOn::unknown);
  }
}

std::string page_title(const report::Report& report) {
  Strings words = {"ptxlab", report.command};
  for (const auto& input : report.inputs) add_once(words, file_name(input.path));
  return join(words, " ");
}

}  // namespace

Result Result::read(const std::string& path) {
  return Result(std::make_shared<Data>(Data{report::from_json(read_text(path, most_text_bytes), path)}));
}

std::vector<Verdicts> Result::verdicts() const {
  std::vector<Verdicts> all;
  for (const auto& comparison : data_->report.comparisons) {
    Verdicts& verdicts = all.emplace_back(Verdicts{comparison.baseline, comparison.candidate, comparison.code.verdict});
    if (const auto& results = comparison.results) {
      verdicts.results = results->verdict;
      if (results->math) verdicts.math = results->math->verdict;
      if (results->accuracy) verdicts.accuracy = results->accuracy->verdict;
    }
    if (!comparison.speed) continue;
    verdicts.speed = comparison.speed->verdict;
    verdicts.speed_source = comparison.speed->source;
  }
  return all;
}

std::string Result::render(OutputFormat format, const RenderOptions& options) const {
  const report::Report& report = data_->report;
  if (format == OutputFormat::json) return to_json(report);
  if (format == OutputFormat::csv) return to_csv(report);
  report::Document document = view(report, {options, format == OutputFormat::html});
  if (format == OutputFormat::html) return to_html(document, page_title(report));
  // GitHub takes a comment of up to 65,536 characters.
  if (format == OutputFormat::markdown)
    return to_markdown(document, report.command == "diff" && !options.is_full ? 60'000 : SIZE_MAX);
  return to_terminal(document, {options.has_colour, options.width});
}

bool Result::is_complete() const {
  const report::Report& report = data_->report;
  return report.unreadable.empty() && report.unfinished.empty() && !data_->missed_a_save &&
         !(report.run && report.run->outcome == report::RunOutcome::unknown);
}

bool Result::has_changed_kernels() const {
  return std::ranges::any_of(data_->report.comparisons, &report::Comparison::is_change);
}

bool Result::exceeds_a_budget() const { return !data_->report.breaches.empty(); }

bool Result::has_any(const std::vector<FailOn>& findings) const {
  const report::Report& report = data_->report;
  std::set<FailOn> found;
  for (const auto& comparison : report.comparisons) add_findings(report, comparison, findings, found);
  for (const tune::Point& point : report.points) {
    if (point.results) add_findings(*point.results, findings, found);
    if (point.status != tune::Status::duplicate && report.tuning && point.name != report.tuning->baseline)
      found.insert(FailOn::code);
  }
  if (report.tuning && report.asks(Question::speed)) {
    const auto& winners = report.tuning->winners;
    if (winners.empty()) found.insert(FailOn::unknown);
    if (std::ranges::count(winners, SpeedVerdict::slower, &tune::Winner::verdict) > 0) found.insert(FailOn::slower);
  }
  if (report.run && (report.run->hazard || (report.run->program && !report.run->program->failure.empty())))
    found.insert(FailOn::results);
  for (const auto& kernel : report.kernels) {
    if (std::ranges::count(findings, FailOn::spills) > 0 && !kernel.resources.spill_store_bytes)
      found.insert(FailOn::unknown);
    if (kernel.resources.spill_bytes() > 0 ||
        (kernel.findings && std::ranges::count(*kernel.findings, "spills", &explain::Finding::kind) > 0))
      found.insert(FailOn::spills);
  }
  return std::ranges::find_first_of(found, findings) != found.end();
}

}  // namespace ptxlab
