#pragma once

#include "term/graph.hpp"

namespace ptxlab::smt {

enum class Precision {
  exact,
  // Floats, and products and quotients of unknowns, are functions of which nothing is known. Only "impossible" holds.
  abstract,
};

// The SMT-LIB text that asks whether the conditions can all hold. It does not depend on what the terms are called, so
// the same question about other elements of a buffer is the same text.
struct Script {
  std::string text;
  term::Terms inputs;  // the variables and reads whose values it asks for, in order
  bool has_floats = false;
  bool has_arithmetic = false;  // multiplications or divisions that are hard as circuits
  bool can_be_abstracted = false;
};

Script write_script(const term::Terms& conditions, Precision precision);

}  // namespace ptxlab::smt
