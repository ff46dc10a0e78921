#include "base/float_format.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/bytes.hpp"

namespace ptxlab {

uint64_t round_to(Format format, bool is_negative, uint64_t digits, int64_t exponent, bool is_cut, Rounding rounding) {
  int spare = std::countl_zero(digits);
  digits <<= spare;
  int64_t biased = exponent - spare + 63 + (1 << (exponent_bits(format) - 1)) - 1;
  int64_t dropped = 63 - fraction_bits(format) + std::max<int64_t>(1 - biased, 0);
  uint64_t kept = dropped >= 64 ? 0 : digits >> dropped;
  bool has_half = dropped <= 64 && (digits >> (dropped - 1) & 1) != 0;
  bool has_rest = is_cut || (digits & low_bits(static_cast<int>(std::min<int64_t>(dropped - 1, 64)))) != 0;
  bool goes_outward = rounding == (is_negative ? Rounding::down : Rounding::up);
  if (rounding == Rounding::nearest ? has_half && (has_rest || (kept & 1) != 0)
                                    : goes_outward && (has_half || has_rest))
    ++kept;
  // The leading digit adds one to the exponent field, and so does a carry out of the rounding.
  auto field = static_cast<uint64_t>(std::clamp<int64_t>(biased - 1, 0, int64_t{1} << exponent_bits(format)));
  uint64_t magnitude = (field << fraction_bits(format)) + kept;
  if (magnitude >= infinity(format))
    magnitude = infinity(format) - (rounding == Rounding::nearest || goes_outward ? 0 : 1);
  return magnitude | (is_negative ? sign_bit(format) : 0);
}

double to_double(Format format, uint64_t bits) {
  if (format == Format::f64) return std::bit_cast<double>(bits);
  if (format != Format::f16) return std::bit_cast<float>(static_cast<uint32_t>(bits << (32 - bits_of(format))));
  uint64_t magnitude = bits & 0x7fff;
  double value = magnitude >= 0x7c00  ? (magnitude == 0x7c00 ? HUGE_VAL : std::nan(""))
                 : magnitude < 0x0400 ? static_cast<double>(magnitude) * 0x1p-24
                                      : std::bit_cast<double>((magnitude << 42) + (uint64_t{1023 - 15} << 52));
  return (bits & 0x8000) != 0 ? -value : value;
}

uint64_t from_double(Format format, double value, Rounding rounding) {
  if (std::isnan(value)) return usual_nan(format);
  auto bits = std::bit_cast<uint64_t>(value);
  if (format == Format::f64) return bits;
  if (value == 0 || std::isinf(value))
    return (std::signbit(value) ? sign_bit(format) : 0) | (value == 0 ? 0 : infinity(format));
  auto field = static_cast<int64_t>(bits >> 52 & 0x7ff);
  uint64_t digits = (bits & low_bits(52)) | (field == 0 ? 0 : uint64_t{1} << 52);
  return round_to(format, value < 0, digits, std::max<int64_t>(field, 1) - 1075, false, rounding);
}

}  // namespace ptxlab
