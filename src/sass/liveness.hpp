#pragma once

#include <map>

#include "support/text.hpp"

namespace ptxlab::sass {

// The general registers at one instruction, as nvdisasm's own analysis sees them.
struct LiveRegisters {
  int count = 0;
  std::string marks;  // by register: '^' written, 'v' read, 'x' both, ':' held, ' ' free

  char mark(size_t number) const { return number < marks.size() ? marks[number] : ' '; }
  bool is_written(size_t number) const { return mark(number) == '^' || mark(number) == 'x'; }
  bool is_read(size_t number) const { return mark(number) == 'v' || mark(number) == 'x'; }
};

// By instruction.
using Liveness = std::vector<LiveRegisters>;

// From `nvdisasm -lrm narrow`, by the name of the code section.
std::map<std::string, Liveness> parse_liveness(std::string_view text);

}  // namespace ptxlab::sass
