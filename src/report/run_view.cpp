#include "report/views.hpp"
#include "support/enum_names.hpp"
#include "support/format.hpp"

namespace ptxlab::report {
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
  std::string where = sformat("on the {} at n = {}", run.device == "gpu" ? "GPU" : "CPU", short_count(run.n));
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
