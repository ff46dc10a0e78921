#pragma once

#include <functional>

#include "semantics/emitter.hpp"

// What the families of float instructions share.
namespace ptxlab::semantics {

// Results that the manual leaves open. Each is a function of its own to the prover.
enum class Unspecified : uint8_t { quotient, remainder, field, matrix_product, contraction };

// A variant is any number that tells apart instructions that may give different results.
constexpr uint64_t unspecified_as(Unspecified what, uint64_t variant = 0) {
  return term::unspecified + static_cast<uint64_t>(what) + variant * term::approximation_variant;
}

// The rounding, `.ftz`, `.sat` and `.relu` of one instruction.
struct FloatMode : term::Real {
  bool flushes = false;
  bool saturates = false;
  bool is_rectified = false;

  static FloatMode take_from(Form& form, term::Format format);
  Term number(Term like, double value) const;
  Term in(Term operand) const { return flushes ? exact(term::Op::float_flush, operand) : operand; }
  Term out(Term result) const;
  // A multiplication, a fused one or a division, with its operands and result treated as the modifiers say.
  Term scaled(term::Op op, Term a, Term b, Term c = {}) const;
};

// Applies the rule to each element of the first `count` source operands, and packs the results.
Term by_element(Emitter& emitter, const Form& form, size_t count, const std::function<Term(const Terms&)>& rule);

}  // namespace ptxlab::semantics
