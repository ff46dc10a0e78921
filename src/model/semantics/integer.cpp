// Integer arithmetic.
#include "base/bytes.hpp"
#include "model/semantics/emitter.hpp"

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
  return select(equal(b, 0), approximate(function, Format::none, a.like(UINT64_MAX), a), make(op, a, b));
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

Term integer_result(Emitter& emitter, Form& form) {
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
  emitter.write(form[0], integer_result(emitter, form));
  return true;
}

namespace {

// Moves, logic, shifts and bit fields.

using term::Op;

// A count of any size, as one of this width that shifts as far.
Term count_for(Term count, int bits) { return resize(bits < 32 ? minimum(count, count.like(bits)) : count, bits); }

Term ones(Term count, int bits) { return ~(count->graph->constant(bits, UINT64_MAX) << count_for(count, bits)); }

Term shifted_right(Term a, Term count, bool is_signed) {
  return make(is_signed ? Op::shift_right_signed : Op::shift_right, a, count_for(count, a.bits()));
}

// The low `length` bits, extended.
Term low_field(Term a, Term length, bool is_signed) {
  Term field = a & ones(length, a.bits());
  if (!is_signed) return field;
  Term sign = extract(shifted_right(a, length + UINT64_MAX, true), 0, 1) & ~equal(length, 0);
  return select(sign, field | ~ones(length, a.bits()), field);
}

Term clamped_or_wrapped(Form& form, Term count) {
  return form.take_any({"clamp", "wrap"}) == "clamp" ? minimum(count, count.like(32)) : count & 31;
}

Term funnel_shift(Form& form, Term low, Term high, Term count) {
  Term places = resize(clamped_or_wrapped(form, count), 64);
  Term both = concatenate(high, low);
  return form.take_any({"l", "r"}) == "l" ? extract(both << places, 32, 32) : extract(both >> places, 0, 32);
}

Term permutation(Form& form, Term a, Term b, Term control) {
  // Each mode is four generic selectors, of which the lowest two bits pick one.
  static const std::map<std::string_view, uint64_t> modes = {{"f4e", 0x6543543243213210}, {"b4e", 0x0123701267015670},
                                                             {"rc8", 0x3333222211110000}, {"ecl", 0x3333322232113210},
                                                             {"ecr", 0x3210221011100000}, {"rc16", 0x3232101032321010}};
  Term source = concatenate(b, a);
  if (std::string_view mode = form.take_any({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"}); !mode.empty())
    control = source.like(required(modes, mode)) >> (resize(control & 3, 64) << 4);
  Term result;
  for (int index = 0; index < 4; ++index) {
    Term byte = extract(source >> (resize(extract(control, 4 * index, 3), 64) << 3), 0, 8);
    byte = select(extract(control, 4 * index + 3, 1), resize(top_bit(byte), 8, true), byte);
    result = result ? concatenate(byte, result) : byte;
  }
  return result;
}

Term table_logic(Term a, Term b, Term c, Term table) {
  require(table.is_constant());
  Term result = a.like(0);
  for (int row = 0; row < 8; ++row)
    if ((table->value >> row & 1) != 0)
      result = result | (((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c));
  return result;
}

Term highest_bit(Form& form, Term a) {
  if (form.type().is_signed) a = select(top_bit(a), ~a, a);
  Term zeros = resize(make(Op::leading_zeros, a), 32);
  return select(equal(a, 0), zeros.like(UINT64_MAX), form.take("shiftamt") ? zeros : zeros.like(a.bits() - 1) - zeros);
}

// The manual takes a field's position and length modulo 256, but the 64-bit forms do not.
Term within_limits(Term result, Term position, Term length) {
  if (result.bits() == 32) return result;
  return select(less(position | length, 256), result,
                approximate(unspecified_as(Unspecified::field), Format::none, result, concatenate(position, length)));
}

Term bits_result(Emitter& emitter, Form& form) {
  const std::string& opcode = form.opcode();
  int bits = form.type().bits;
  bool is_signed = form.type().is_signed;
  auto in = [&](size_t operand) { return emitter.read(form[operand], bits); };
  auto word = [&](size_t operand) { return emitter.read(form[operand], 32); };
  if (opcode == "mov") return in(1);
  if (opcode == "and") return in(1) & in(2);
  if (opcode == "or") return in(1) | in(2);
  if (opcode == "xor") return in(1) ^ in(2);
  if (opcode == "not") return ~in(1);
  if (opcode == "cnot") return resize(equal(in(1), 0), bits);
  if (opcode == "lop3") return table_logic(in(1), in(2), in(3), word(4));
  if (opcode == "shl") return in(1) << count_for(word(2), bits);
  if (opcode == "shr") return shifted_right(in(1), word(2), is_signed);
  if (opcode == "shf") return funnel_shift(form, in(1), in(2), word(3));
  if (opcode == "prmt") return permutation(form, in(1), in(2), word(3));
  if (opcode == "popc") return resize(make(Op::count_ones, in(1)), 32);
  if (opcode == "clz") return resize(make(Op::leading_zeros, in(1)), 32);
  if (opcode == "brev") return make(Op::reverse_bits, in(1));
  if (opcode == "bfind") return highest_bit(form, in(1));
  if (opcode == "bfe")
    return within_limits(low_field(shifted_right(in(1), word(2) & 0xff, is_signed), word(3) & 0xff, is_signed), word(2),
                         word(3));
  if (opcode == "szext") return low_field(in(1), clamped_or_wrapped(form, word(2)), is_signed);
  if (opcode == "bmsk") {
    bool clamps = form.take_any({"clamp", "wrap"}) == "clamp";
    return clamps ? ones(word(2), 32) << word(1) : ones(word(2) & 31, 32) << (word(1) & 31);
  }
  Term position = count_for(word(3) & 0xff, bits);
  Term mask = ones(word(4) & 0xff, bits) << position;
  return within_limits((in(2) & ~mask) | ((in(1) << position) & mask), word(3), word(4));
}

}  // namespace

bool lower_bits(Emitter& emitter, Form& form) {
  if (!one_of(form.opcode(), {"mov", "and", "or", "xor", "not", "cnot", "lop3", "shl", "shr", "shf", "prmt", "popc",
                              "clz", "brev", "bfind", "bfe", "bfi", "szext", "bmsk"}))
    return false;
  if (form.opcode() == "mov" && !form.take_any({"v2", "v4"}).empty()) {
    require(!form[0].parts.empty() && form[0].parts.size() == form[1].parts.size());
    for (size_t index = 0; index < form[0].parts.size(); ++index)
      emitter.write(form[0].parts[index], emitter.read(form[1].parts[index], form.type().bits));
    return true;
  }
  emitter.write(form[0], bits_result(emitter, form));
  return true;
}

}  // namespace ptxlab::semantics
