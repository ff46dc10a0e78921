// Float arithmetic whose result the manual states exactly.
#include <atomic>

#include "semantics/reals.hpp"
#include "support/format.hpp"

namespace ptxlab::semantics {
namespace {

using term::Op;

// What ptxas chose for one instruction says nothing of any other, in this kernel or the next.
Term compilers_choice(Term likely, Term other) {
  static std::atomic<uint64_t> count = 0;
  return approximate(unspecified_as(Unspecified::contraction, ++count), term::Format::none, likely, other);
}

Slot factor_slot(Emitter& emitter, const ptx::Instruction& multiplication, size_t factor, int bits) {
  return emitter.hidden(sformat("factor {} of {}", factor, &multiplication - emitter.function().body.data()), bits);
}

Term addition(Emitter& emitter, const Form& form, const FloatMode& mode) {
  auto fusion = emitter.contractions().fusion_of(form.instruction());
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
    return fusion.is_certain ? likely : select(all_agree, plain, compilers_choice(likely, plain));
  });
}

Term multiplication(Emitter& emitter, const Form& form, const FloatMode& mode) {
  if (emitter.contractions().is_fused(form.instruction()))
    for (size_t factor : {1, 2})
      emitter.write(factor_slot(emitter, form.instruction(), factor, form.type().bits),
                    emitter.read(form[factor], form.type().bits));
  Term result =
      by_element(emitter, form, 2, [&](const Terms& in) { return mode.scaled(Op::float_multiply, in[0], in[1]); });
  return emitter.contractions().is_rescaled(form.instruction()) ? compilers_choice(result, result) : result;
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

}  // namespace ptxlab::semantics
