// The verdicts on mathematics and accuracy.
#include <cmath>

#include "api/report/views.hpp"
#include "base/error.hpp"

namespace ptxlab::report {
namespace {

std::string error_text(double error) { return std::isfinite(error) ? sformat("{:.2g}", error) : "not finite"; }

std::string ulp_text(double error) {
  return std::isfinite(error) ? sformat("{:.{}g}", error,
                                        error < 10 || error >= 1e4 ? 2
                                        : error < 100              ? 3
                                                                   : 4)
                              : "not finite";
}

}  // namespace

bool has_float_verdicts(const prove::Results& results) {
  return results.math && results.accuracy && !results.math->follows_bits;
}

Text float_phrase(const prove::Results& results) {
  if (!has_float_verdicts(results)) return {};
  if (results.math->verdict == MathVerdict::unknown) {
    if (results.accuracy->verdict == AccuracyVerdict::worse)
      return {{"Worse results: " + results.accuracy->reason, Style::bad}};
    if (results.verdict != ResultsVerdict::differ || results.is_reordered) return {};
    return {{"Different results, which may or may not be rounding", Style::caution}};
  }
  if (results.math->verdict == MathVerdict::differ) {
    if (results.verdict == ResultsVerdict::differ) return {{"Not the same function", Style::bad}};
    return {{results.verdict == ResultsVerdict::tested ? "Same results in every test, but not the same mathematics"
                                                       : "Not the same function",
             Style::bad}};
  }
  if (results.verdict == ResultsVerdict::tested && results.accuracy->verdict != AccuracyVerdict::worse) return {};
  switch (results.accuracy->verdict) {
    case AccuracyVerdict::same: return {{"Same mathematics, as accurate", Style::good}};
    case AccuracyVerdict::better: return {{"Same mathematics, more accurate", Style::good}};
    case AccuracyVerdict::worse: return {{"Same mathematics, but " + results.accuracy->reason, Style::bad}};
    case AccuracyVerdict::unknown: break;
  }
  return {{"Same mathematics", Style::good}, {", accuracy unknown", Style::caution}};
}

std::vector<Text> math_lines(const prove::Math& math) {
  std::vector<Text> lines = {name_of(math.verdict)};
  if (math.witness) add_witness(lines, *math.witness);
  if (!math.witness)
    lines[0] += ": " + math.reason;
  else if (!math.reason.empty())
    lines.emplace_back(math.reason);
  Strings assumed;
  for (const auto& assumption : math.assumptions)
    if (assumption.kind != "launch") assumed.push_back(assumption.text);
  if (!assumed.empty()) lines.push_back({{"assuming: " + join(assumed, "; "), Style::dim}});
  return lines;
}

std::vector<Text> accuracy_lines(const prove::Accuracy& accuracy, bool counts_ulp) {
  std::vector<Text> lines = {sformat("{}: {}", name_of(accuracy.verdict), accuracy.reason)};
  if (accuracy.witness) {
    std::vector<Text> example = {"for example"};
    add_witness(example, *accuracy.witness);
    if (!accuracy.exact.empty()) (example[0] += "; it should be ") += {accuracy.exact, Style::code};
    std::ranges::copy(example, std::back_inserter(lines));
  }
  if (accuracy.errors.empty()) return lines;
  auto excess = [](const prove::FamilyErrors& each) { return each.candidate / std::max(each.baseline, 1e-300); };
  const prove::FamilyErrors& shown =
      accuracy.witness ? *std::ranges::max_element(accuracy.errors, {}, excess) : accuracy.errors[0];
  if (std::isfinite(shown.candidate))
    lines.push_back({{sformat("relative error {} and {} ({})", error_text(shown.baseline), error_text(shown.candidate),
                              shown.inputs),
                      Style::dim}});
  if (counts_ulp) {
    auto worst = [&](double prove::FamilyErrors::* side) {
      return ulp_text(std::ranges::max(accuracy.errors, {}, side).*side);
    };
    lines.emplace_back(sformat("worst error in ULP: {} and {}", worst(&prove::FamilyErrors::baseline_ulp),
                               worst(&prove::FamilyErrors::candidate_ulp)));
  }
  return lines;
}

void add_errors(Document& document, const prove::Accuracy& accuracy, const std::array<std::string, 2>& names) {
  if (accuracy.errors.empty()) return;
  Table table{{"inputs", "n", "error of " + names[0], "error of " + names[1], "worst ULP"}, "lrrrr"};
  Chart chart{.title = "Error against the exact result",
              .y_label = "relative error",
              .kind = Chart::Kind::dots,
              .log_y = true,
              .series = {{names[0]}, {names[1]}}};
  for (const prove::FamilyErrors& family : accuracy.errors) {
    table.rows.push_back({family.inputs, short_count(family.n), error_text(family.baseline),
                          error_text(family.candidate),
                          ulp_text(family.baseline_ulp) + " / " + ulp_text(family.candidate_ulp)});
    auto place = static_cast<double>(chart.categories.size());
    chart.categories.push_back(family.inputs);
    chart.series[0].points.push_back({place, family.baseline});
    chart.series[1].points.push_back({place, family.candidate});
  }
  document.emplace_back(table);
  document.emplace_back(chart);
}

}  // namespace ptxlab::report
