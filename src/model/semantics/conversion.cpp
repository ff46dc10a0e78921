// `cvt`.
#include "base/bytes.hpp"
#include "model/semantics/emitter.hpp"

namespace ptxlab::semantics {
namespace {

using term::Op;

Term between_integers(Form& form, Term a, const Type& to, const Type& from) {
  if (form.take("sat")) {
    int digits = to.bits - (to.is_signed ? 1 : 0);
    if (from.is_signed && (!to.is_signed || to.bits < from.bits))
      a = maximum(a, a.like(to.is_signed ? ~low_bits(digits) : 0), true);
    if (digits < from.bits - (from.is_signed ? 1 : 0)) a = minimum(a, a.like(low_bits(digits)), from.is_signed);
  }
  return resize(a, to.bits, from.is_signed);
}

Term to_integer(Form& form, Term a, const Type& to, const Type& from) {
  auto rounding = form.take_rounding("i");
  require(rounding.has_value());
  FloatMode mode{{from.format, *rounding}, form.take("ftz") && from.format == Format::f32};
  form.take("sat");
  Term result = mode.to_integer(mode.in(a), to.bits, to.is_signed);
  bool nan_is_lowest = from.format == Format::f64 || to.bits == 64;
  return nan_is_lowest ? select(mode.is_nan(a), result.like(uint64_t{1} << (to.bits - 1)), result) : result;
}

Term kept_finite(const FloatMode& mode, Term value, uint64_t largest) {
  Term is_infinite = mode.equal(mode.absolute(value), value.like(infinity(mode.format)));
  return select(is_infinite, (value & sign_bit(mode.format)) | value.like(largest), value);
}

// A float with its lowest 13 bits rounded away.
Term to_tf32(Form& form, Term a) {
  constexpr uint64_t step = 0x2000;
  bool ties_away = form.take("rna");
  FloatMode mode = FloatMode::take_from(form, Format::f32);
  Term half = ties_away                         ? a.like(step / 2)
              : mode.rounding == Rounding::zero ? a.like(0)
                                                : ((a >> 13) & 1) + (step / 2 - 1);
  Term rounded = mode.out((a + half) & ~(step - 1));
  if (form.take("satfinite")) rounded = kept_finite(mode, rounded, infinity(Format::f32) - step);
  // A NaN may come out as one, or cut down to an infinity.
  return select(mode.is_nan(a), approximate(term::unspecified, Format::f32, a & ~(step - 1), a), rounded);
}

Term to_float(Emitter& emitter, Form& form, const Type& to, const Type& from) {
  auto to_whole = form.take_rounding("i");
  FloatMode result = FloatMode::take_from(form, to.format);
  FloatMode source{{from.format, to_whole.value_or(result.rounding)}, result.flushes && from.format == Format::f32};
  // Despite the manual, the GPU converts a subnormal to a half as it is.
  source.flushes = source.flushes && to.format != Format::f16;
  result.flushes = result.flushes && to.format == Format::f32;
  bool stays_finite = form.take("satfinite");
  require(form.operand_count() == static_cast<size_t>(to.count) + 1 && from.count == 1);
  Term packed;
  for (int element = 1; element <= to.count; ++element) {
    Term a = source.in(emitter.read(form[element], from.bits));
    if (to_whole) a = source.rounded(Op::float_round, a);
    // A NaN need not come through even a conversion to its own type unchanged.
    if (!to_whole && to.format == from.format) a = source.negate(source.negate(a));
    if (result.flushes && from.format == Format::f64)
      a = a->graph->make({.op = Op::float_convert,
                          .format = from.format,
                          .target = to.format,
                          .rounding = result.rounding,
                          .value = term::drops_tiny_results},
                         {a});
    else
      a = from.is_float() ? source.convert(a, to.format)
                          : result.rounded(from.is_signed ? Op::float_from_signed : Op::float_from_unsigned, a);
    a = result.out(stays_finite ? kept_finite(result, a, infinity(to.format) - 1) : a);
    packed = packed ? concatenate(packed, a) : a;
  }
  return packed;
}

}  // namespace

bool lower_conversion(Emitter& emitter, Form& form) {
  if (form.opcode() != "cvt") return false;
  const Type& to = form.type(0);
  const Type& from = form.type(1);
  Term a = emitter.read(form[1], from.bits);
  Term result = to.name == "tf32" ? to_tf32(form, a)
                : to.is_float()   ? to_float(emitter, form, to, from)
                : from.is_float() ? to_integer(form, a, to, from)
                                  : between_integers(form, a, to, from);
  if (to.name == "tf32" && emitter.is_as_meant())
    result = approximate(unspecified_as(Unspecified::narrowing), Format::f32, (a + 0x1000) & ~low_bits(13), a);
  emitter.write(form[0], result, to.is_signed);
  return true;
}

}  // namespace ptxlab::semantics
