// Each rule is written for one value. The loop over a warp is stamped out around it, once for any processor and once
// each for those with AVX2 and AVX-512, where the compiler turns it into vector code.
#include "model/term/evaluate.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/bytes.hpp"

namespace ptxlab::term {
namespace {

// What a rule needs of its primitive, worked out before the loop.
struct Shape {
  const Primitive* primitive;
  uint64_t mask;
  uint64_t bits;
  uint64_t operand_bits;
  uint64_t operand_sign;
  uint64_t value;

  explicit Shape(const Primitive& from)
      : primitive(&from),
        mask(low_bits(from.bits)),
        bits(from.bits),
        operand_bits(from.operand_bits),
        operand_sign(uint64_t{1} << ((from.operand_bits - 1) & 63)),
        value(from.value) {}

  int64_t with_sign(uint64_t operand) const { return static_cast<int64_t>((operand ^ operand_sign) - operand_sign); }
  uint64_t magnitude(uint64_t operand) const { return (operand & operand_sign) != 0 ? (0 - operand) & mask : operand; }
  uint64_t negated_if(uint64_t signs, uint64_t operand) const {
    return (signs & operand_sign) != 0 ? 0 - operand : operand;
  }
};

template <class Rule>
[[gnu::always_inline]] inline uint64_t apply(const Shape& shape, uint64_t a, uint64_t b, uint64_t c) {
  if constexpr (std::is_invocable_v<Rule, Shape, uint64_t>)
    return static_cast<uint64_t>(Rule()(shape, a)) & shape.mask;
  else if constexpr (std::is_invocable_v<Rule, Shape, uint64_t, uint64_t>)
    return static_cast<uint64_t>(Rule()(shape, a, b)) & shape.mask;
  else
    return static_cast<uint64_t>(Rule()(shape, a, b, c)) & shape.mask;
}

template <class Rule>
[[gnu::always_inline]] inline void each_lane(const Primitive& primitive, uint64_t* result, const uint64_t* a,
                                             const uint64_t* b, const uint64_t* c) {
  const Shape shape(primitive);
#pragma omp simd
  for (int lane = 0; lane < lane_count; ++lane) result[lane] = apply<Rule>(shape, a[lane], b[lane], c[lane]);
}

template <class Rule>
void portable(const Primitive& primitive, Lanes& result, const Lanes& a, const Lanes& b, const Lanes& c) {
  each_lane<Rule>(primitive, result.data(), a.data(), b.data(), c.data());
}

#ifdef __x86_64__
template <class Rule>
[[gnu::target("avx2,fma,bmi2,popcnt")]] void vectorised(const Primitive& primitive, Lanes& result, const Lanes& a,
                                                        const Lanes& b, const Lanes& c) {
  each_lane<Rule>(primitive, result.data(), a.data(), b.data(), c.data());
}

template <class Rule>
[[gnu::target("avx512f,avx512dq,avx512vl,avx512bw,fma,bmi2,popcnt")]] void widely_vectorised(
    const Primitive& primitive, Lanes& result, const Lanes& a, const Lanes& b, const Lanes& c) {
  each_lane<Rule>(primitive, result.data(), a.data(), b.data(), c.data());
}
#endif

template <class Rule>
Evaluator from(Rule /*rule*/) {
  ScalarFunction scalar = [](const Primitive& primitive, uint64_t a, uint64_t b, uint64_t c) {
    return apply<Rule>(Shape(primitive), a, b, c);
  };
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
    return {widely_vectorised<Rule>, scalar};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2"))
    return {vectorised<Rule>, scalar};
#endif
  return {portable<Rule>, scalar};
}

using S = const Shape&;
using V = uint64_t;

template <class FloatOps>
struct Native {
  using Bits = std::conditional_t<sizeof(FloatOps) == 4, uint32_t, uint64_t>;
  static constexpr Format format = sizeof(FloatOps) == 4 ? Format::f32 : Format::f64;

  static FloatOps in(V bits) { return std::bit_cast<FloatOps>(static_cast<Bits>(bits)); }
  static V out(FloatOps value) {
    constexpr auto nan = static_cast<Bits>(usual_nan(format));
    return std::isnan(value) ? nan : std::bit_cast<Bits>(value);
  }
  static V pick(V a, V b, bool takes_first, V if_equal) {
    return out(in(in(a) == in(b) ? if_equal : takes_first || std::isnan(in(b)) ? a : b));
  }

  static V unless_tiny(FloatOps value, FloatOps doubled) {
    return out(std::fabs(doubled) < 2 * std::numeric_limits<FloatOps>::min() ? std::copysign(FloatOps{0}, value)
                                                                             : value);
  }

  // The processor's own arithmetic, for the common cases.
  static Evaluator find(const Primitive& primitive) {
    constexpr V exponent = infinity(format);
    constexpr V sign = sign_bit(format);
    if (primitive.value == drops_tiny_results && primitive.rounding == Rounding::nearest) {
      if (primitive.op == Op::float_multiply)
        return from([](S, V a, V b) { return unless_tiny(in(a)*in(b), 2 * in(a)*in(b)); });
      if (primitive.op == Op::float_fma)
        return from([](S, V a, V b, V c) {
          return unless_tiny(std::fma(in(a), in(b), in(c)), std::fma(2 * in(a), in(b), 2 * in(c)));
        });
    }
    if (primitive.op == Op::float_round && primitive.rounding == Rounding::zero && primitive.value == 0)
      return from([](S, V a) { return out(std::trunc(in(a))); });
    switch (primitive.rounding == Rounding::nearest && primitive.value == 0 ? primitive.op : Op::constant) {
      case Op::float_add: return from([](S, V a, V b) { return out(in(a) + in(b)); });
      case Op::float_multiply: return from([](S, V a, V b) { return out(in(a)*in(b)); });
      case Op::float_fma: return from([](S, V a, V b, V c) { return out(std::fma(in(a), in(b), in(c))); });
      case Op::float_divide: return from([](S, V a, V b) { return out(in(a) / in(b)); });
      case Op::float_sqrt: return from([](S, V a) { return out(std::sqrt(in(a))); });
      case Op::float_negate: return from([](S, V a) { return out(-in(a)); });
      case Op::float_absolute: return from([](S, V a) { return out(std::fabs(in(a))); });
      case Op::float_minimum: return from([](S, V a, V b) { return pick(a, b, in(a) < in(b), a | b); });
      case Op::float_maximum: return from([](S, V a, V b) { return pick(a, b, in(a) > in(b), a & b); });
      case Op::float_flush: return from([](S, V a) { return (a & exponent) == 0 ? a & sign : out(in(a)); });
      case Op::float_less: return from([](S, V a, V b) { return in(a) < in(b); });
      case Op::float_equal: return from([](S, V a, V b) { return in(a) == in(b); });
      case Op::float_from_signed: return from([](S s, V a) { return out(static_cast<FloatOps>(s.with_sign(a))); });
      case Op::float_from_unsigned: return from([](S, V a) { return out(static_cast<FloatOps>(a)); });
      default: return {};
    }
  }
};

// Its fraction and exponent become those of a float that is 2^112 times too small.
float float_of_half(V half) {
  auto bits = static_cast<uint32_t>((half & 0x8000) << 16 | (half & 0x7fff) << 13);
  uint32_t all_ones = (half & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
  return std::bit_cast<float>(bits | all_ones) * 0x1p112F;
}

template <class Wide>
Evaluator widening(Format narrow) {
  using To = Native<Wide>;
  switch (narrow) {
    case Format::f16: return from([](S, V a) { return To::out(float_of_half(a)); });
    case Format::bf16: return from([](S, V a) { return To::out(Native<float>::in(a << 16)); });
    case Format::f32: return from([](S, V a) { return To::out(Native<float>::in(a)); });
    default: return {};
  }
}

Evaluator for_floats(const Primitive& primitive) {
  bool converts = primitive.op == Op::float_convert && primitive.value == 0;
  Evaluator native = converts && primitive.target == Format::f64   ? widening<double>(primitive.format)
                     : converts && primitive.target == Format::f32 ? widening<float>(primitive.format)
                     : primitive.format == Format::f32             ? Native<float>::find(primitive)
                     : primitive.format == Format::f64             ? Native<double>::find(primitive)
                                                                   : Evaluator{};
  return native.lanes ? native : from([](S s, V a, V b, V c) { return evaluate_float(*s.primitive, a, b, c); });
}

V quotient_of(V a, V b) { return b == 0 ? ~V{0} : a / b; }
V remainder_of(V a, V b) { return b == 0 ? a : a % b; }

V reversed(V bits) {
  for (auto [step, mask] : {std::pair{1, 0x5555555555555555ULL}, {2, 0x3333333333333333}, {4, 0x0f0f0f0f0f0f0f0f}})
    bits = (bits >> step & mask) | (bits & mask) << step;
  return __builtin_bswap64(bits);
}

Evaluator for_products(const Primitive& primitive) {
  __extension__ using Wide = __int128;
  if (primitive.op == Op::multiply && primitive.bits <= 32)
    return from([](S, V a, V b) { return (a & UINT32_MAX) * (b & UINT32_MAX); });
  if (primitive.op == Op::multiply_high && primitive.bits <= 32)
    return from([](S s, V a, V b) { return (a & UINT32_MAX) * (b & UINT32_MAX) >> s.bits; });
  if (primitive.op == Op::multiply_high_signed && primitive.bits <= 32)
    return from([](S s, V a, V b) { return s.with_sign(a) * s.with_sign(b) >> s.bits; });
  if (primitive.op == Op::multiply) return from([](S, V a, V b) { return a * b; });
  if (primitive.op == Op::multiply_high) return from([](S s, V a, V b) { return __uint128_t{a} * b >> s.bits; });
  return from([](S s, V a, V b) { return Wide{s.with_sign(a)} * s.with_sign(b) >> s.bits; });
}

}  // namespace

Evaluator evaluator_for(const Primitive& primitive) {
  switch (primitive.op) {
    case Op::constant: return from([](S s, V) { return s.value; });
    case Op::add: return from([](S, V a, V b) { return a + b; });
    case Op::subtract: return from([](S, V a, V b) { return a - b; });
    case Op::multiply:
    case Op::multiply_high:
    case Op::multiply_high_signed: return for_products(primitive);
    case Op::divide: return from([](S, V a, V b) { return quotient_of(a, b); });
    case Op::remainder: return from([](S, V a, V b) { return remainder_of(a, b); });
    case Op::divide_signed:
      return from([](S s, V a, V b) { return s.negated_if(a ^ b, quotient_of(s.magnitude(a), s.magnitude(b))); });
    case Op::remainder_signed:
      return from([](S s, V a, V b) { return s.negated_if(a, remainder_of(s.magnitude(a), s.magnitude(b))); });
    case Op::shift_left: return from([](S, V a, V b) { return a << (b & 63) & (b >> 6 == 0 ? ~V{0} : 0); });
    case Op::shift_right: return from([](S, V a, V b) { return a >> (b & 63) & (b >> 6 == 0 ? ~V{0} : 0); });
    case Op::shift_right_signed:
      return from([](S s, V a, V b) {
        V signs = (a & s.operand_sign) != 0 ? s.mask : 0;
        return ((a ^ signs) >> (b & 63) & (b >> 6 == 0 ? ~V{0} : 0)) ^ signs;
      });
    case Op::bit_and: return from([](S, V a, V b) { return a & b; });
    case Op::bit_or: return from([](S, V a, V b) { return a | b; });
    case Op::bit_xor: return from([](S, V a, V b) { return a ^ b; });
    case Op::minimum: return from([](S, V a, V b) { return a < b ? a : b; });
    case Op::maximum: return from([](S, V a, V b) { return a < b ? b : a; });
    case Op::minimum_signed: return from([](S s, V a, V b) { return s.with_sign(a) < s.with_sign(b) ? a : b; });
    case Op::maximum_signed: return from([](S s, V a, V b) { return s.with_sign(a) < s.with_sign(b) ? b : a; });
    case Op::equal: return from([](S, V a, V b) { return a == b; });
    case Op::less: return from([](S, V a, V b) { return a < b; });
    case Op::less_signed: return from([](S s, V a, V b) { return s.with_sign(a) < s.with_sign(b); });
    case Op::select: return from([](S, V a, V b, V c) { return c ^ ((b ^ c) & (0 - a)); });
    case Op::zero_extend: return from([](S, V a) { return a; });
    case Op::sign_extend: return from([](S s, V a) { return s.with_sign(a); });
    case Op::extract: return from([](S s, V a) { return a >> s.value; });
    case Op::concatenate: return from([](S s, V a, V b) { return a << (s.bits - s.operand_bits) | b; });
    case Op::count_ones: return from([](S, V a) { return std::popcount(a); });
    case Op::leading_zeros: return from([](S s, V a) { return s.bits - static_cast<V>(std::bit_width(a)); });
    case Op::reverse_bits: return from([](S s, V a) { return reversed(a) >> (64 - s.bits); });
    default: return for_floats(primitive);
  }
}

}  // namespace ptxlab::term
