// The pieces of PTX that stand both in a module and in a function's body: operands, declarations and directives.
#pragma once

#include "code/ptx/lexer.hpp"
#include "code/ptx/module.hpp"

namespace ptxlab::ptx {

bool at_state_space(const Lexer& lexer);
// An operand or an initialiser. Sums, products and signs of integers are folded.
Operand parse_operand(Lexer& lexer);
int64_t parse_count(Lexer& lexer);
// One declaration, which may name several variables, with its semicolon.
std::vector<Variable> parse_variables(Lexer& lexer);
// Empty unless a parenthesis follows.
std::vector<Variable> parse_parameter_list(Lexer& lexer);
// A directive with its arguments as one line of text: ".maxntid 256, 1, 1".
std::string parse_directive(Lexer& lexer);

}  // namespace ptxlab::ptx
