#pragma once

#include <optional>

#include "base/location.hpp"
#include "base/text.hpp"

namespace ptxlab::diff {

// An instruction of PTX or SASS, as the aligner sees it.
struct Line {
  std::string text;
  std::string shape;  // the text without the names of registers and labels
  Strings writes;
  Strings reads;
  std::optional<size_t> target;  // the line that it branches to
  SourceLine source;
};

enum class Change { same, removed, added, moved_away, moved_here, gap };
constexpr const char* enum_names(Change /*tag*/) { return "same removed added moved-away moved-here gap"; }

struct Row {
  Change change = Change::same;
  std::string text;
  SourceLine source;
};

// Lines that differ only in names count as the same, as long as their operands come from corresponding lines.
std::vector<Row> align(const std::vector<Line>& before, const std::vector<Line>& after);

// Long runs without a removed or added line become one `gap` row.
std::vector<Row> with_context(const std::vector<Row>& rows, size_t context);

}  // namespace ptxlab::diff
