#include <set>

#include "command/workspace.hpp"

namespace ptxlab::command {
namespace {

void add_lines_of(const report::KernelEntry& kernel, std::set<SourceLine>& wanted) {
  for (const auto& finding : kernel.findings.value_or(std::vector<explain::Finding>{})) wanted.insert(finding.source);
  if (kernel.story)
    for (const auto& line : kernel.story->pressure) wanted.insert(line.source);
  if (!kernel.listings) return;
  std::set<SourceLine> listed;
  for (const auto* listing : {&kernel.listings->ptx, &kernel.listings->sass})
    for (const auto& instruction : *listing) listed.insert(instruction.source);
  // The lines between two that made code are shown too, unless there are many.
  constexpr int longest_gap = 8;
  SourceLine previous;
  for (const SourceLine& line : listed) {
    bool is_near = line.file == previous.file && line.line - previous.line <= longest_gap;
    for (int number = is_near ? previous.line : line.line; number <= line.line; ++number)
      wanted.insert({line.file, number});
    previous = line;
  }
}

}  // namespace

void attach_sources(report::Report& report, SourceFiles& files) {
  std::set<SourceLine> wanted;
  for (const auto& comparison : report.comparisons)
    for (const auto* rows : {&comparison.ptx.rows, &comparison.code.rows})
      for (const auto& row : *rows) wanted.insert(row.source);
  for (const auto& kernel : report.kernels) add_lines_of(kernel, wanted);
  for (const auto& place : wanted)
    if (std::string text = files.line(place); !text.empty()) report.sources.push_back({place, std::move(text)});
}

}  // namespace ptxlab::command
