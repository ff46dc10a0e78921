#include "base/json.hpp"

#include "api/report/fields.hpp"

namespace ptxlab::report {

std::string to_json(const Report& report) {
  return json::write(report).dump(2, ' ', false, json::Value::error_handler_t::replace) + "\n";
}

std::string to_json(const prove::Results& results) {
  return json::write(results).dump(-1, ' ', false, json::Value::error_handler_t::replace);
}

prove::Results results_from_json(std::string_view text) {
  prove::Results results;
  json::read(json::Value::parse(text), results, "the cache: ");
  return results;
}

Report from_json(std::string_view text, const std::string& name) {
  json::Value document = json::parse(text, name);
  if (!document.is_object() || !document.contains("format") || !document.contains("command"))
    throw Error("{}: not a result that ptxlab saved with --json", name);
  Report report;
  json::read(document["format"], report.format, name + ": /format");
  if (report.format > current_format || report.format < 1)
    throw Error("{}: it has format {}, and this ptxlab reads up to format {}", name, report.format, current_format);
  json::read(document, report, name + ": ");
  for (const auto& comparison : report.comparisons)
    if (comparison.baseline_index >= report.kernels.size() || comparison.candidate_index >= report.kernels.size())
      throw Error("{}: the comparison of {} refers to a kernel that is not listed", name, comparison.baseline);
  return report;
}

}  // namespace ptxlab::report
