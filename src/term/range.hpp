#pragma once

#include "term/graph.hpp"

namespace ptxlab::term {

// Bounds on the result, from those of the operands.
Range range_of(const Primitive& primitive, const Operands& operands);

bool is_never_negative(Term term);

// How many of the lowest bits are certainly 0.
int trailing_zeros(Term term);

}  // namespace ptxlab::term
