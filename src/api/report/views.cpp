#include "api/report/views.hpp"

#include "api/report/document.hpp"
#include "api/report/report.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace ptxlab::report {

std::string Report::source_text(const SourceLine& place) const {
  auto found = std::ranges::lower_bound(sources, place, {}, &SourceText::place);
  return found != sources.end() && found->place == place ? found->text : "";
}

std::string Text::plain() const {
  std::string text;
  for (const auto& span : spans) text += span.text;
  return text;
}

namespace {

std::string device_text(const DeviceInfo& device) {
  return sformat("{} (sm_{}, {} SMs, {} MB of L2, driver for CUDA {})", device.label(), device.capability,
                 device.multiprocessors, device.l2_bytes >> 20, device.driver);
}

void add_doctor(Document& document, const Report& report) {
  Facts facts;
  for (const auto& tool : report.toolchain) {
    Text line = tool.path.empty()
                    ? Text{{"missing", Style::bad}, ": " + tool.remedy}
                    : Text{{tool.version.empty() ? "found" : tool.version, Style::good}, "  " + tool.path};
    facts.items.push_back({tool.name, {line}});
  }
  for (const auto& device : report.devices)
    facts.items.push_back({sformat("GPU {}", device.index), {{{device_text(device), Style::good}}}});
  document.emplace_back(facts);
}

void add_compare(Document& document, const Report& report, const ViewOptions& options) {
  if (report.comparisons.size() > 1) {
    Table answers{.align = "ll"};
    for (const auto& comparison : report.comparisons)
      answers.rows.push_back({{{title_of(report, comparison), Style::strong}}, headline(report, comparison)});
    document.emplace_back(answers);
  }
  add_program_time(document, report);
  add_expression_costs(document, report);
  for (const auto& comparison : report.comparisons) {
    bool has_details = comparison.code.verdict != CodeVerdict::identical || !comparison.launch.empty();
    if (has_details || report.comparisons.size() == 1 || options.is_full)
      add_comparison(document, report, comparison, options);
  }
}

void add_footer(Document& document, const Report& report) {
  Strings parts;
  for (const auto& tool : report.toolchain)
    if (!tool.version.empty()) parts.push_back(tool.name + " " + tool.version);
  Strings archs;
  for (const auto& kernel : report.kernels) add_once(archs, kernel.arch);
  if (!archs.empty()) parts.push_back(join(archs, " "));
  Strings cards;
  for (const auto& device : report.devices) add_once(cards, device.label());
  if (cards.empty() && report.device) cards = {report.device->label()};
  if (!cards.empty()) parts.push_back(sformat("{}, seed {}", listed(cards, SIZE_MAX), report.seed));
  if (!parts.empty()) document.emplace_back(Paragraph{{{join(parts, "; "), Style::dim}}});
}

}  // namespace

std::array<std::string, 2> side_names(const Report& report, const Comparison& comparison) {
  if (!comparison.baseline_index || !comparison.candidate_index) return {comparison.baseline, comparison.candidate};
  const KernelEntry& first = report.kernels[*comparison.baseline_index];
  const KernelEntry& second = report.kernels[*comparison.candidate_index];
  if (first.name == second.name && first.origin != second.origin) return {first.origin, second.origin};
  return {first.label(), second.label()};
}

std::string title_of(const Report& report, const Comparison& comparison) {
  const auto& recorded = comparison.recorded;
  std::string launch =
      recorded && recorded->shapes > 1 ? sformat(", launch {} of {}", recorded->number, recorded->shapes) : "";
  if (report.command == "diff") return comparison.candidate + " on " + comparison.arch + launch;
  auto [first, second] = side_names(report, comparison);
  std::string title =
      (first.starts_with(comparison.baseline + " (") || first == comparison.baseline ? ""
                                                                                     : comparison.baseline + ": ") +
      first + " vs " + second + launch;
  bool has_other_archs =
      std::ranges::any_of(report.comparisons, [&](const Comparison& other) { return other.arch != comparison.arch; });
  return has_other_archs ? title + " on " + comparison.arch : title;
}

std::string place_text(const Report& report, const SourceLine& place) {
  if (place.line == 0) return {};
  bool is_input = std::ranges::any_of(
      report.inputs, [&](const InputEntry& input) { return file_name(input.path) == file_name(place.file); });
  return (is_input ? "line " : file_name(place.file) + ":") + std::to_string(place.line);
}

Document view(const Report& report, const ViewOptions& options) {
  Document document;
  if (report.command == "doctor") add_doctor(document, report);
  if (report.command == "compare" || report.command == "expr") add_compare(document, report, options);
  if (report.tuning) add_tuning(document, report, options);
  if (report.profile) add_profile(document, *report.profile);
  if (report.command == "explain") add_explanations(document, report, options);
  if (report.command == "explain") add_breaches(document, report, options);
  if (report.command == "diff") add_build_changes(document, report, options);
  if (report.run && report.run->program)
    add_program_run(document, report, options);
  else if (report.command == "run")
    add_run(document, report, options);
  if (report.command == "show") add_shown_kernels(document, report, options);
  for (const auto& note : report.notes) document.emplace_back(Paragraph{{{"Note: ", Style::caution}, note}});
  for (const auto& part : report.unfinished) document.emplace_back(Paragraph{{{"Not finished: ", Style::bad}, part}});
  if (report.command != "doctor") add_footer(document, report);
  return document;
}

namespace {

std::vector<Text> buffer_lines(const BufferEntry& buffer, const ViewOptions& options) {
  size_t most = options.is_full ? SIZE_MAX : 16;
  std::vector<Text> lines = {{{sformat("{}[{}]", buffer.type, buffer.count), Style::code},
                              {buffer.is_changed ? "" : ", unchanged", Style::dim}}};
  Strings values;
  for (size_t index = 0; index < std::min(buffer.values.size(), most); ++index)
    values.push_back((std::ranges::binary_search(buffer.inexact, static_cast<int64_t>(index)) ? "~" : "") +
                     buffer.values[index]);
  if (values.size() < buffer.values.size()) values.emplace_back("... (--full shows all)");
  lines.emplace_back(join(values, " "));
  return lines;
}

}  // namespace

void add_run(Document& document, const Report& report, const ViewOptions& options) {
  if (!report.run || report.kernels.empty()) return;
  const Run& run = *report.run;
  std::string where = sformat("on the {} at n = {}", run.device == DeviceKind::gpu ? "GPU" : "CPU", short_count(run.n));
  Span outcome = run.outcome == RunOutcome::finished ? Span{"Ran " + where + ".", Style::good}
                 : run.outcome == RunOutcome::unsafe ? Span{"Unsafe.", Style::bad}
                                                     : Span{"Did not finish " + where + ".", Style::caution};
  document.emplace_back(Heading{{{report.kernels[0].label(), Style::strong}, "  ", outcome}});
  Facts facts;
  if (report.devices.size() > 1) facts.items.push_back({"run by", {run.card}});
  if (!run.reason.empty()) facts.items.push_back({name_of(run.outcome), {run.reason}});
  for (const auto& buffer : run.buffers) facts.items.emplace_back(buffer.name, buffer_lines(buffer, options));
  if (!run.inexact.empty())
    facts.items.push_back(
        {"inexact",
         {sformat("{} on {}, so a GPU may differ",
                  run.is_all_inexact ? "all values may depend" : "values marked ~ depend", run.inexact)}});
  facts.items.emplace_back("launch", launch_lines(run.launch));
  document.emplace_back(facts);
  if (run.printed.empty()) return;
  Listing printed{"Printed"};
  for (std::string_view line : lines_of(run.printed)) printed.lines.emplace_back(std::string(line));
  document.emplace_back(printed);
}

}  // namespace ptxlab::report
