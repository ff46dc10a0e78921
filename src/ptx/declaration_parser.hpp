#pragma once

#include "ptx/lexer.hpp"
#include "ptx/module.hpp"

namespace ptxlab::ptx {

bool at_state_space(const Lexer& lexer);
// One declaration, which may name several variables, with its semicolon.
std::vector<Variable> parse_variables(Lexer& lexer);
// Empty unless a parenthesis follows.
std::vector<Variable> parse_parameter_list(Lexer& lexer);
// A directive with its arguments as one line of text: ".maxntid 256, 1, 1".
std::string parse_directive(Lexer& lexer);

}  // namespace ptxlab::ptx
