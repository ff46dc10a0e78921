#include <set>

#include "command/workspace.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace ptxlab::command {
namespace {

std::set<SourceLine> lines_referred_to(const report::Report& report) {
  std::set<SourceLine> wanted;
  for (const auto& comparison : report.comparisons)
    for (const auto* rows : {&comparison.ptx.rows, &comparison.code.rows})
      for (const auto& row : *rows) wanted.insert(row.source);
  return wanted;
}

// A built file can name any path at all, so only what looks like source is opened.
std::string read_source(const std::string& path) {
  bool is_source = one_of(extension_of(path),
                          {".cu", ".cuh", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".hh", ".inl", ".inc", ".py"});
  try {
    return is_source && is_file(path) ? read_file(path) : "";
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

void attach_sources(report::Report& report) {
  constexpr size_t longest_line = 400;
  std::string file;
  std::string text;
  std::vector<std::string_view> lines;
  for (const auto& place : lines_referred_to(report)) {
    if (place.file != file) {
      file = place.file;
      text = read_source(file);
      lines = lines_of(text);
    }
    if (place.line >= 1 && place.line <= std::ssize(lines))
      report.sources.push_back({place, std::string(lines[place.line - 1].substr(0, longest_line))});
  }
}

}  // namespace ptxlab::command
