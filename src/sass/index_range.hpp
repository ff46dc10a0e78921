#pragma once

#include "sass/instruction.hpp"

namespace ptxlab::sass {

// What the straight-line code before an instruction shows of the value of its index register.
struct IndexRange {
  int64_t lowest = 0;
  int64_t highest = 0;
  // The `MOV` that sets it, if it is a constant that serves this instruction alone.
  std::optional<size_t> private_move;
};

std::optional<IndexRange> index_range(const Listing& listing, size_t position, const std::string& index);

}  // namespace ptxlab::sass
