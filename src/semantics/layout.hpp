#pragma once

#include "semantics/program.hpp"

namespace ptxlab::semantics {

// Adds a function's steps to the program, in an order in which only a loop's latch jumps back.
void append_in_order(Program& program, const std::vector<Step>& steps);

}  // namespace ptxlab::semantics
