// How two expressions are found equal without being written down.
//
// Sums, products and quotients of unknowns make a fraction of two polynomials. Give each unknown a random value modulo
// a random prime: two fractions that are not the same then agree with a chance of at most their size over 2^124. That
// is the lemma of Schwartz and Zippel, plus the chance that the prime divides a coefficient. So an expression of any
// length takes 16 bytes, and the order of a sum is forgotten at no cost.
//
// Any other function of an expression is an atom: a new unknown, whose value is a hash of the argument's. What holds
// for all values of the atoms holds for their true ones. Two atoms are confused only if their arguments are, and the
// error bound counts every pair of them. The laws of those functions are built into how their atoms are named:
//
//   exp2(x)    h(x) / h(-x), where h(x) stands for exp2(x / 2). A maximum that was subtracted from x gets a factor
//              of its own, so a running maximum cancels. exp2(log2(x)) is x.
//   max(x, y)  is named by the set of all that went into it, so order and repetition do not matter.
//   x < y      is an atom of x - y that is 0 or 1, and a choice is a sum of two products with it.
//
// Equality is sound but not complete. Nothing knows that sin(x)^2 + cos(x)^2 is 1, so such a pair is left unproved.
#include "engine/algebra/reals.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "engine/algebra/structure.hpp"

namespace ptxlab::algebra {

// A set, as a trie over the bits of its members' atoms. Sets share what they have in common.
struct Reals::Members {
  Residue total = 0;  // of those atoms
  std::array<MemberSet, 2> halves;
};

namespace {

constexpr size_t most_summands = 8;
// Of fewer than 2^64 atoms.
constexpr double size_of_a_total = 64;

double size_of(const Fingerprint& a) { return a.numerator_size + a.denominator_size + 1; }

// The odd number, and the power of two, whose product is the size of the value.
std::pair<uint64_t, int> odd_part(long double value) {
  PTXLAB_ASSERT(std::isfinite(value) && value != 0);
  int exponent = 0;
  auto digits = static_cast<uint64_t>(std::ldexp(std::frexp(std::fabs(value), &exponent), 64));
  return {digits >> std::countr_zero(digits), exponent + std::countr_zero(digits) - 64};
}

}  // namespace

// Clearing the constant denominators of a polynomial adds their bits to its coefficients, once for each degree.
double Exposure::error_bound() const {
  return std::ldexp((atoms * argument_sizes + tested_sizes + 1) * (divisor_bits + 2), -124);
}

Reals::Reals(const PrimeField& field, Strategy strategy)
    : field_(field), strategy_(strategy), one_{field.one()}, log2_of_e_{atom(Atom::log2_of_e, 0)} {}

Fingerprint Reals::atom(Atom kind, Residue name, std::span<const Fingerprint> arguments) {
  std::array<Residue, 26> key = {static_cast<Residue>(kind), name};
  size_t length = 2;
  for (const Fingerprint& argument : arguments) {
    key.at(length++) = argument.residue;
    exposure_.argument_sizes += size_of(argument);
  }
  if (!arguments.empty()) ++exposure_.atoms;
  return {field_.hash(std::span(key).first(length)), 1};
}

Fingerprint Reals::negation(const Fingerprint& a) const {
  Fingerprint negated = a;
  negated.residue = field_.negate(a.residue);
  return negated;
}

Fingerprint Reals::sum(const Fingerprint& a, const Fingerprint& b) const {
  return {field_.add(a.residue, b.residue),
          std::max(a.numerator_size + b.denominator_size, b.numerator_size + a.denominator_size) + 1,
          a.denominator_size + b.denominator_size, a.has_truth || b.has_truth,
          a.divides_by_truth || b.divides_by_truth};
}

Fingerprint Reals::product(const Fingerprint& a, const Fingerprint& b) const {
  return {field_.multiply(a.residue, b.residue), a.numerator_size + b.numerator_size,
          a.denominator_size + b.denominator_size, a.has_truth || b.has_truth,
          a.divides_by_truth || b.divides_by_truth};
}

Fingerprint Reals::inverse(const Fingerprint& a) const {
  return {field_.inverse(a.residue), a.denominator_size, a.numerator_size, a.has_truth, a.has_truth};
}

Fingerprint Reals::power_of_two(int exponent) const {
  Residue base = exponent < 0 ? field_.half() : field_.of(2);
  return {field_.power(base, std::abs(exponent)), std::fabs(exponent)};
}

Real Reals::number(long double value) const {
  if (value == 0) return {};
  auto [digits, exponent] = odd_part(value);
  Fingerprint size = product({field_.of(digits), static_cast<double>(std::bit_width(digits))}, power_of_two(exponent));
  Fingerprint whole = value < 0 ? negation(size) : size;
  // A running maximum may start from such a number, which must then be a factor of its own in an exponential.
  bool may_be_start = strategy_ == Strategy::by_cases && std::fabs(value) >= 1e4L;
  return may_be_start ? with(whole, {{{whole}}}) : Real{whole};
}

Real Reals::inverse_of_number(long double value) {
  auto [digits, exponent] = odd_part(value);
  auto [known, is_new] = inverses_.try_emplace(digits);
  if (is_new) {
    known->second = field_.inverse(field_.of(digits));
    exposure_.divisor_bits += static_cast<double>(std::bit_width(digits));
  }
  Fingerprint size = product({known->second, 1}, power_of_two(-exponent));
  return {value < 0 ? negation(size) : size};
}

Real Reals::input(uint64_t name, uint64_t index) {
  Fingerprint value = atom(Atom::input, Residue{name} << 64 | index);
  return strategy_ == Strategy::eager ? with(value, {.summands = {{value}}}) : Real{value};
}

Real Reals::apply(Residue function, std::span<const Fingerprint> arguments) {
  return {atom(Atom::function, function, arguments)};
}

bool Reals::are_equal(const Fingerprint& a, const Fingerprint& b) {
  exposure_.tested_sizes += size_of(a) + size_of(b);
  return a.residue == b.residue;
}

// Two numbers are equal if their exponentials are, and in those a sum of logarithms is a product.
bool Reals::are_same_output(const Real& a, const Real& b) {
  if (are_equal(a, b)) return true;
  auto has_logarithm = [](const Real& sum) {
    return std::ranges::any_of(structure_of(sum).summands,
                               [](const Structure::Summand& each) { return each.logarithm != 0; });
  };
  return (has_logarithm(a) || has_logarithm(b)) &&
         (are_equal(exp2(a), exp2(b)) || are_equal(exp2(multiply(a, log2_of_e_)), exp2(multiply(b, log2_of_e_))));
}

Real Reals::negate(const Real& a) {
  // So that exp2(x - y) is the quotient of two exponentials, whatever x and y are.
  if (!a.structure && strategy_ == Strategy::by_cases) return with(negation(a), {{{negation(a)}}});
  if (!a.structure) return {negation(a)};
  if (a.structure->cases) return in_each_case(a, a, [&](const Real& x, const Real&) { return negate(x); });
  Structure negated{a.structure->summands, a.structure->members, !a.structure->is_negated};
  for (Structure::Summand& summand : negated.summands) summand.value = negation(summand.value);
  return with(negation(a), std::move(negated));
}

Real Reals::add(const Real& a, const Real& b) {
  if (!a.structure && !b.structure) return {sum(a, b)};
  if (structure_of(a).cases || structure_of(b).cases) return in_each_case(a, b, std::bind_front(&Reals::add, this));
  std::vector<Structure::Summand> summands = structure_of(a).summands;
  for (const Structure::Summand& summand : structure_of(b).summands) {
    auto opposite = std::ranges::find(summands, field_.negate(summand.value.residue),
                                      [](const Structure::Summand& each) { return each.value.residue; });
    if (opposite == summands.end())
      summands.push_back(summand);
    else
      summands.erase(opposite);
  }
  if (summands.empty() || summands.size() > most_summands) return {sum(a, b)};
  return with(sum(a, b), {std::move(summands)});
}

// sqrt(x) * sqrt(x) is x, and x / sqrt(x) is sqrt(x).
std::optional<Real> Reals::product_of_roots(const Real& a, const Real& b) {
  const Structure& first = structure_of(a);
  const Structure& second = structure_of(b);
  if (first.root_power == -1 && are_equal(first.operand, b)) return square_root(b);
  if (first.root_power == 0 || first.root_power != second.root_power || !are_equal(first.operand, second.operand))
    return std::nullopt;
  return first.root_power == 1 ? Real{first.operand} : divide({one_}, {first.operand});
}

Real Reals::multiply(const Real& a, const Real& b) {
  if (!a.structure && !b.structure) return {product(a, b)};
  if (structure_of(a).cases || structure_of(b).cases)
    return in_each_case(a, b, std::bind_front(&Reals::multiply, this));
  for (auto [first, second] : {std::pair{&a, &b}, {&b, &a}})
    if (auto simpler = product_of_roots(*first, *second)) return *simpler;
  // The factor with more summands is the one that is multiplied out.
  bool scales_first = structure_of(a).summands.size() >= structure_of(b).summands.size();
  std::vector<Structure::Summand> summands = structure_of(scales_first ? a : b).summands;
  if (summands.empty()) return {product(a, b)};
  for (Structure::Summand& summand : summands) summand.value = product(summand.value, scales_first ? b : a);
  return with(product(a, b), {std::move(summands)});
}

std::optional<Real> Reals::divide(const Real& a, const Real& b) {
  if (b.residue == 0) return std::nullopt;
  const Structure& divisor = structure_of(b);
  if (divisor.root_power == 0) return multiply(a, {inverse(b)});
  Real inverted = with(inverse(b), {.operand = divisor.operand, .root_power = -divisor.root_power});
  return are_equal(a, one_) ? inverted : multiply(a, inverted);
}

Real Reals::square_root(const Real& a) {
  depends_on_strategy_ = true;
  Fingerprint root = atom_of(Atom::root, a);
  return strategy_ == Strategy::eager ? with(root, {.operand = a, .root_power = 1}) : Real{root};
}

Real Reals::exp2(const Real& a) {
  if (structure_of(a).cases) return in_each_case(a, a, [&](const Real& x, const Real&) { return exp2(x); });
  depends_on_strategy_ = has_exponential_ = true;
  Fingerprint above = one_;
  Fingerprint below = one_;
  auto add_factor = [&](const Fingerprint& exponent) {
    above = product(above, atom_of(Atom::half_exp2, exponent));
    below = product(below, atom_of(Atom::half_exp2, negation(exponent)));
  };
  Fingerprint rest = a;
  for (const auto& [value, logarithm, argument] : structure_of(a).summands) {
    rest = sum(rest, negation(value));
    if (argument.residue != 0 && are_equal(value, {logarithm, 1}))
      above = product(above, argument);
    else if (argument.residue != 0 && are_equal(negation(value), {logarithm, 1}))
      below = product(below, argument);
    else
      add_factor(value);
  }
  add_factor(rest);
  return {product(above, inverse(below))};
}

Real Reals::log2(const Real& a) {
  if (are_equal(a, one_)) return {};
  Fingerprint value = atom_of(Atom::log2, a);
  return with(value, {.summands = {{value, value.residue, a}}});
}

Reals::MemberSet Reals::members_of(const Real& a) {
  const Structure& structure = structure_of(a);
  if (structure.members && !structure.is_negated) return structure.members;
  return std::make_shared<const Members>(Members{atom_of(Atom::member, a).residue});
}

Reals::MemberSet Reals::united(const MemberSet& a, const MemberSet& b, int depth) {
  if (!a || !b) return a ? a : b;
  if (are_equal({a->total, size_of_a_total}, {b->total, size_of_a_total})) return a;
  auto half_of = [&](const MemberSet& set, size_t half) {
    bool is_single = !set->halves[0] && !set->halves[1];
    return !is_single ? set->halves.at(half) : (set->total >> depth & 1) == half ? set : nullptr;
  };
  Members both;
  for (size_t half : {0, 1}) {
    both.halves.at(half) = united(half_of(a, half), half_of(b, half), depth + 1);
    if (both.halves.at(half)) both.total = field_.add(both.total, both.halves.at(half)->total);
  }
  return std::make_shared<const Members>(std::move(both));
}

Real Reals::maximum(const Real& a, const Real& b) {
  if (are_equal(a, b)) return a;
  depends_on_strategy_ = true;
  if (strategy_ == Strategy::plain) return weighted(has_sign(sum(a, negation(b)), positive), a, b);
  Structure structure{.members = united(members_of(a), members_of(b), 0)};
  Fingerprint value = atom_of(Atom::maximum, {structure.members->total, size_of_a_total});
  structure.summands = {{value}};
  return with(value, std::move(structure));
}

Real Reals::has_sign(const Fingerprint& difference, uint8_t signs, std::shared_ptr<const Comparison> comparison) {
  if (are_equal(difference, {})) return {(signs & zero) != 0 ? one_ : Fingerprint{}};
  bool holds_zero = (signs & zero) != 0;
  Fingerprint truth = holds_zero ? one_ : Fingerprint{};
  for (Signs sign : {negative, positive}) {
    if (((signs & sign) != 0) == holds_zero) continue;
    Fingerprint is_so = atom_of(Atom::is_negative, sign == negative ? difference : negation(difference));
    is_so.has_truth = true;
    truth = sum(truth, holds_zero ? negation(is_so) : is_so);
  }
  return with(truth, {.operand = difference, .signs = signs, .comparison = std::move(comparison)});
}

// Those of this difference for which the truth holds, if it depends on nothing else.
std::optional<uint8_t> Reals::signs_of(const Real& truth, const Fingerprint& difference) {
  if (are_equal(truth, {})) return 0;
  if (are_equal(truth, one_)) return any_sign;
  const Structure& comparison = structure_of(truth);
  if (!comparison.signs || are_equal(comparison.operand, difference)) return comparison.signs;
  if (!are_equal(comparison.operand, negation(difference))) return std::nullopt;
  return (*comparison.signs & zero) | (*comparison.signs & negative) << 2 | (*comparison.signs & positive) >> 2;
}

Real Reals::combine(Logic logic, const Real& a, const Real& b) {
  if (const Structure& comparison = structure_of(structure_of(a).signs ? a : b); comparison.signs) {
    auto first = signs_of(a, comparison.operand);
    auto second = signs_of(b, comparison.operand);
    if (first && second)
      return has_sign(comparison.operand,
                      logic == Logic::both     ? *first & *second
                      : logic == Logic::either ? *first | *second
                                               : *first ^ *second,
                      comparison.comparison);
  }
  Fingerprint both = product(a, b);
  if (logic == Logic::both) return {both};
  return {sum(sum(a, b), negation(logic == Logic::either ? both : sum(both, both)))};
}

Real Reals::choice(const Real& truth, const Real& a, const Real& b) {
  Fingerprint gap = sum(a, negation(b));
  // `x < 0 ? -x : x` compares half the gap.
  for (const Fingerprint& difference : {gap, product(gap, number(0.5))}) {
    uint8_t signs = signs_of(truth, difference).value_or(0) & (negative | positive);
    depends_on_strategy_ |= signs == positive || signs == negative;
    if (strategy_ == Strategy::plain) break;
    if (signs == positive) return maximum(a, b);
    if (signs == negative) return minimum(a, b);
  }
  has_choice_ |= structure_of(truth).signs.has_value();
  return weighted(truth, a, b);
}

// The way that is not taken may divide by zero. If its divisor holds a truth, that could cancel the one in front.
Real Reals::weighted(Fingerprint truth, const Fingerprint& a, const Fingerprint& b) {
  auto guarded = [&](const Fingerprint& way) { return way.divides_by_truth ? atom_of(Atom::guarded, way) : way; };
  truth.has_truth = true;
  return {sum(product(truth, guarded(a)), product(sum(one_, negation(truth)), guarded(b)))};
}

}  // namespace ptxlab::algebra
