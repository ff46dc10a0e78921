#include "engine/cpu/shadow_numbers.hpp"

#include <bit>
#include <cmath>

#include "base/bytes.hpp"
#include "model/term/evaluate.hpp"
#include "model/term/library.hpp"

namespace ptxlab::cpu {
namespace {

using term::Op;

// Shadows round too. This many of their last bits decide nothing, so that x / 3 * 3 equals x.
constexpr int noisy_bits = 24;
// The first shadows are room for the operands.
constexpr ShadowId first_collected = 7;

mpfr_rnd_t mpfr_mode(Rounding rounding) {
  switch (rounding) {
    case Rounding::zero: return MPFR_RNDZ;
    case Rounding::down: return MPFR_RNDD;
    case Rounding::up: return MPFR_RNDU;
    case Rounding::nearest: break;
  }
  return MPFR_RNDN;
}

// As the compiler leaves 1 - 0.999f, which has the rounding of 0.999f and not that of 0.001f.
bool is_one_minus_decimal(Format format, double value) {
  auto is_decimal = [&](double number) {
    return to_double(format, from_double(format, std::round(number * 1e5) / 1e5)) == number;
  };
  double steps = std::ldexp(value, fraction_bits(format) + 1);
  return bits_of(format) > 16 && value < 0.5 && steps == std::floor(steps) && is_decimal(1 - value) &&
         !is_decimal(value);
}

// A sum of which only noise is left is zero.
void drop_noise(mpfr_ptr sum, mpfr_srcptr addend) {
  if (mpfr_regular_p(sum) && mpfr_regular_p(addend) &&
      mpfr_get_exp(sum) < mpfr_get_exp(addend) - mpfr_get_prec(sum) + noisy_bits / 2)
    mpfr_set_zero(sum, 1);
}

}  // namespace

bool is_magic_number(Format format, uint64_t bits) {
  int digits = fraction_bits(format);
  double size = std::fabs(to_double(format, bits));
  uint64_t fraction = bits & low_bits(digits);
  uint64_t half = uint64_t{1} << (digits - 1);
  if (bits_of(format) == 16) return format == Format::f16 && size == 1536;
  // A small offset may ride along, such as an exponent's bias.
  if (std::ilogb(size) == digits) return (fraction & ~half) < 2048;
  return fraction == half && std::ilogb(size) >= digits - 8 && std::ilogb(size) < digits;
}

double half_step(FloatConstant constant) {
  double value = to_double(constant.format, constant.bits);
  if (!std::isfinite(value) || constant.bits < smallest_normal(constant.format)) return 0;
  int digits = fraction_bits(constant.format) + 1;
  if (is_one_minus_decimal(constant.format, value)) return std::ldexp(0.5, -digits);
  int used = digits - std::countr_zero(constant.bits | smallest_normal(constant.format));
  if (used <= digits / 2 && used <= 12) return 0;
  if (value == std::floor(value) && std::ilogb(value) < digits) return 0;
  // A double may be a float that was widened.
  if (constant.format == Format::f64 && used <= 24) digits = 24;
  return std::ldexp(1, std::ilogb(value) - digits);
}

ShadowNumbers::ShadowNumbers(const ShadowOptions& options, const Side& side, const Programs& programs,
                             ExactRun& findings)
    : options_(options), findings_(findings) {
  auto add = [&](uint64_t bits, int width) { constants_.insert(bits & low_bits(width - 1)); };
  auto add_words = [&](std::string_view bytes) {
    for (Scalar word : {Scalar::u32, Scalar::u64})
      for (uint64_t at = 0; at + size_of(word) <= bytes.size(); at += size_of(word))
        add(read_scalar(bytes, at, word), 8 * size_of(word));
  };
  for (const auto& [kernel, program] : programs) {
    for (auto [slot, value] : program->constants)
      if (program->slot_bits[slot] >= 16) add(value, program->slot_bits[slot]);
    for (const semantics::Object& object : program->objects) add_words(object.initial);
  }
  // Host code rounds too, as when it passes 1.f / n.
  for (const Launch* launch : side.launches())
    if (!side.host.submissions.empty()) add_words(launch->parameters);
  allocate();
  for (size_t position = 0; position < spare_.size(); ++position) {
    spare_.at(position) = &own(allocate()).value;
    shorter_.at(position) = &own(allocate()).value;
    mpfr_custom_init_set(shorter_.at(position), MPFR_ZERO_KIND, 0, options.precision - noisy_bits,
                         mpfr_custom_get_significand(shorter_.at(position)));
  }
  mpfr_clear_flags();
}

ShadowId ShadowNumbers::allocate() {
  if (free_.empty()) {
    size_t limbs = mpfr_custom_get_size(options_.precision) / sizeof(mp_limb_t);
    Chunk& chunk =
        chunks_.emplace_back(Chunk{std::vector<Shadow>(chunk_size), std::vector<mp_limb_t>(chunk_size * limbs)});
    for (uint32_t index = chunk_size; index-- > 0;) {
      mpfr_custom_init_set(&chunk.shadows[index].value, MPFR_ZERO_KIND, 0, options_.precision,
                           &chunk.limbs[index * limbs]);
      free_.push_back(static_cast<ShadowId>(chunks_.size() - 1) * chunk_size + index);
    }
  }
  ShadowId id = free_.back();
  free_.pop_back();
  ++in_use_;
  return id;
}

void ShadowNumbers::sweep(uint64_t holders) {
  free_.clear();
  for (auto id = static_cast<ShadowId>(chunks_.size() * chunk_size); id-- > first_collected;)
    if (!std::exchange(own(id).is_marked, false)) free_.push_back(id);
  in_use_ = chunks_.size() * chunk_size - free_.size();
  next_collection_ = std::max(next_collection_, 2 * in_use_ + holders / 16);
}

bool ShadowNumbers::is_constant(Format format, uint64_t bits) const {
  bits &= sign_bit(format) - 1;
  return constants_.contains(bits) && half_step({format, bits}) != 0;
}

mpfr_srcptr ShadowNumbers::value_of(ShadowedFloat number, Format format, size_t position) {
  bool is_negative = (number.bits & sign_bit(format)) != 0;
  if (number.shadow != 0) {
    const Shadow& shadow = at(number.shadow);
    if (is_negative == ((shadow.bits & sign_bit(shadow.format)) != 0)) return &shadow.value;
    mpfr_ptr view = &(views_.at(position) = shadow.value);
    mpfr_neg(view, view, MPFR_RNDN);
    return view;
  }
  mpfr_ptr value = spare_.at(position);
  mpfr_set_d(value, to_double(format, number.bits), MPFR_RNDN);
  if (!is_constant(format, number.bits)) return value;
  FloatConstant constant{format, number.bits & (sign_bit(format) - 1)};
  findings_.constants.insert(constant);
  if (auto nudge = options_.nudges.find(constant); nudge != options_.nudges.end())
    mpfr_add_d(value, value, (is_negative ? -1 : 1) * nudge->second * half_step(constant), MPFR_RNDN);
  return value;
}

mpfr_srcptr ShadowNumbers::without_noise(mpfr_srcptr value, size_t position) {
  mpfr_set(shorter_.at(position), value, MPFR_RNDN);
  return shorter_.at(position);
}

uint64_t ShadowNumbers::rounded(mpfr_srcptr value, Format format, Rounding rounding, bool* is_rounded) {
  if (is_rounded) *is_rounded = false;
  if (mpfr_nan_p(value)) return usual_nan(format) & (sign_bit(format) - 1);
  if (!mpfr_regular_p(value)) return from_double(format, mpfr_get_d(value, MPFR_RNDN));
  std::span limbs(value->_mpfr_d, mpfr_custom_get_size(mpfr_get_prec(value)) / sizeof(mp_limb_t));
  bool is_cut = std::ranges::any_of(limbs.first(limbs.size() - 1), [](mp_limb_t limb) { return limb != 0; });
  uint64_t bits = round_to(format, mpfr_signbit(value), limbs.back(),
                           std::clamp<int64_t>(mpfr_get_exp(value), -2000, 2000) - 64, is_cut, rounding);
  uint64_t exponent = bits & infinity(format);
  if (is_rounded)
    *is_rounded =
        is_cut || limbs.back() << (fraction_bits(format) + 1) != 0 || exponent == 0 || exponent == infinity(format);
  return bits;
}

bool ShadowNumbers::holds_magic_number(const term::Primitive& primitive, const Operands& operands) const {
  auto is_magic = [&](const ShadowedFloat& addend) {
    return (addend.shadow == 0 || !at(addend.shadow).is_rounded) && is_magic_number(primitive.format, addend.bits) &&
           constants_.contains(addend.bits & (sign_bit(primitive.format) - 1));
  };
  return primitive.op == Op::float_fma
             ? is_magic(operands[2])
             : primitive.op == Op::float_add && (is_magic(operands[0]) || is_magic(operands[1]));
}

void ShadowNumbers::note_threshold(Format format, const Operands& operands) {
  for (size_t position : {0, 1}) {
    double value = to_double(format, operands.at(position).bits);
    // A half is often made from a constant float as the kernel runs.
    bool is_fixed = constants_.contains(operands.at(position).bits & (sign_bit(format) - 1)) ||
                    (bits_of(format) == 16 && constants_.contains(from_double(Format::f32, std::fabs(value))));
    double other = to_double(format, operands.at(1 - position).bits);
    if (is_fixed && std::isnormal(value) && std::isfinite(other) && other != value)
      findings_.thresholds.try_emplace(value, other);
  }
}

// The primitives that make an integer or a truth of floats.
uint64_t ShadowNumbers::decide(const term::Primitive& primitive, const Operands& operands) {
  auto operand = [&](size_t position) {
    return without_noise(value_of(operands.at(position), primitive.format, position), position);
  };
  mpfr_srcptr a = operand(0);
  if (primitive.op == Op::float_less) return mpfr_less_p(a, operand(1)) != 0 ? 1 : 0;
  if (primitive.op == Op::float_equal || primitive.op == Op::float_same)
    return mpfr_equal_p(a, operand(1)) != 0 ? 1 : 0;
  mpfr_rint(spare_[1], a, mpfr_mode(primitive.rounding));
  term::Primitive of_double = primitive;
  of_double.format = Format::f64;
  return term::evaluate_float(of_double, rounded(spare_[1], Format::f64, Rounding::zero), 0, 0);
}

void ShadowNumbers::call(const term::Primitive& primitive, const Operands& operands, mpfr_ptr result) {
  constexpr int largest_exponent = 1100;
  const term::LibraryFunction* function = term::meaning_of(primitive);
  mpfr_srcptr b = value_of(operands[1], primitive.format, 1);
  // What the manual leaves open is meant to be operand 1.
  if (!function) {
    mpfr_set(result, b, MPFR_RNDN);
    return;
  }
  mpfr_srcptr a = value_of(operands[0], primitive.format, 0);
  findings_.work += function->binary == mpfr_div ? 0 : 16;
  if (function->is_slow_when_large && mpfr_regular_p(a) && mpfr_get_exp(a) > largest_exponent) {
    mpfr_set_nan(result);
    findings_.met_singularity = true;
  } else if (function->unary) {
    function->unary(result, a, MPFR_RNDN);
  } else {
    function->binary(result, a, without_noise(b, 1), MPFR_RNDN);
    findings_.met_singularity |= mpfr_zero_p(b) && mpfr_nan_p(result);
  }
}

void ShadowNumbers::compute(const term::Primitive& primitive, const Operands& operands, mpfr_ptr result) {
  auto in = [&](size_t position) { return value_of(operands.at(position), primitive.format, position); };
  switch (primitive.op) {
    case Op::approximate: call(primitive, operands, result); break;
    case Op::float_from_unsigned: mpfr_set_ui(result, operands[0].bits, MPFR_RNDN); break;
    case Op::float_from_signed:
      mpfr_set_si(result, sign_extend(operands[0].bits, primitive.operand_bits), MPFR_RNDN);
      break;
    case Op::float_add: {
      mpfr_srcptr addend = in(1);
      mpfr_add(result, in(0), addend, MPFR_RNDN);
      drop_noise(result, addend);
      break;
    }
    case Op::float_fma: {
      mpfr_srcptr addend = in(2);
      mpfr_mul(result, in(0), in(1), MPFR_RNDN);
      mpfr_add(result, result, addend, MPFR_RNDN);
      drop_noise(result, addend);
      break;
    }
    case Op::float_multiply: mpfr_mul(result, in(0), in(1), MPFR_RNDN); break;
    case Op::float_divide: {
      mpfr_srcptr divisor = in(1);
      mpfr_div(result, in(0), divisor, MPFR_RNDN);
      findings_.met_singularity |= mpfr_zero_p(divisor);
      break;
    }
    case Op::float_sqrt: mpfr_sqrt(result, in(0), MPFR_RNDN); break;
    case Op::float_negate: mpfr_neg(result, in(0), MPFR_RNDN); break;
    case Op::float_absolute: mpfr_abs(result, in(0), MPFR_RNDN); break;
    case Op::float_minimum: mpfr_min(result, in(0), in(1), MPFR_RNDN); break;
    case Op::float_maximum: mpfr_max(result, in(0), in(1), MPFR_RNDN); break;
    case Op::float_round: mpfr_rint(result, without_noise(in(0), 0), mpfr_mode(primitive.rounding)); break;
    default: mpfr_set(result, in(0), MPFR_RNDN);
  }
  if (!mpfr_regular_p(result))
    findings_.met_singularity |= mpfr_flags_test(MPFR_FLAGS_DIVBY0 | MPFR_FLAGS_OVERFLOW | MPFR_FLAGS_UNDERFLOW) != 0;
}

// The error of a result is put down to the operand that has most, unless this step made it several times larger.
void ShadowNumbers::note_error(Shadow& shadow, const Operands& operands, uint32_t place) const {
  constexpr float growth = 4;
  long double exact = mpfr_get_ld(&shadow.value, MPFR_RNDN);
  long double actual = to_double(shadow.format, shadow.bits);
  shadow.error = actual == exact          ? 0
                 : !std::isfinite(actual) ? HUGE_VALF
                                          : static_cast<float>(std::min(std::fabs((actual - exact) / exact), 1e3L));
  float inherited = 0;
  shadow.error_place = place;
  for (const ShadowedFloat& operand : operands) {
    if (operand.shadow == 0 || at(operand.shadow).error <= inherited) continue;
    inherited = at(operand.shadow).error;
    // What underflowed to 0 has an error of 1.
    if (growth * inherited >= shadow.error || inherited >= 1) shadow.error_place = at(operand.shadow).error_place;
  }
}

ShadowedFloat ShadowNumbers::apply(const term::Primitive& primitive, const Operands& operands, uint64_t plain,
                                   uint32_t place) {
  ++findings_.work;
  if (primitive.op == Op::float_less || primitive.op == Op::float_minimum || primitive.op == Op::float_maximum)
    note_threshold(primitive.format, operands);
  if (!primitive.gives_float() && primitive.op != Op::approximate)
    return {options_.steers ? decide(primitive, operands) : plain};
  Format format = primitive.result_format();
  ShadowId id = allocate();
  Shadow& shadow = own(id);
  shadow.format = format;
  if (!options_.steers && primitive.op == Op::approximate && term::meaning_of(primitive)) {
    call(primitive, {{{operands[0].bits}, {operands[1].bits}}}, &shadow.value);
    plain = rounded(&shadow.value, format, Rounding::nearest);
  }
  compute(primitive, operands, &shadow.value);
  shadow.bits = rounded(&shadow.value, format, Rounding::nearest, &shadow.is_rounded);
  if (holds_magic_number(primitive, operands)) {
    shadow.bits = options_.steers ? rounded(without_noise(&shadow.value, 0), format, primitive.rounding) : plain;
    shadow.is_rounded = false;
    mpfr_set_d(&shadow.value, to_double(format, shadow.bits), MPFR_RNDN);
  }
  if (options_.steers) return {shadow.bits, id};
  shadow.bits = plain;
  note_error(shadow, operands, place);
  return {plain, id};
}

Exact ShadowNumbers::exact_value(ShadowedFloat number, Format format) {
  mpfr_srcptr value = value_of(number, format, 0);
  long double high = mpfr_get_ld(value, MPFR_RNDN);
  if (!std::isfinite(high)) {
    findings_.met_singularity |= mpfr_number_p(value) != 0;
    return {high};
  }
  mpfr_set_ld(spare_[1], high, MPFR_RNDN);
  mpfr_sub(spare_[1], value, spare_[1], MPFR_RNDN);
  return {high, mpfr_get_ld(spare_[1], MPFR_RNDN)};
}

}  // namespace ptxlab::cpu
