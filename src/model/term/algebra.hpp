#pragma once

#include <optional>

#include "model/term/graph.hpp"

namespace ptxlab::term {

// Bounds on the result, from those of the operands.
Range range_of(const Primitive& primitive, const Operands& operands);

bool is_never_negative(Term term);

// How many of the lowest bits are certainly 0.
int trailing_zeros(Term term);

// An integer as a constant plus multiples of terms that are not sums. The normal form spells each sum in one way, so
// additions in any order give the same term, and two addresses that differ by a constant can be seen to.
struct Sum {
  struct Part {
    Term term;
    uint64_t factor = 1;
  };
  std::vector<Part> parts;  // oldest first
  uint64_t constant = 0;

  static Sum of(Term term);
  void add(const Sum& other, uint64_t factor = 1);
  Term term(Graph& graph, int bits) const;
};

// The term without its constant, and the constant.
std::pair<Term, uint64_t> split_constant(Term term);

// What an offset leaves when divided by a size, if that is a constant. For a size that is no power of two, the offset
// must not wrap.
std::optional<uint64_t> remainder_of(Term offset, uint64_t size);

// The normal forms.
Term normal_sum(Term a, Term b, uint64_t factor_of_b);
Term normal_product(Term a, Term b);

// The extension of a sum as a sum of extensions; nothing if the sum might wrap.
Term extended_sum(Term sum, int bits, bool is_signed);

// An operation whose operands may be taken in any order and grouping has one normal form: a chain of them by age.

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

// The normal form of a primitive over operands that are in normal form and not all constant.
Term rewrite(Graph& graph, const Primitive& primitive, Operands operands);

}  // namespace ptxlab::term
