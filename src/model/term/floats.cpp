// MPFR computes each result cut to 64 bits and says whether it cut anything. That is enough to round correctly, once,
// to any narrower format. The processor's own rounding modes are never changed: compilers move arithmetic across that.
#include <mpfr.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/bytes.hpp"
#include "model/term/evaluate.hpp"

namespace ptxlab::term {
namespace {

class Number {
 public:
  explicit Number(double value = 0) {
    mpfr_custom_init_set(&number_, MPFR_ZERO_KIND, 0, 64, &digits_);
    mpfr_set_d(&number_, value, MPFR_RNDN);
  }
  Number(const Number&) = delete;
  Number& operator=(const Number&) = delete;
  ~Number() = default;

  mpfr_ptr get() { return &number_; }
  uint64_t rounded(Format format, bool is_cut, Rounding rounding) {
    if (!mpfr_regular_p(get())) return from_double(format, mpfr_get_d(get(), MPFR_RNDN));
    return round_to(format, mpfr_signbit(get()), digits_, mpfr_get_exp(get()) - 64, is_cut, rounding);
  }

 private:
  mp_limb_t digits_ = 0;
  __mpfr_struct number_{};
};

uint64_t arithmetic(const Primitive& primitive, double a, double b, double c) {
  Number x(a);
  Number y(b);
  Number z(c);
  Number result;
  auto compute = [&](mpfr_rnd_t mode) {
    switch (primitive.op) {
      case Op::float_add: return mpfr_add(result.get(), x.get(), y.get(), mode);
      case Op::float_multiply: return mpfr_mul(result.get(), x.get(), y.get(), mode);
      case Op::float_fma: return mpfr_fma(result.get(), x.get(), y.get(), z.get(), mode);
      case Op::float_divide: return mpfr_div(result.get(), x.get(), y.get(), mode);
      default: return mpfr_sqrt(result.get(), x.get(), mode);
    }
  };
  bool is_cut = compute(MPFR_RNDZ) != 0;
  // Only the sign of an exact zero depends on the mode.
  if (primitive.rounding == Rounding::down && mpfr_zero_p(result.get())) compute(MPFR_RNDD);
  return result.rounded(primitive.format, is_cut, primitive.rounding);
}

double whole(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::nearest: return std::nearbyint(value);
    case Rounding::zero: return std::trunc(value);
    case Rounding::down: return std::floor(value);
    case Rounding::up: break;
  }
  return std::ceil(value);
}

uint64_t to_integer(const Primitive& primitive, double value) {
  if (std::isnan(value)) return 0;
  value = whole(value, primitive.rounding);
  bool is_signed = primitive.op == Op::float_to_signed;
  int digits = primitive.bits - (is_signed ? 1 : 0);
  double limit = std::ldexp(1, digits);
  if (value >= limit) return low_bits(digits);
  if (value >= 0) return static_cast<uint64_t>(value);
  return is_signed ? static_cast<uint64_t>(static_cast<int64_t>(std::max(value, -limit))) & low_bits(primitive.bits)
                   : 0;
}

uint64_t from_integer(const Primitive& primitive, uint64_t bits) {
  int64_t value = sign_extend(bits, primitive.operand_bits);
  bool is_negative = primitive.op == Op::float_from_signed && value < 0;
  uint64_t magnitude = is_negative ? 0 - static_cast<uint64_t>(value) : bits;
  return bits == 0 ? 0 : round_to(primitive.format, is_negative, magnitude, 0, false, primitive.rounding);
}

double guess(uint64_t function, double a, double b) {
  switch (function) {
    case exp2: return std::exp2(a);
    case log2: return std::log2(a);
    case sine: return std::sin(a);
    case cosine: return std::cos(a);
    case tanh: return std::tanh(a);
    case reciprocal: return 1 / a;
    case square_root: return std::sqrt(a);
    case reciprocal_root: return 1 / std::sqrt(a);
    default: return a / b;
  }
}

uint64_t extreme(const Primitive& primitive, uint64_t a, uint64_t b) {
  Format format = primitive.format;
  if (is_nan(format, a)) return is_nan(format, b) ? usual_nan(format) : b;
  if (is_nan(format, b)) return a;
  double x = to_double(format, a);
  double y = to_double(format, b);
  bool is_less = x < y || (x == y && std::signbit(x));
  return is_less == (primitive.op == Op::float_minimum) ? a : b;
}

}  // namespace

uint64_t evaluate_float(const Primitive& primitive, uint64_t a, uint64_t b, uint64_t c) {
  Format format = primitive.format;
  uint64_t function = primitive.value % approximation_variant;
  if (primitive.op == Op::approximate && function >= unspecified) return a;
  if (primitive.op == Op::float_from_signed || primitive.op == Op::float_from_unsigned)
    return from_integer(primitive, a);
  double x = to_double(format, a);
  double y = to_double(format, b);
  if (primitive.op != Op::approximate && primitive.value == drops_tiny_results) {
    Primitive plain = primitive;
    plain.value = 0;
    Format own = primitive.result_format();
    uint64_t doubled =
        evaluate_float(plain, from_double(format, 2 * x), b, from_double(format, 2 * to_double(format, c)));
    return evaluate_float(plain, a, b, c) &
           ((doubled & ~sign_bit(own)) < 2 * smallest_normal(own) ? sign_bit(own) : UINT64_MAX);
  }
  switch (primitive.op) {
    case Op::approximate: return from_double(format, guess(function, x, y));
    case Op::float_negate: return from_double(format, -x);
    case Op::float_absolute: return from_double(format, std::fabs(x));
    case Op::float_minimum:
    case Op::float_maximum: return extreme(primitive, a, b);
    case Op::float_flush: return (a & infinity(format)) == 0 ? a & sign_bit(format) : from_double(format, x);
    case Op::float_round: return from_double(format, whole(x, primitive.rounding));
    case Op::float_convert: return from_double(primitive.target, x, primitive.rounding);
    case Op::float_to_signed:
    case Op::float_to_unsigned: return to_integer(primitive, x);
    case Op::float_less: return x < y ? 1 : 0;
    case Op::float_equal: return x == y ? 1 : 0;
    case Op::float_same: return a == b || (std::isnan(x) && std::isnan(y)) ? 1 : 0;
    default: return arithmetic(primitive, x, y, to_double(format, c));
  }
}

}  // namespace ptxlab::term
