#pragma once

#include <cstdint>

// IEEE floats as their encodings.
namespace ptxlab {

enum class Format : uint8_t { none, f16, bf16, f32, f64 };
enum class Rounding : uint8_t { nearest, zero, down, up };

constexpr int bits_of(Format format) { return format == Format::f64 ? 64 : format == Format::f32 ? 32 : 16; }
constexpr int fraction_bits(Format format) {
  switch (format) {
    case Format::f16: return 10;
    case Format::bf16: return 7;
    case Format::f32: return 23;
    case Format::f64: return 52;
    case Format::none: break;
  }
  return 0;
}
constexpr int exponent_bits(Format format) { return bits_of(format) - 1 - fraction_bits(format); }
constexpr uint64_t sign_bit(Format format) { return uint64_t{1} << (bits_of(format) - 1); }
constexpr uint64_t smallest_normal(Format format) { return uint64_t{1} << fraction_bits(format); }
constexpr uint64_t infinity(Format format) { return sign_bit(format) - smallest_normal(format); }
constexpr bool is_nan(Format format, uint64_t bits) { return (bits & (sign_bit(format) - 1)) > infinity(format); }
// The NaN that NVIDIA's GPUs make.
constexpr uint64_t usual_nan(Format format) { return format == Format::f64 ? 0xfff8ULL << 48 : sign_bit(format) - 1; }

// Exact, since a double holds every value of every format.
double to_double(Format format, uint64_t bits);
uint64_t from_double(Format format, double value, Rounding rounding = Rounding::nearest);
// Rounds digits * 2^exponent, plus a little if `is_cut`. The digits are not 0.
uint64_t round_to(Format format, bool is_negative, uint64_t digits, int64_t exponent, bool is_cut, Rounding rounding);

}  // namespace ptxlab
