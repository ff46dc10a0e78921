#pragma once

#include "code/ptx/lexer.hpp"
#include "code/ptx/module.hpp"

namespace ptxlab::ptx {

// The `.loc` directives of a module. An instruction's `source_line` is an index into this list until the file names,
// which come last, are known.
struct LineDirective {
  int file = 0;
  int line = 0;
  int inlined_at = 0;  // an earlier entry, or 0
};

// Parses `{ ... }`, flattening nested blocks: what they declare gets a suffix that makes it unique.
void parse_body(Lexer& lexer, Function& function, std::vector<LineDirective>& lines);

}  // namespace ptxlab::ptx
