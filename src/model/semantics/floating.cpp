// Float arithmetic whose result the manual states exactly.
#include <cmath>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "model/semantics/emitter.hpp"
#include "model/term/evaluate.hpp"

namespace ptxlab::semantics {

using term::Op;

FloatMode FloatMode::take_from(Form& form, Format format) {
  FloatMode mode{{format, form.take_rounding().value_or(Rounding::nearest)}};
  mode.flushes = form.take("ftz");
  mode.saturates = form.take("sat");
  mode.is_rectified = form.take("relu");
  return mode;
}

Term FloatMode::number(Term like, double value) const {
  return like->graph->constant(bits_of(format), from_double(format, value));
}

Term FloatMode::out(Term result) const {
  result = in(result);
  Term zero = number(result, 0);
  if (saturates) return exact(Op::float_minimum, exact(Op::float_maximum, result, zero), number(result, 1));
  return is_rectified ? select(is_nan(result), result, exact(Op::float_maximum, result, zero)) : result;
}

Term FloatMode::scaled(Op op, Term a, Term b, Term c) const {
  return out(a->graph->make(
      {.op = op, .format = format, .rounding = rounding, .value = flushes ? term::drops_tiny_results : 0},
      {in(a), in(b), c ? in(c) : c}));
}

Term by_element(Emitter& emitter, const Form& form, size_t count, const std::function<Term(const Terms&)>& rule) {
  const Type& type = form.type();
  require(form.operand_count() == count + 1);
  Term packed;
  for (int element = 0; element < type.count; ++element) {
    Terms in;
    for (size_t operand = 1; operand <= count; ++operand)
      in.push_back(extract(emitter.read(form[operand], type.bits), element * type.element_bits(), type.element_bits()));
    packed = packed ? concatenate(rule(in), packed) : rule(in);
  }
  return packed;
}

namespace {

using term::Op;

// What ptxas chose for one instruction says nothing of any other, in this kernel or the next.
Term compilers_choice(Emitter& emitter, const Form& form, Term likely, Term other) {
  auto address = [](const void* of) { return reinterpret_cast<uintptr_t>(of); };
  uint64_t variant =
      Hasher().add(address(&emitter.symbols().function_of(0))).add(address(&form.instruction())).digest().low;
  return approximate(unspecified_as(Unspecified::contraction, variant >> 8), Format::none, likely, other);
}

Slot factor_slot(Emitter& emitter, const ptx::Instruction& multiplication, size_t factor, int bits) {
  return emitter.hidden(sformat("factor {} of {}", factor, &multiplication - emitter.function().body.data()), bits);
}

Term addition(Emitter& emitter, const Form& form, const FloatMode& mode) {
  auto fusion = emitter.is_as_meant() ? Contractions::Fusion{} : emitter.contractions().fusion_of(form.instruction());
  bool subtracts = form.opcode() == "sub";
  int element = 0;
  return by_element(emitter, form, 2, [&](const Terms& in) {
    std::array<Term, 3> addends = {Term(), in[0], subtracts ? mode.negate(in[1]) : in[1]};
    Term plain = mode.out(mode.add(mode.in(addends[1]), mode.in(addends[2])));
    int first_bit = element++ * plain.bits();
    Term all_agree = emitter.number(1, fusion.is_unknown ? 0 : 1);
    Term likely = plain;
    for (const auto& product : fusion.products) {
      auto factor = [&](size_t index) {
        return extract(emitter.value_in(factor_slot(emitter, *product.multiplication, index, form.type().bits)),
                       first_bit, plain.bits());
      };
      bool is_negated = product.is_negated != (subtracts && product.operand == 2);
      likely = mode.scaled(Op::float_fma, is_negated ? mode.negate(factor(1)) : factor(1), factor(2),
                           addends.at(3 - product.operand));
      all_agree = all_agree & mode.same(likely, plain);
      emitter.program().has_fused_sums = true;
    }
    return fusion.is_certain ? likely : select(all_agree, plain, compilers_choice(emitter, form, likely, plain));
  });
}

Term multiplication(Emitter& emitter, const Form& form, const FloatMode& mode) {
  if (!emitter.is_as_meant() && emitter.contractions().is_fused(form.instruction()))
    for (size_t factor : {1, 2})
      emitter.write(factor_slot(emitter, form.instruction(), factor, form.type().bits),
                    emitter.read(form[factor], form.type().bits));
  Term result =
      by_element(emitter, form, 2, [&](const Terms& in) { return mode.scaled(Op::float_multiply, in[0], in[1]); });
  return !emitter.is_as_meant() && emitter.contractions().is_rescaled(form.instruction())
             ? compilers_choice(emitter, form, result, result)
             : result;
}

Term with_sign_of(Term magnitude, Term sign) {
  return concatenate(top_bit(sign), extract(magnitude, 0, magnitude.bits() - 1));
}

Term extreme(Emitter& emitter, Form& form, const FloatMode& mode) {
  Op op = form.opcode() == "min" ? Op::float_minimum : Op::float_maximum;
  bool keeps_nan = form.take("NaN");
  bool xors_signs = form.take("xorsign");
  require(form.take("abs") == xors_signs);
  return by_element(emitter, form, 2, [&](const Terms& in) {
    Term a = mode.in(in[0]);
    Term b = mode.in(in[1]);
    Term chosen = xors_signs ? mode.exact(op, mode.absolute(a), mode.absolute(b)) : mode.exact(op, a, b);
    if (xors_signs) chosen = select(mode.is_nan(chosen), chosen, with_sign_of(chosen, in[0] ^ in[1]));
    return keeps_nan ? select(mode.is_nan(a) | mode.is_nan(b), a.like(usual_nan(mode.format)), chosen) : chosen;
  });
}

Term result_of(Emitter& emitter, Form& form) {
  const std::string& opcode = form.opcode();
  FloatMode mode = FloatMode::take_from(form, form.type().format);
  if (one_of(opcode, {"add", "sub"})) return addition(emitter, form, mode);
  if (opcode == "mul") return multiplication(emitter, form, mode);
  if (one_of(opcode, {"min", "max"})) return extreme(emitter, form, mode);
  size_t count = one_of(opcode, {"fma", "mad"}) ? 3 : one_of(opcode, {"div", "copysign"}) ? 2 : 1;
  return by_element(emitter, form, count, [&](const Terms& in) {
    if (count == 3) return mode.scaled(Op::float_fma, in[0], in[1], in[2]);
    if (opcode == "div") return mode.scaled(Op::float_divide, in[0], in[1]);
    if (opcode == "rcp") return mode.scaled(Op::float_divide, mode.number(in[0], 1), in[0]);
    if (opcode == "sqrt") return mode.rounded(Op::float_sqrt, mode.in(in[0]));
    if (opcode == "copysign") return with_sign_of(in[1], in[0]);
    return opcode == "neg" ? mode.negate(mode.in(in[0])) : mode.absolute(mode.in(in[0]));
  });
}

}  // namespace

bool lower_float(Emitter& emitter, Form& form) {
  if (!form.has_types() || !form.type().is_float() ||
      !one_of(form.opcode(),
              {"add", "sub", "mul", "fma", "mad", "div", "rcp", "sqrt", "neg", "abs", "min", "max", "copysign"}))
    return false;
  // A second type marks arithmetic in mixed precision.
  require(std::ranges::count_if(form.instruction().modifiers, ptx::type_bits) == 1);
  emitter.write(form[0], result_of(emitter, form));
  return true;
}

namespace {

// The approximate instructions. Each is exact for the special operands that the manual lists, and otherwise an
// `approximate` term, which no verdict may look inside.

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
                  if (emitter.is_as_meant()) return mode.out(approximate(function, mode.format, x, in.back()));
                  if (function == term::quotient)
                    return mode.out(quotient(mode, variant, how == "full", x, mode.in(in[1])));
                  auto [is_exact, exact] = exact_cases(function, mode, x);
                  // The fast 64-bit forms see only the high word, in which a NaN may pass for an infinity.
                  if (mode.format == Format::f64) is_exact = is_exact & ~mode.is_nan(x);
                  return mode.out(select(is_exact, exact, approximate(function + variant, mode.format, x)));
                }));
  return true;
}

}  // namespace ptxlab::semantics
