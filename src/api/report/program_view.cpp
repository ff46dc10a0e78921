#include "api/report/views.hpp"
#include "base/error.hpp"
#include "base/files.hpp"

namespace ptxlab::report {

void add_program_run(Document& document, const Report& report, const ViewOptions& options) {
  constexpr size_t most_lines = 200;
  const Run& run = *report.run;
  const ProgramRun& program = *run.program;
  std::string launches =
      sformat("{} on the {}", counted(program.launches, "launch"), run.device == DeviceKind::gpu ? "GPU" : "CPU");
  Span outcome = run.outcome == RunOutcome::unsafe    ? Span{"Unsafe.", Style::bad}
                 : run.outcome == RunOutcome::unknown ? Span{"Stopped after " + launches + ".", Style::caution}
                 : !program.failure.empty() ? Span{sformat("Ran {}, and {}.", launches, program.failure), Style::bad}
                                            : Span{"Ran " + launches + ".", Style::good};
  document.emplace_back(
      Heading{{{report.inputs.empty() ? "" : file_name(report.inputs[0].path), Style::strong}, "  ", outcome}});
  Facts facts;
  if (!run.reason.empty()) facts.items.push_back({name_of(run.outcome), {run.reason}});
  if (run.outcome == RunOutcome::finished && program.was_checked) facts.items.push_back({"hazards", {"none found"}});
  if (!program.recording.empty())
    facts.items.push_back({"recorded",
                           {sformat("{} in {}, one for each kernel and shape", counted(program.launches_kept, "launch"),
                                    program.recording)}});
  document.emplace_back(facts);
  auto lines = lines_of(run.printed);
  size_t skipped = options.is_full ? 0 : lines.size() - std::min(lines.size(), most_lines);
  Listing printed{"Printed"};
  if (skipped > 0)
    printed.lines.push_back(
        {{sformat("... {} (--full shows them)", counted(static_cast<int64_t>(skipped), "line")), Style::dim}});
  for (size_t index = skipped; index < lines.size(); ++index)
    printed.lines.emplace_back(replace_all(std::string(lines[index]), "\t", "    "));
  if (!lines.empty()) document.emplace_back(printed);
}

void add_program_time(Document& document, const Report& report) {
  std::array<double, 2> seconds{};
  int64_t timed = 0;
  int64_t untimed = 0;
  for (const Comparison& comparison : report.comparisons) {
    if (!comparison.recorded || !comparison.speed || comparison.speed->verdict == SpeedVerdict::same_code) continue;
    bool is_timed = comparison.speed->source == SpeedSource::measured && !comparison.speed->points.empty();
    (is_timed ? timed : untimed) += comparison.recorded->launches;
    if (!is_timed) continue;
    seconds[0] += static_cast<double>(comparison.recorded->launches) * comparison.speed->points[0].baseline_seconds;
    seconds[1] += static_cast<double>(comparison.recorded->launches) * comparison.speed->points[0].candidate_seconds;
  }
  if (timed == 0) return;
  document.emplace_back(
      Paragraph{{sformat("The program's {} of kernels that changed: {} of GPU time before, and {} after{}.",
                         counted(timed, "launch"), duration_text(seconds[0]), duration_text(seconds[1]),
                         untimed == 0 ? "" : sformat(", leaving out {} that could not be timed", untimed))}});
}

}  // namespace ptxlab::report
