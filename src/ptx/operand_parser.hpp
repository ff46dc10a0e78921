#pragma once

#include "ptx/lexer.hpp"
#include "ptx/module.hpp"
#include "support/limits.hpp"

namespace ptxlab::ptx {

// An operand or an initialiser. Sums, products and signs of integers are folded.
Operand parse_operand(Lexer& lexer);
int64_t parse_count(Lexer& lexer);

}  // namespace ptxlab::ptx
