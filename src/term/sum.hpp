#pragma once

#include <optional>

#include "term/graph.hpp"

namespace ptxlab::term {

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

}  // namespace ptxlab::term
