#pragma once

#include "term/graph.hpp"

// Each primitive in SMT-LIB.
namespace ptxlab::smt {

using Spelt = std::array<std::string, 3>;

// One bit is a Bool.
std::string sort_of(int bits, term::Format format = term::Format::none);
std::string literal(int bits, uint64_t value);
std::string float_from_bits(term::Format format, const std::string& bits);

// The operands are floats where the primitive takes those, Bools for one-bit logic, and otherwise bit-vectors.
std::string spell(term::Term term, const Spelt& operands);

}  // namespace ptxlab::smt
