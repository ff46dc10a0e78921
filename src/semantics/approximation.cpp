// The approximate instructions. Each is exact for the special operands that the manual lists, and otherwise an
// `approximate` term, which no verdict may look inside.
#include <cmath>

#include "semantics/reals.hpp"

namespace ptxlab::semantics {
namespace {

using term::Op;

class Special {
 public:
  Special(const FloatMode& mode, Term operand) : mode_(mode), operand_(operand) {}

  Term is(double value) const { return mode_.equal(operand_, mode_.number(operand_, value)); }
  Term is_infinite() const { return is(HUGE_VAL) | is(-HUGE_VAL); }
  Term is_negative() const { return mode_.less(operand_, mode_.number(operand_, 0)); }
  Term is_odd() const { return is(0) | is_infinite() | mode_.is_nan(operand_); }

 private:
  const FloatMode& mode_;
  Term operand_;
};

// Where the result is exact, and what it is there.
std::pair<Term, Term> exact_cases(term::Approximation function, const FloatMode& mode, Term x) {
  Special operand(mode, x);
  auto number = [&](double value) { return mode.number(x, value); };
  auto inverse = [&](Term of) { return mode.rounded(Op::float_divide, number(1), of); };
  // A NaN, whose bits are as open as those of any other result.
  Term nan = mode.negate(number(std::nan("")));
  Term is_one = operand.is(1);
  switch (function) {
    case term::exp2:
      return {operand.is_odd(),
              select(operand.is(0), number(1), select(operand.is(-HUGE_VAL), number(0), mode.absolute(x)))};
    case term::log2:
      return {operand.is_odd() | operand.is_negative(),
              select(operand.is(0), number(-HUGE_VAL), select(operand.is(HUGE_VAL), x, nan))};
    case term::sine: return {operand.is_odd(), select(operand.is(0), x, nan)};
    case term::cosine: return {operand.is_odd(), select(operand.is(0), number(1), nan)};
    case term::tanh:
      return {operand.is_odd(),
              select(operand.is(0), x,
                     select(operand.is(HUGE_VAL), number(1), select(operand.is(-HUGE_VAL), number(-1), nan)))};
    case term::reciprocal: return {operand.is_odd() | is_one, inverse(x)};
    case term::square_root: return {operand.is_odd() | operand.is_negative() | is_one, mode.rounded(Op::float_sqrt, x)};
    default: return {operand.is_odd() | operand.is_negative() | is_one, inverse(mode.rounded(Op::float_sqrt, x))};
  }
}

Term quotient(const FloatMode& mode, uint64_t variant, bool is_full, Term a, Term b) {
  Term is_huge = mode.less(mode.number(b, 0x1p126), mode.absolute(b));
  Term is_exact = Special(mode, a).is_odd() | Special(mode, b).is_odd();
  Term result =
      select(is_exact, mode.rounded(Op::float_divide, a, b), approximate(term::quotient + variant, mode.format, a, b));
  // The fast form multiplies by a reciprocal, which is 0 for a huge divisor.
  return is_full ? result : select(is_huge, mode.multiply(a, b & sign_bit(mode.format)), result);
}

}  // namespace

bool lower_approximation(Emitter& emitter, Form& form) {
  static const std::map<std::string, term::Approximation> functions = {
      {"ex2", term::exp2},    {"lg2", term::log2},       {"sin", term::sine},         {"cos", term::cosine},
      {"tanh", term::tanh},   {"rcp", term::reciprocal}, {"sqrt", term::square_root}, {"rsqrt", term::reciprocal_root},
      {"div", term::quotient}};
  auto found = functions.find(form.opcode());
  std::string_view how = found == functions.end() ? "" : form.take_any({"approx", "full"});
  if (how.empty()) return false;
  FloatMode mode = FloatMode::take_from(form, form.type().format);
  // ptxas works out for itself what it can of an instruction with a constant operand.
  bool has_constant = form[form.operand_count() - 1].kind != ptx::Operand::Kind::name;
  uint64_t variant =
      term::approximation_variant * ((mode.flushes ? 1 : 0) + (how == "full" ? 2 : 0) + (has_constant ? 4 : 0));
  term::Approximation function = found->second;
  // These flush their operand with or without the modifier.
  mode.flushes |= function == term::sine || function == term::cosine;
  emitter.write(form[0], by_element(emitter, form, function == term::quotient ? 2 : 1, [&](const Terms& in) {
                  Term x = mode.in(in[0]);
                  if (function == term::quotient)
                    return mode.out(quotient(mode, variant, how == "full", x, mode.in(in[1])));
                  auto [is_exact, exact] = exact_cases(function, mode, x);
                  // The fast 64-bit forms see only the high word, in which a NaN may pass for an infinity.
                  if (mode.format == term::Format::f64) is_exact = is_exact & ~mode.is_nan(x);
                  return mode.out(select(is_exact, exact, approximate(function + variant, mode.format, x)));
                }));
  return true;
}

}  // namespace ptxlab::semantics
