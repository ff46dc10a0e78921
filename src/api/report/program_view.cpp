#include <set>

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
                           {sformat("{} in {}; the rest are counted with those",
                                    counted(program.launches_kept, "launch"), program.recording)}});
  if (program.launches_compared > 0)
    facts.items.push_back(
        {"replayed",
         {{{sformat("{} of {} left the same bytes as in the program", program.launches_reproduced,
                    program.launches_compared),
            program.launches_reproduced == program.launches_compared ? Style::good : Style::caution}}}});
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
  double change = 0;
  int64_t timed = 0;
  int64_t untimed = 0;
  bool has_shares = true;
  std::set<std::pair<std::optional<size_t>, int64_t>> seen;
  for (const Comparison& comparison : report.comparisons) {
    if (!comparison.recorded || !comparison.speed || comparison.speed->verdict == SpeedVerdict::same_code) continue;
    // Several candidates for one launch do not add up.
    if (!seen.emplace(comparison.baseline_index, comparison.recorded->number).second) return;
    bool is_timed = comparison.speed->source == SpeedSource::measured && !comparison.speed->points.empty();
    (is_timed ? timed : untimed) += comparison.recorded->launches;
    if (!is_timed) continue;
    const auto& point = comparison.speed->points[0];
    seconds[0] += static_cast<double>(comparison.recorded->launches) * point.baseline_seconds;
    seconds[1] += static_cast<double>(comparison.recorded->launches) * point.candidate_seconds;
    has_shares &= comparison.recorded->share.has_value();
    change += comparison.recorded->share.value_or(0) * (point.ratio.estimate - 1);
  }
  if (timed == 0) return;
  document.emplace_back(Paragraph{{sformat(
      "The program's {} of kernels that changed: {} of GPU time before, and {} after{}.{}", counted(timed, "launch"),
      duration_text(seconds[0]), duration_text(seconds[1]),
      untimed == 0 ? "" : sformat(", leaving out {} that could not be timed", untimed),
      has_shares ? sformat(" That is an estimated {:+.1f}% for all recorded kernels together.", 100 * change) : "")}});
}

void add_ranking(Document& document, const Report& report) {
  double total = 0;
  for (const KernelEntry& kernel : report.kernels) total += kernel.in_program->seconds.value_or(0);
  Table table{{"kernel", "launches", "shapes", total > 0 ? "GPU time" : "threads", total > 0 ? "share" : ""}, "lrrrr"};
  for (const KernelEntry& kernel : report.kernels) {
    const ProgramShare& own = *kernel.in_program;
    table.rows.push_back({short_label(kernel), std::to_string(own.launches), std::to_string(own.shapes),
                          total == 0    ? sformat("{:.3g}", own.threads)
                          : own.seconds ? duration_text(*own.seconds)
                                        : "?",
                          own.seconds ? sformat("{:.1f}%", 100 * *own.seconds / total) : ""});
  }
  document.emplace_back(table);
  document.emplace_back(Paragraph{
      {{total > 0 ? "Each launch was timed alone when it was recorded, with its data in the cache if that fits."
                  : "This was recorded with no GPU to time it, so the kernels are ranked by their threads.",
        Style::dim}}});
}

}  // namespace ptxlab::report
