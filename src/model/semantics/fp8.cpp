// `cvt` to and from pairs of 8-bit floats.
#include <cmath>

#include "base/bytes.hpp"
#include "model/semantics/emitter.hpp"

namespace ptxlab::semantics {
namespace {

struct Fp8Format {
  int fraction_bits;
  int bias;
  double largest;
};

constexpr Fp8Format e4m3{3, 7, 448};
constexpr Fp8Format e5m2{2, 15, 57344};
constexpr uint64_t fp8_nan = 0x7f;

// Of a float. It rounds to nearest, and gives the largest finite value for all beyond it.
Term to_fp8(Term a, const Fp8Format& format, bool is_rectified) {
  FloatMode single{{Format::f32}};
  Term size = minimum(a & low_bits(31), single.number(a, format.largest));
  int dropped = 23 - format.fraction_bits;
  Term rounded = (size + ((size >> dropped) & 1) + low_bits(dropped - 1)) >> dropped;
  Term normal = rounded - a.like((127 - format.bias) << format.fraction_bits);
  // The last bit of a sum with this is worth the least subnormal, so the addition does the rounding.
  Term subnormal = single.add(size, single.number(a, std::ldexp(1, dropped + 1 - format.bias)));
  Term magnitude =
      extract(select(less(size, single.number(a, std::ldexp(1, 1 - format.bias))), subnormal, normal), 0, 7);
  Term byte = concatenate(top_bit(a), magnitude);
  return select(single.is_nan(a), byte.like(fp8_nan), is_rectified ? select(top_bit(a), byte.like(0), byte) : byte);
}

// The same from comparisons and casts to integers, which shadows and proofs over the reals can follow.
Term to_fp8_as_meant(Term a, const Fp8Format& format, bool is_rectified) {
  FloatMode single{{Format::f32}};
  Term size = single.exact(term::Op::float_minimum, single.absolute(a), single.number(a, format.largest));
  Term code;
  for (int exponent = 1 - format.bias; exponent <= std::ilogb(format.largest); ++exponent) {
    Term steps = single.multiply(size, single.number(a, std::ldexp(1, format.fraction_bits - exponent)));
    Term own = single.to_integer(steps, 32, false) + ((exponent + format.bias - 1) << format.fraction_bits);
    code = code ? select(single.less(size, single.number(a, std::ldexp(1, exponent))), code, own) : own;
  }
  Term negative = is_rectified ? code.like(0) : code + 0x80;
  code = select(single.less(a, single.number(a, 0)), negative, code);
  return extract(select(single.is_nan(a), code.like(fp8_nan), code), 0, 8);
}

// As a quotient of two integers, since a proof over the reals cannot follow a float that is made from bits. A divisor
// of 0 gives the infinities and the NaNs.
Term quotient_of_fp8(Term byte, const Fp8Format& format, bool is_rectified) {
  Term size = resize(byte, 64) & 0x7f;
  Term is_special = ~less(size, &format == &e4m3 ? 0x7f : 0x7c);
  Term is_nan = &format == &e4m3 ? is_special : ~less(size, 0x7d);
  Term exponent = size >> format.fraction_bits;
  Term digits = (size & low_bits(format.fraction_bits)) + (uint64_t{1} << format.fraction_bits);
  Term steps = select(equal(exponent, 0), size, digits << (exponent - size.like(1)));
  Term zero = size.like(0);
  Term is_dropped = is_rectified ? top_bit(byte) & ~is_nan : is_nan.like(0);
  Term above = select(is_nan | is_dropped, zero, select(top_bit(byte), -steps, steps));
  Term below =
      select(is_special & ~is_dropped, zero, size.like(uint64_t{1} << (format.bias + format.fraction_bits - 1)));
  term::FloatOps single{Format::f32};
  return single.convert(single.rounded(term::Op::float_divide, single.rounded(term::Op::float_from_signed, above),
                                       single.rounded(term::Op::float_from_signed, below)),
                        Format::f16);
}

// To a half, which holds every such value.
Term from_fp8(const Emitter& emitter, Term byte, const Fp8Format& format, bool is_rectified) {
  if (emitter.is_as_meant()) return quotient_of_fp8(byte, format, is_rectified);
  FloatMode half{{Format::f16}};
  Term value = concatenate(top_bit(byte), resize(extract(byte, 0, 7), 15) << (10 - format.fraction_bits));
  Term is_nan = &format == &e4m3 ? equal(byte & fp8_nan, fp8_nan) : half.is_nan(value);
  if (&format == &e4m3) value = half.multiply(value, half.number(value, std::ldexp(1, 15 - format.bias)));
  return select(is_nan, value.like(low_bits(15)), is_rectified ? select(top_bit(byte), value.like(0), value) : value);
}

}  // namespace

Term half_of_fp8(const Emitter& emitter, Term byte, const Type& type) {
  return from_fp8(emitter, byte, type.name == "e4m3" ? e4m3 : e5m2, false);
}

bool lower_fp8(Emitter& emitter, Form& form) {
  std::string_view name = form.opcode() == "cvt" ? form.take_any({"e4m3x2", "e5m2x2"}) : "";
  if (name.empty()) return false;
  const Fp8Format& format = name == "e4m3x2" ? e4m3 : e5m2;
  const Strings& words = form.instruction().modifiers;
  const Type& other = form.type();
  bool is_rectified = form.take("relu");
  require(form.take("rn") && one_of(other.name, {"f32", "f16x2"}));
  if (std::ranges::find(words, other.name) < std::ranges::find(words, name)) {
    Term pair = emitter.read(form[1], 16);
    auto element = [&](int first) { return from_fp8(emitter, extract(pair, first, 8), format, is_rectified); };
    emitter.write(form[0], concatenate(element(8), element(0)));
    return true;
  }
  require(form.take("satfinite"));
  auto element = [&](int index) {
    Term a = other.count == 1 ? emitter.read(form[2 - index], 32) : extract(emitter.read(form[1], 32), 16 * index, 16);
    a = term::FloatOps{other.format}.convert(a, Format::f32);
    return emitter.is_as_meant() ? to_fp8_as_meant(a, format, is_rectified) : to_fp8(a, format, is_rectified);
  };
  emitter.write(form[0], concatenate(element(1), element(0)));
  return true;
}

}  // namespace ptxlab::semantics
