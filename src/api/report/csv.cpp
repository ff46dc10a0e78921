#include "api/report/report.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace ptxlab::report {
namespace {

std::string field(const std::string& value) {
  std::string text = printable(value);
  // A spreadsheet would run a name such as =cmd() as a formula.
  if (!trim(text).empty() && contains("=+-@", trim(text).substr(0, 1)) && !parse_real(text)) text.insert(0, "'");
  return text.find_first_of(",\";") == std::string::npos ? text : "\"" + replace_all(text, "\"", "\"\"") + "\"";
}

std::string line(Strings cells, size_t columns) {
  cells.resize(columns);
  std::ranges::transform(cells, cells.begin(), field);
  return join(cells, ",") + "\n";
}

void append(Strings& cells, const Strings& more) { cells.insert(cells.end(), more.begin(), more.end()); }

Strings resource_columns(const std::string& prefix) {
  Strings names = {"instructions", "registers", "shared_bytes", "stack_bytes", "spill_store_bytes", "spill_load_bytes"};
  for (auto& name : names) name.insert(0, prefix);
  return names;
}

Strings resource_cells(const load::Resources& resources) {
  Strings cells;
  for (auto value : std::initializer_list<std::optional<int64_t>>{
           resources.instructions, resources.registers, resources.shared_bytes, resources.stack_bytes,
           resources.spill_store_bytes, resources.spill_load_bytes})
    cells.push_back(value ? std::to_string(*value) : "");
  return cells;
}

std::string comparison_table(const Report& report) {
  Strings header = {"baseline", "candidate", "arch", "ptx", "code", "results", "speed"};
  for (std::string side : {"baseline_", "candidate_"}) {
    header.push_back(side + "origin");
    append(header, resource_columns(side));
  }
  append(header, {"n", "verdict", "ratio", "low", "high", "baseline_seconds", "candidate_seconds", "bytes",
                  "copy_seconds", "bound", "source", "card"});
  std::string text = line(header, header.size());
  for (const auto& comparison : report.comparisons) {
    Strings cells = {comparison.baseline,
                     comparison.candidate,
                     comparison.arch,
                     name_of(comparison.ptx.verdict),
                     name_of(comparison.code.verdict),
                     comparison.results ? name_of(comparison.results->verdict) : "",
                     comparison.speed ? name_of(comparison.speed->verdict) : ""};
    for (auto index : {comparison.baseline_index, comparison.candidate_index}) {
      cells.push_back(index ? report.kernels[*index].origin : "");
      append(cells, index ? resource_cells(report.kernels[*index].resources) : Strings(resource_columns("").size()));
    }
    if (!comparison.speed || comparison.speed->points.empty()) {
      text += line(cells, header.size());
      continue;
    }
    for (const auto& point : comparison.speed->points) {
      Strings row = cells;
      append(row, {std::to_string(point.n), name_of(point.verdict)});
      for (double value :
           {point.ratio.estimate, point.ratio.low, point.ratio.high, point.baseline_seconds, point.candidate_seconds})
        row.push_back(sformat("{:.6g}", value));
      append(row, {std::to_string(point.bytes), sformat("{:.6g}", point.copy_seconds), name_of(point.bound),
                   comparison.speed->source ? name_of(*comparison.speed->source) : "", point.card});
      text += line(row, header.size());
    }
  }
  return text;
}

std::string kernel_table(const Report& report) {
  Strings header = {"name", "origin", "arch"};
  append(header, resource_columns(""));
  append(header, {"peak_live_registers", "block", "occupancy", "findings"});
  std::string text = line(header, header.size());
  for (const auto& kernel : report.kernels) {
    Strings cells = {kernel.name, kernel.origin, kernel.arch};
    append(cells, resource_cells(kernel.resources));
    Strings findings;
    for (const auto& finding : kernel.findings.value_or(std::vector<explain::Finding>{}))
      add_once(findings, finding.kind);
    append(cells, {kernel.register_usage && kernel.register_usage->peak_live
                       ? std::to_string(*kernel.register_usage->peak_live)
                       : "",
                   kernel.occupancy ? std::to_string(kernel.occupancy->block) : "",
                   kernel.occupancy ? sformat("{:.4g}", kernel.occupancy->fraction()) : "", join(findings, " ")});
    text += line(cells, header.size());
  }
  return text;
}

std::string point_table(const Report& report) {
  const Strings& parameters = report.tuning->parameters;
  Strings header = parameters;
  append(header, {"status", "reason", "math", "accuracy"});
  append(header, resource_columns(""));
  append(header, {"n", "ratio", "low", "high", "seconds", "finalist"});
  std::string text = line(header, header.size());
  for (tune::Point point : report.points) {
    Strings cells;
    for (const std::string& name : parameters) cells.push_back(point.parameters[name]);
    append(cells, {name_of(point.status), point.reason,
                   point.results && point.results->math ? name_of(point.results->math->verdict) : "",
                   point.results && point.results->accuracy ? name_of(point.results->accuracy->verdict) : ""});
    append(cells, point.resources ? resource_cells(*point.resources) : Strings(resource_columns("").size()));
    if (point.timings.empty()) text += line(cells, header.size());
    for (const tune::Timing& timing : point.timings) {
      Strings row = cells;
      row.push_back(std::to_string(timing.n));
      for (double value : {timing.ratio.estimate, timing.ratio.low, timing.ratio.high, timing.seconds})
        row.push_back(sformat("{:.6g}", value));
      row.emplace_back(timing.is_finalist ? "true" : "false");
      text += line(row, header.size());
    }
  }
  return text;
}

std::string value_table(const Run& run) {
  std::string text = "buffer,index,value\n";
  for (const auto& buffer : run.buffers)
    for (size_t index = 0; index < buffer.values.size(); ++index)
      text += line({buffer.name, std::to_string(index), buffer.values[index]}, 3);
  return text;
}

std::string profile_table(const cost::Profile& profile) {
  std::string text = "form,latency_cycles,results_per_clock,pipe,sass\n";
  for (const auto& row : profile.instructions)
    text += line(
        {row.form, sformat("{}", row.latency_cycles), sformat("{}", row.results_per_clock), row.pipe, row.sass}, 5);
  return text;
}

std::string tool_table(const Report& report) {
  std::string text = "name,version,path\n";
  for (const auto& tool : report.toolchain) text += line({tool.name, tool.version, tool.path}, 3);
  return text;
}

}  // namespace

std::string to_csv(const Report& report) {
  if (report.command == "doctor") return tool_table(report);
  if (report.profile) return profile_table(*report.profile);
  if (report.tuning) return point_table(report);
  if (report.run) return value_table(*report.run);
  return one_of(report.command, {"explain", "show"}) ? kernel_table(report) : comparison_table(report);
}

}  // namespace ptxlab::report
