// An online softmax may keep its running maximum by a branch:
//
//   if (x > top) { sum = sum * exp(top - x) + 1; top = x; } else sum += exp(x - top);
//
// As a choice, the new sum holds a truth that nothing cancels. But its first case times exp(x) equals its second times
// exp(top). In both cases it is therefore that product over exp(max(x, top)), which has no truth in it. Where the
// choices come before the arithmetic, their cases are carried through it until this shows.
#include "engine/algebra/structure.hpp"

namespace ptxlab::algebra {
namespace {

Real without_cases(const Real& a) {
  if (!structure_of(a).cases) return a;
  Structure rest = *a.structure;
  rest.cases.reset();
  return with(a, std::move(rest));
}

}  // namespace

Real Reals::is_less(const Real& a, const Real& b, const Real* greater) {
  if (strategy_ != Strategy::by_cases) return has_sign(subtract(a, b), negative);
  const std::array sides = {without_cases(a), without_cases(b)};
  const Real top = greater ? without_cases(*greater) : maximum(sides[0], sides[1]);
  auto times = [&](const Real& scale) {
    auto raised = [&](const Real& exponent) -> Fingerprint { return exp2(multiply(exponent, scale)); };
    return Exponentials{{raised(sides[0]), raised(sides[1])}, raised(top)};
  };
  return has_sign(subtract(sides[0], sides[1]), negative,
                  std::make_shared<const Comparison>(Comparison{{times({one_}), times(log2_of_e_)}}));
}

Real Reals::select(const Real& truth, const Real& a, const Real& b) {
  const Structure& asked = structure_of(truth);
  uint8_t signs = asked.signs.value_or(0) & (negative | positive);
  if (!asked.comparison || (signs != negative && signs != positive)) return choice(truth, a, b);
  Cases cases{truth, asked.comparison, signs == positive ? 0U : 1U, without_cases(a), without_cases(b)};
  Real whole = choice(truth, cases.if_true, cases.if_false);
  return settled(std::move(whole), std::move(cases));
}

Real Reals::in_each_case(const Real& a, const Real& b, const std::function<Real(const Real&, const Real&)>& operation) {
  const Cases* first = structure_of(a).cases.get();
  const Cases* second = structure_of(b).cases.get();
  const Real x = without_cases(a);
  const Real y = without_cases(b);
  Real whole = operation(x, y);
  if (first && second && !are_equal(first->truth, second->truth)) return whole;
  Cases cases = first ? *first : *second;
  cases.if_true = operation(first ? first->if_true : x, second ? second->if_true : y);
  cases.if_false = operation(first ? first->if_false : x, second ? second->if_false : y);
  return settled(std::move(whole), std::move(cases));
}

Real Reals::settled(Real whole, Cases cases) {
  if (are_equal(cases.if_true, cases.if_false)) return cases.if_true;
  for (const auto& [of_side, of_maximum] : cases.comparison->exponentials) {
    Fingerprint both = product(cases.if_true, of_side.at(cases.greater_if_true));
    if (are_equal(both, product(cases.if_false, of_side.at(1 - cases.greater_if_true))))
      whole = {product(both, inverse(of_maximum))};
  }
  Structure structure = structure_of(whole);
  structure.cases = std::make_shared<const Cases>(std::move(cases));
  return with(whole, std::move(structure));
}

}  // namespace ptxlab::algebra
