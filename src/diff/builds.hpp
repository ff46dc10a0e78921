#pragma once

#include "diff/code.hpp"
#include "diff/record.hpp"

namespace ptxlab::diff {

// A kernel of the old build, of the new one, or of both.
struct Match {
  Record* before = nullptr;
  Record* after = nullptr;
  bool has_new_name = false;
  CodeComparison code;
  PtxComparison ptx;

  bool is_change() const { return code.verdict != CodeVerdict::identical || has_new_name; }
};

// Gives every record of the index but the unchanged ones a match, with its verdict.
std::vector<Match> match_builds(const toolchain::Toolchain& tools, Index& index);

// Adds the diff, and what else changed, to each that has two sides.
void add_listings(const toolchain::Toolchain& tools, const std::vector<Match*>& matches);

}  // namespace ptxlab::diff
