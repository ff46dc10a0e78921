// Integer arithmetic.
#include "semantics/emitter.hpp"
#include "semantics/reals.hpp"
#include "support/bytes.hpp"

namespace ptxlab::semantics {
namespace {

using term::Op;

Term saturated(Term wide, int bits) {
  return extract(maximum(minimum(wide, wide.like(low_bits(bits - 1)), true), wide.like(~low_bits(bits - 1)), true), 0,
                 bits);
}

// The carry flag is a borrow after a subtraction.
Term with_carry(Emitter& emitter, Form& form, Term a, Term b, bool subtracts) {
  bool takes_carry = form.opcode().ends_with('c');
  bool gives_carry = form.take("cc");
  Term partial = subtracts ? a - b : a + b;
  if (!takes_carry && !gives_carry) return partial;
  Slot flag = emitter.hidden("carry", 1);
  // The hardware subtracts by adding the complement, and keeps the carry of that.
  Term carry = takes_carry ? emitter.value_in(flag) : emitter.number(1, subtracts ? 1 : 0);
  partial = a + (subtracts ? ~b : b);
  Term total = partial + resize(carry, a.bits());
  if (gives_carry) emitter.write(flag, less(partial, a) | less(total, partial));
  return total;
}

Term sum(Emitter& emitter, Form& form, Term a, Term b, bool subtracts) {
  if (!form.take("sat")) return with_carry(emitter, form, a, b, subtracts);
  require(a.bits() == 32 && form.type().is_signed);
  Term left = resize(a, 64, true);
  Term right = resize(b, 64, true);
  return saturated(subtracts ? left - right : left + right, 32);
}

Term product(Form& form, Term a, Term b) {
  bool is_signed = form.type().is_signed;
  std::string_view part = form.take_any({"lo", "hi", "wide"});
  require(!part.empty());
  if (form.opcode().ends_with("24"))
    return extract(resize(extract(a, 0, 24), 64, is_signed) * resize(extract(b, 0, 24), 64, is_signed),
                   part == "hi" ? 16 : 0, 32);
  if (part == "wide") return resize(a, 2 * a.bits(), is_signed) * resize(b, 2 * a.bits(), is_signed);
  return part == "lo" ? a * b : make(is_signed ? Op::multiply_high_signed : Op::multiply_high, a, b);
}

Term division(const Form& form, Term a, Term b) {
  bool is_signed = form.type().is_signed;
  bool is_quotient = form.opcode() == "div";
  Op op =
      is_quotient ? (is_signed ? Op::divide_signed : Op::divide) : (is_signed ? Op::remainder_signed : Op::remainder);
  uint64_t function = unspecified_as(is_quotient ? Unspecified::quotient : Unspecified::remainder, is_signed ? 1 : 0);
  return select(equal(b, 0), approximate(function, term::Format::none, a.like(UINT64_MAX), a), make(op, a, b));
}

Term dot_product(Emitter& emitter, Form& form) {
  int count = form.opcode() == "dp4a" ? 4 : 2;
  int first_byte = form.take_any({"lo", "hi"}) == "hi" ? 2 : 0;
  Term a = emitter.read(form[1], 32);
  Term b = emitter.read(form[2], 32);
  Term total = emitter.read(form[3], 32);
  for (int i = 0; i < count; ++i)
    total = total + resize(extract(a, i * 32 / count, 32 / count), 32, form.type(0).is_signed) *
                        resize(extract(b, 8 * (first_byte + i), 8), 32, form.type(1).is_signed);
  return total;
}

Term extreme(Emitter& emitter, Form& form) {
  const Type& type = form.type();
  bool is_rectified = form.take("relu");
  return by_element(emitter, form, 2, [&](const Terms& in) {
    Term chosen =
        form.opcode() == "min" ? minimum(in[0], in[1], type.is_signed) : maximum(in[0], in[1], type.is_signed);
    return is_rectified ? maximum(chosen, chosen.like(0), true) : chosen;
  });
}

Term result_of(Emitter& emitter, Form& form) {
  const std::string& opcode = form.opcode();
  const Type& type = form.type();
  auto in = [&](size_t operand) { return emitter.read(form[operand], type.bits); };
  if (one_of(opcode, {"min", "max"})) return extreme(emitter, form);
  if (opcode == "add" && type.count == 2)
    return by_element(emitter, form, 2, [](const Terms& x) { return x[0] + x[1]; });
  require(type.count == 1);
  if (one_of(opcode, {"add", "addc", "sub", "subc"}))
    return sum(emitter, form, in(1), in(2), opcode.starts_with("sub"));
  if (one_of(opcode, {"mul", "mul24"})) return product(form, in(1), in(2));
  if (one_of(opcode, {"mad", "madc", "mad24"})) {
    Term multiplied = product(form, in(1), in(2));
    return sum(emitter, form, multiplied, emitter.read(form[3], multiplied.bits()), false);
  }
  if (one_of(opcode, {"div", "rem"})) return division(form, in(1), in(2));
  if (opcode == "neg") return -in(1);
  if (opcode == "abs") return select(less(in(1), in(1).like(0), true), -in(1), in(1));
  if (opcode == "sad") return in(3) + select(less(in(1), in(2), type.is_signed), in(2) - in(1), in(1) - in(2));
  return dot_product(emitter, form);
}

}  // namespace

bool lower_integer(Emitter& emitter, Form& form) {
  if (!one_of(form.opcode(), {"add", "addc", "sub", "subc", "mul", "mul24", "mad", "madc", "mad24", "div", "rem", "neg",
                              "abs", "min", "max", "sad", "dp4a", "dp2a"}))
    return false;
  emitter.write(form[0], result_of(emitter, form));
  return true;
}

}  // namespace ptxlab::semantics
