#pragma once

#include "term/graph.hpp"

// An operation whose operands may be taken in any order and grouping has one normal form: a chain of them by age.
namespace ptxlab::term {

// The operands, with those of nested `op`s.
Terms links_of(Op op, Term term);

Term normal_chain(Graph& graph, const Primitive& primitive, Term a, Term b);

// Two conditions, as what they both require and what each requires besides.
struct Factored {
  Term common;
  Term first;
  Term second;
};
Factored factor_conditions(Term a, Term b);

}  // namespace ptxlab::term
