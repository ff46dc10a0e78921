#pragma once

#include "term/graph.hpp"

namespace ptxlab::symbolic {

// Values on a few made-up inputs: terms that are equal agree on them, and others seldom do.
std::vector<std::vector<uint64_t>> samples_of(const term::Terms& terms);

// That one can stand for the other. Which NaN a computation gives is open, so two computed floats need only both be
// one.
term::Term are_alike(term::Term a, term::Term b);

}  // namespace ptxlab::symbolic
