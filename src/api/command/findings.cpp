#include "api/command/commands.hpp"

namespace ptxlab::command {
namespace {

using bench::SpeedVerdict;
using prove::ResultsVerdict;

Strings findings_of(const report::Report& report, const report::Comparison& comparison) {
  Strings found;
  if (comparison.code.verdict != diff::CodeVerdict::identical) found.emplace_back("code");
  if (const auto& results = comparison.results; results && has(report.questions, "results")) {
    if (results->verdict == ResultsVerdict::differ || results->verdict == ResultsVerdict::unsafe)
      found.emplace_back("results");
    if (results->verdict == ResultsVerdict::unknown) found.emplace_back("unknown");
  }
  if (const auto& speed = comparison.speed; speed && has(report.questions, "speed")) {
    // Slower at any size counts, even if it is faster at another.
    bool is_measured = speed->source != "estimated";
    if (is_measured && speed->at_some_size(SpeedVerdict::slower)) found.emplace_back("slower");
    if (!is_measured || speed->verdict == SpeedVerdict::inconclusive || speed->verdict == SpeedVerdict::not_measured)
      found.emplace_back("unknown");
  }
  return found;
}

}  // namespace

bool has_finding(const report::Report& report, const Strings& findings) {
  Strings found;
  for (const auto& comparison : report.comparisons)
    for (const auto& finding : findings_of(report, comparison)) add_once(found, finding);
  for (const auto& kernel : report.kernels)
    if (has(findings, "spills") && !kernel.resources.spill_store_bytes) add_once(found, "unknown");
  if (report.run && report.run->hazard) add_once(found, "results");
  for (const auto& kernel : report.kernels)
    if (kernel.resources.spill_bytes() > 0 ||
        (kernel.findings && std::ranges::count(*kernel.findings, "spills", &explain::Finding::kind) > 0))
      add_once(found, "spills");
  return std::ranges::find_first_of(found, findings) != found.end();
}

}  // namespace ptxlab::command
