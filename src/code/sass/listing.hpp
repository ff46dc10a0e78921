#pragma once

#include <map>

#include "base/text.hpp"
#include "code/sass/instruction.hpp"

namespace ptxlab::sass {

// One line of nvdisasm's output: `/*0040*/ @P0 IADD3 R2, R2, 0x1, RZ ;`. Empty for any other line.
std::optional<Instruction> parse_line(std::string_view line);

// The listing of `code`, which nvdisasm was given as raw bytes starting at address `base`. Offsets and branch targets
// come out relative to the start of the code.
Listing parse_listing(std::string_view text, std::string_view code, uint32_t base);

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
