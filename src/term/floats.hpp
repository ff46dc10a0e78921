#pragma once

#include "term/primitive.hpp"

// IEEE arithmetic in every format and rounding mode, on encodings.
namespace ptxlab::term {

// Exact, since a double holds every value of every format.
double to_double(Format format, uint64_t bits);
uint64_t from_double(Format format, double value, Rounding rounding = Rounding::nearest);

// Any primitive that takes or gives floats, and `approximate`.
uint64_t evaluate_float(const Primitive& primitive, uint64_t a, uint64_t b, uint64_t c);

}  // namespace ptxlab::term
