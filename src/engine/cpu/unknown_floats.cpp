#include "engine/cpu/unknown_floats.hpp"

#include <cmath>
#include <numbers>

#include "base/bytes.hpp"
#include "engine/cpu/exact.hpp"
#include "model/semantics/emitter.hpp"
#include "model/term/library.hpp"

namespace ptxlab::cpu {
namespace {

using algebra::Real;
using term::Op;

bool is_finite(const Word& word, Format format) {
  return !word.is_known() || std::isfinite(to_double(format, word.bits));
}

std::string_view library_name(const term::Primitive& primitive) {
  const term::LibraryFunction* function = primitive.op == Op::approximate ? term::meaning_of(primitive) : nullptr;
  return function ? function->name : "";
}

bool may_round(Op op) {
  constexpr std::array exact = {Op::float_negate, Op::float_absolute, Op::float_minimum, Op::float_maximum,
                                Op::float_round};
  return term::traits_of(op).gives_float ? std::ranges::count(exact, op) == 0 : op == Op::approximate;
}

bool adds_magic_number(const term::Primitive& primitive, const Words& operands) {
  auto is_magic = [&](const Word& word) { return word.is_known() && is_magic_number(primitive.format, word.bits); };
  return primitive.op == Op::float_fma
             ? is_magic(operands[2])
             : primitive.op == Op::float_add && (is_magic(operands[0]) || is_magic(operands[1]));
}

// The operand that is left of a maximum with the lowest float, or of a minimum with the greatest.
const Word* past_limit(const term::Primitive& primitive, const Words& operands) {
  if (primitive.op != Op::float_maximum && primitive.op != Op::float_minimum) return nullptr;
  uint64_t limit =
      (infinity(primitive.format) - 1) | (primitive.op == Op::float_maximum ? sign_bit(primitive.format) : 0);
  for (size_t index : {0, 1})
    if (operands.at(index).is_known() && operands.at(index).bits == limit) return &operands.at(1 - index);
  return nullptr;
}

// The root of an odd power of two, such as attention's 128 or its inverse, as a multiple of sqrt(2) or of 1/sqrt(2).
Real root_of_two_to(algebra::Reals& reals, int odd_power) {
  Real root = reals.multiply(reals.square_root(reals.number(2)), reals.number(std::ldexp(1, std::abs(odd_power) / 2)));
  return odd_power > 0 ? root : *reals.divide(reals.number(1), root);
}

}  // namespace

algebra::Residue name_of_function(const term::Primitive& primitive) {
  uint64_t kind = 0;
  for (int field :
       {static_cast<int>(primitive.op), int{primitive.bits}, int{primitive.operand_bits},
        static_cast<int>(primitive.format), static_cast<int>(primitive.target), static_cast<int>(primitive.rounding)})
    kind = kind << 8 | static_cast<uint64_t>(field);
  return algebra::Residue{kind} << 64 | primitive.value;
}

// A rounded constant is taken for 1/k, log2(e), ln(2) or sqrt(2), times a power of two, if that rounds to it.
UnknownFloats::Constant UnknownFloats::read_constant(Format format, uint64_t bits) {
  constexpr int most_divisor_bits = 12;
  double value = to_double(format, bits);
  Constant exact{reals_.number(value)};
  if (bits_of(format) == 16 || half_step({format, bits & (sign_bit(format) - 1)}) == 0) return exact;
  bool is_single = static_cast<float>(value) == value;
  double scale = std::copysign(std::ldexp(1, std::ilogb(value)), value);
  auto fits = [&](long double mantissa) {
    return (is_single ? static_cast<float>(mantissa) : static_cast<double>(mantissa)) == value / scale;
  };
  auto reading = [&](const std::string& meaning) {
    return std::pair{is_single ? sformat("{}", std::fabs(static_cast<float>(value))) : sformat("{}", std::fabs(value)),
                     meaning};
  };
  auto times = [](double factor, const char* name) {
    return std::fabs(factor) == 1 ? name : sformat("{} {}", std::fabs(factor), name);
  };
  if (fits(std::numbers::log2e_v<long double>))
    return {reals_.multiply(reals_.number(scale), reals_.log2_of_e()), {}, reading(times(scale, "log2(e)"))};
  if (fits(2 * std::numbers::ln2_v<long double>))
    return {*reals_.divide(reals_.number(2.0L * scale), reals_.log2_of_e()), {}, reading(times(2 * scale, "ln(2)"))};
  if (fits(std::numbers::sqrt2_v<long double>)) {
    Real size = root_of_two_to(reals_, 2 * std::ilogb(value) + 1);
    return {value < 0 ? reals_.negate(size) : size, {}, reading(times(scale, "sqrt(2)"))};
  }
  for (int shift = 1; shift <= most_divisor_bits; ++shift) {
    long double divisor = std::round(std::ldexp(scale / value, shift));
    if (!fits(std::ldexp(1 / divisor, shift))) continue;
    long double numerator = std::ldexp(static_cast<long double>(scale), shift);
    long double whole = std::min(std::fabs(numerator), 1.0L);
    return {reals_.multiply(reals_.number(numerator), reals_.inverse_of_number(divisor)),
            reals_.number(divisor / numerator),
            reading(sformat("{:.9g}/{:.9g}", std::fabs(numerator) / whole, divisor / whole))};
  }
  return exact;
}

UnknownFloats::Constant& UnknownFloats::constant(Format format, uint64_t bits) {
  auto [known, is_new] = constants_.try_emplace({format, bits});
  if (is_new) known->second = read_constant(format, bits);
  return known->second;
}

std::optional<Real> UnknownFloats::real_in(const Word& word, Format format) {
  if (const Unknown* value = values_.float_at(word.tags, 0); value && value->format == format) return value->real;
  // A bfloat16 is widened by a shift.
  if (format == Format::f32 && word.tags[0] == 0 && word.tags[1] == 0 && (word.bits & 0xffff) == 0)
    if (const Unknown* value = values_.float_at(word.tags, 2); value && value->format == Format::bf16)
      return value->real;
  if (!word.is_known() || !is_finite(word, format)) return std::nullopt;
  const Constant& known = constant(format, word.bits);
  if (!known.reading.first.empty()) readings_.insert(known.reading);
  return known.value;
}

Word UnknownFloats::truth(Real real) {
  for (uint64_t value : {0, 1})
    if (reals_.are_equal(real, reals_.number(value))) return {value};
  return values_.make({std::move(real), Unknown::Kind::truth}, 1);
}

std::optional<Word> UnknownFloats::choose(const Real& truth, const Word& first, const Word& second, Format format) {
  auto a = real_in(first, format);
  auto b = real_in(second, format);
  if (!a || !b) return std::nullopt;
  Real chosen = reals_.select(truth, *a, *b);
  const Words both = {first, second};
  for (Op op : {Op::float_maximum, Op::float_minimum})
    if (const Word* other = past_limit({.op = op, .format = format}, both))
      if (reals_.are_equal(chosen, op == Op::float_maximum ? reals_.maximum(*a, *b) : reals_.minimum(*a, *b)))
        return *other;
  return values_.computed(std::move(chosen), format);
}

// An operand is a known infinity or NaN. Nothing unless the result is the same for all finite values of the others.
std::optional<Word> UnknownFloats::with_infinity(const term::Primitive& primitive, const Words& operands) {
  Format format = primitive.format;
  const uint64_t stand_in = from_double(format, 1);
  std::array<uint64_t, 3> bits{};
  for (size_t index = 0; index < bits.size(); ++index)
    bits.at(index) = operands.at(index).is_known() ? operands.at(index).bits : stand_in;
  std::string_view function = library_name(primitive);
  if (one_of(function, {"exp", "exp2", "exp10"}) && to_double(format, bits[0]) == -HUGE_VAL) return Word{};
  if (function == "rcp") return Word{term::evaluate({.op = Op::float_divide, .format = format}, stand_in, bits[0])};
  term::Primitive exact = function == "fdivide" ? term::Primitive{.op = Op::float_divide, .format = format} : primitive;
  if (exact.op == Op::approximate) return std::nullopt;
  Word result{term::evaluate_float(exact, bits[0], bits[1], bits[2])};
  if (exact.op == Op::float_minimum || exact.op == Op::float_maximum) {
    if (result.bits == stand_in) return operands.at(is_finite(operands[0], format) ? 0 : 1);
    return result;
  }
  // The sign of an unknown factor would decide that of an infinite product.
  bool is_product = exact.op == Op::float_multiply || exact.op == Op::float_fma || exact.op == Op::float_divide;
  bool has_unknown_factor = !operands[0].is_known() || !operands[1].is_known();
  bool has_infinite_factor =
      !is_finite(operands[0], format) || (exact.op != Op::float_divide && !is_finite(operands[1], format));
  if (is_product && has_unknown_factor && has_infinite_factor) return std::nullopt;
  return result;
}

std::optional<Real> UnknownFloats::quotient(const Real& a, const Word& divisor, const Real& b, Format format) {
  if (!divisor.is_known() || b.residue == 0) return reals_.divide(a, b);
  Constant& known = constant(format, divisor.bits);
  if (!known.inverse)
    known.inverse = known.reading.first.empty() ? reals_.inverse_of_number(to_double(format, divisor.bits))
                                                : reals_.divide(reals_.number(1), b);
  return reals_.multiply(a, *known.inverse);
}

std::optional<Real> UnknownFloats::root(const Word& operand, const Real& a, Format format) {
  if (operand.is_known()) {
    double value = to_double(format, operand.bits);
    if (value < 0) return std::nullopt;
    if (Real exact = reals_.number(std::sqrt(value)); reals_.are_equal(reals_.multiply(exact, exact), a)) return exact;
    if (int power = std::ilogb(value); value == std::ldexp(1, power)) return root_of_two_to(reals_, power);
  }
  return reals_.square_root(a);
}

std::optional<Real> UnknownFloats::power(const Real& base, double exponent) {
  Real result = reals_.number(1);
  for (int count = 0; count < static_cast<int>(std::fabs(exponent)); ++count) result = reals_.multiply(result, base);
  if (exponent != std::floor(exponent)) result = reals_.multiply(result, reals_.square_root(base));
  return exponent < 0 ? reals_.divide(reals_.number(1), result) : result;
}

std::optional<Real> UnknownFloats::call(const term::Primitive& primitive, const Words& operands, const Arguments& in) {
  constexpr double largest_power = 32;
  std::string_view name = library_name(primitive);
  const auto& [a, b, unused] = in;
  Real one = reals_.number(1);
  auto log = [&](const Real& of) { return reals_.divide(reals_.log2(of), reals_.log2_of_e()); };
  auto opaque = [&](std::string_view function) {
    std::array<algebra::Fingerprint, 2> arguments = {a, b};
    return reals_.apply(term::library_approximation(function),
                        std::span(arguments).first(term::meaning_of(primitive)->unary ? 1 : 2));
  };
  if (name == "exp2") return reals_.exp2(a);
  if (name == "exp") return exp(a);
  if (name == "expm1") return reals_.subtract(exp(a), one);
  if (name == "log2") return reals_.log2(a);
  if (name == "log") return log(a);
  if (name == "log1p") return log(reals_.add(a, one));
  if (name == "rcp") return quotient(one, operands[0], a, primitive.format);
  if (name == "fdivide") return quotient(a, operands[1], b, primitive.format);
  if (name == "hypot") return reals_.square_root(reals_.add(reals_.multiply(a, a), reals_.multiply(b, b)));
  if (name == "erfc") return reals_.subtract(one, opaque("erf"));
  if (name == "sqrt" || name == "rsqrt") {
    auto result = root(operands[0], a, primitive.format);
    return name == "sqrt" || !result ? result : reals_.divide(one, *result);
  }
  if (name == "tanh") {
    Real grown = exp(reals_.multiply(a, reals_.number(2)));
    return reals_.divide(reals_.subtract(grown, one), reals_.add(grown, one));
  }
  if (name == "sinh" || name == "cosh") {
    Real falling = exp(reals_.negate(a));
    return reals_.multiply(reals_.add(exp(a), name == "sinh" ? reals_.negate(falling) : falling), reals_.number(0.5));
  }
  double exponent = to_double(primitive.format, operands[1].bits);
  if (name == "pow" && operands[1].is_known() && std::fabs(exponent) <= largest_power &&
      2 * exponent == std::floor(2 * exponent))
    return power(a, exponent);
  return opaque(name);
}

// Nothing where the result is never defined.
std::optional<Real> UnknownFloats::arithmetic(const term::Primitive& primitive, const Words& operands,
                                              const Arguments& in) {
  const auto& [a, b, c] = in;
  switch (primitive.op) {
    case Op::float_fma: return reals_.add(reals_.multiply(a, b), c);
    case Op::float_add: return reals_.add(a, b);
    case Op::float_multiply: return reals_.multiply(a, b);
    case Op::float_divide: return quotient(a, operands[1], b, primitive.format);
    case Op::float_sqrt: return root(operands[0], a, primitive.format);
    case Op::float_negate: return reals_.negate(a);
    case Op::float_absolute: return reals_.maximum(a, reals_.negate(a));
    case Op::float_minimum: return reals_.minimum(a, b);
    case Op::float_maximum: return reals_.maximum(a, b);
    case Op::float_flush:
    case Op::float_convert: return a;
    case Op::float_less: {
      const Word* greater = past_limit({.op = Op::float_maximum, .format = primitive.format}, operands);
      return reals_.is_less(a, b, greater ? &in.at(greater - operands.data()) : nullptr);
    }
    case Op::float_equal: return reals_.has_sign(reals_.subtract(a, b), algebra::zero);
    case Op::float_round:
    case Op::float_to_signed:
    case Op::float_to_unsigned:
      return reals_.apply(name_of_function(primitive), {&static_cast<const algebra::Fingerprint&>(a), 1});
    case Op::approximate: return call(primitive, operands, in);
    case Op::float_from_signed: return reals_.number(sign_extend(operands[0].bits, primitive.operand_bits));
    case Op::float_from_unsigned: return reals_.number(operands[0].bits);
    default: return std::nullopt;
  }
}

Word UnknownFloats::apply(const semantics::Program& program, const Step& step, const Words& operands, uint64_t plain) {
  const term::Primitive& primitive = step.primitive;
  auto lost = [&](Tag tag) { return Word{0, shifted(repeated_tag(tag), 0, primitive.bits)}; };
  auto lose = [&](const char* reason) { return lost(values_.lose(reason, &program, &step)); };
  bool is_approximate = primitive.op == Op::approximate;
  if (is_approximate && primitive.value == unspecified_as(semantics::Unspecified::narrowing)) return operands[1];
  if (is_approximate && !term::meaning_of(primitive)) return lose("has a result that the PTX manual leaves open");
  std::span used(operands.data(), operand_count(primitive.op));
  bool are_known = std::ranges::all_of(used, &Word::is_known);
  if (are_known && !may_round(primitive.op)) return {plain};
  if (!are_known && adds_magic_number(primitive, operands)) return lose("rounds by adding a large number");

  Arguments in;
  bool are_finite = true;
  for (size_t index = 0; index < used.size() && (is_approximate || primitive.takes_floats()); ++index) {
    if (auto real = real_in(used[index], primitive.format))
      in.at(index) = std::move(*real);
    else if (used[index].is_known())
      are_finite = false;
    else
      return values_.lost_in(used[index]) != 0 ? lost(values_.lost_in(used[index])) : lose("makes a float from bits");
  }
  if (!are_finite) {
    auto result = with_infinity(primitive, operands);
    return result ? *result : lose("computes with an infinity");
  }
  if (const Word* other = past_limit(primitive, operands)) return *other;
  Format format = primitive.result_format();
  // Constants overflow, and round by a magic number, as they do on a GPU.
  if (are_known && !is_approximate && (!is_finite({plain}, format) || adds_magic_number(primitive, operands)))
    return {plain};
  std::optional<Real> result = arithmetic(primitive, operands, in);
  if (!result) return lose("has an undefined result, such as a quotient by zero,");
  if (!is_approximate && !primitive.gives_float())
    return primitive.bits == 1 ? truth(std::move(*result))
                               : values_.make({std::move(*result), Unknown::Kind::integer}, primitive.bits);
  if (are_known && is_finite({plain}, format) && reals_.are_equal(*result, constant(format, plain).value))
    return {plain};
  return values_.computed(std::move(*result), format);
}

}  // namespace ptxlab::cpu
