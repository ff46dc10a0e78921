#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "engine/algebra/prime_field.hpp"

// Expressions in real unknowns, each kept as a fingerprint. reals.cpp says why equal fingerprints are a proof.
namespace ptxlab::algebra {

// A fraction of two polynomials, evaluated at a random point. The size of a polynomial is at least its degree, and at
// least the bits in the sum of its coefficients. The inverse of a constant counts as one more unknown.
struct Fingerprint {
  Residue residue = 0;
  double numerator_size = 0;
  double denominator_size = 0;
  bool has_truth = false;         // among the unknowns of either polynomial
  bool divides_by_truth = false;  // perhaps
};

// What is remembered of how a real was made, so that laws other than those of fractions can be applied.
struct Structure;
struct Comparison;
struct Cases;

struct Real : Fingerprint {
  std::shared_ptr<const Structure> structure;
};

// Each is sound, and proves pairs that the others do not.
enum class Strategy : uint8_t {
  usual,     // a maximum in an exponent becomes a factor of its own
  eager,     // so does an input, and products of roots are simplified
  plain,     // a maximum is a choice
  by_cases,  // a choice is followed in each of its cases, until a maximum cancels in both
};

// A set of the signs that a difference may have.
enum Signs : uint8_t { negative = 1, zero = 2, positive = 4, any_sign = 7 };

enum class Logic : uint8_t { both, either, just_one };

// What the chance of a false equality depends on.
struct Exposure {
  double atoms = 0;
  double argument_sizes = 0;  // of those atoms
  double tested_sizes = 0;
  double divisor_bits = 0;  // of all constants that were inverted

  Exposure operator+(const Exposure& other) const {
    return {atoms + other.atoms, argument_sizes + other.argument_sizes, tested_sizes + other.tested_sizes,
            divisor_bits + other.divisor_bits};
  }
  // At least the chance that any two unequal expressions were taken for equal.
  double error_bound() const;
};

// Fingerprints from two of these can be compared if they have the same field and strategy.
class Reals {
 public:
  Reals(const PrimeField& field, Strategy strategy);

  // A finite one.
  Real number(long double value) const;
  Real whole_number(uint64_t value) const { return {{field_.of(value), 64}}; }
  Real inverse_of_number(long double value);
  Real log2_of_e() const { return log2_of_e_; }
  Real input(uint64_t name, uint64_t index);
  // Of a part of the grid, along one axis.
  Real part_number(size_t axis) { return {atom(Atom::part_number, axis)}; }
  // A function of which nothing is known but its name.
  Real apply(Residue function, std::span<const Fingerprint> arguments);

  bool are_equal(const Fingerprint& a, const Fingerprint& b);
  // The same, but it also knows the laws of logarithms that are summands of the whole.
  bool are_same_output(const Real& a, const Real& b);

  Real negate(const Real& a);
  Real add(const Real& a, const Real& b);
  Real subtract(const Real& a, const Real& b) { return add(a, negate(b)); }
  Real multiply(const Real& a, const Real& b);
  // Nothing if the divisor is always 0.
  std::optional<Real> divide(const Real& a, const Real& b);
  Real square_root(const Real& a);
  Real exp2(const Real& a);
  Real log2(const Real& a);
  Real maximum(const Real& a, const Real& b);
  Real minimum(const Real& a, const Real& b) { return negate(maximum(negate(a), negate(b))); }

  // A truth is a real that is 0 or 1.
  Real has_sign(const Fingerprint& difference, uint8_t signs, std::shared_ptr<const Comparison> comparison = {});
  // `greater` is one of the two, if it is known never to be the less.
  Real is_less(const Real& a, const Real& b, const Real* greater = nullptr);
  Real combine(Logic logic, const Real& a, const Real& b);
  Real select(const Real& truth, const Real& a, const Real& b);

  const Exposure& exposure() const { return exposure_; }
  bool depends_on_strategy() const { return depends_on_strategy_; }
  bool may_yield_to_cases() const { return has_choice_ && has_exponential_; }

 private:
  enum class Atom : uint8_t {
    input,
    function,
    log2_of_e,
    root,
    half_exp2,
    log2,
    member,
    maximum,
    is_negative,
    guarded,
    part_number
  };
  struct Members;
  using MemberSet = std::shared_ptr<const Members>;
  friend struct Structure;

  Fingerprint atom(Atom kind, Residue name, std::span<const Fingerprint> arguments = {});
  Fingerprint atom_of(Atom kind, const Fingerprint& argument) { return atom(kind, 0, {&argument, 1}); }
  Fingerprint power_of_two(int exponent) const;
  Fingerprint negation(const Fingerprint& a) const;
  Fingerprint sum(const Fingerprint& a, const Fingerprint& b) const;
  Fingerprint product(const Fingerprint& a, const Fingerprint& b) const;
  Fingerprint inverse(const Fingerprint& a) const;
  std::optional<Real> product_of_roots(const Real& a, const Real& b);
  Real choice(const Real& truth, const Real& a, const Real& b);
  Real in_each_case(const Real& a, const Real& b, const std::function<Real(const Real&, const Real&)>& operation);
  Real settled(Real whole, Cases cases);
  Real weighted(Fingerprint truth, const Fingerprint& a, const Fingerprint& b);
  MemberSet members_of(const Real& a);
  MemberSet united(const MemberSet& a, const MemberSet& b, int depth);
  std::optional<uint8_t> signs_of(const Real& truth, const Fingerprint& difference);

  const PrimeField& field_;
  Strategy strategy_;
  Exposure exposure_;
  Fingerprint one_;
  Real log2_of_e_;
  std::map<uint64_t, Residue> inverses_;  // of constants
  bool depends_on_strategy_ = false;
  bool has_choice_ = false;  // by a comparison, that is no maximum
  bool has_exponential_ = false;
};

}  // namespace ptxlab::algebra
