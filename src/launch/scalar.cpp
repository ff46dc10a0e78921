#include "launch/scalar.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <map>

#include "launch/formats.hpp"
#include "support/bytes.hpp"
#include "support/enum_names.hpp"
#include "support/format.hpp"
#include "term/floats.hpp"

namespace ptxlab::launch {
namespace {

// Maps bits to an unsigned number in the same order as the values.
uint64_t rank(Scalar type, uint64_t bits) {
  uint64_t sign = uint64_t{1} << (8 * size_of(type) - 1);
  if (!is_float(type)) return is_signed(type) ? bits ^ sign : bits;
  return (bits & sign) != 0 ? sign - (bits ^ sign) : sign + bits;
}

}  // namespace

int size_of(Scalar type) {
  constexpr std::array sizes = {1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8, 1};
  return sizes.at(static_cast<size_t>(type));
}

bool is_float(Scalar type) { return type >= Scalar::f16 && type <= Scalar::f64; }
bool is_signed(Scalar type) { return is_float(type) || (type < Scalar::f16 && static_cast<int>(type) % 2 == 0); }
int fraction_bits(Scalar type) { return term::fraction_bits(format_of(type)); }

Scalar integer_type(uint64_t bytes, bool with_sign) {
  return static_cast<Scalar>(2 * std::countr_zero(bytes | 8) + (with_sign ? 0 : 1));
}

std::optional<Scalar> scalar_named(std::string_view name) {
  using enum Scalar;
  static const std::map<std::string_view, Scalar> aliases = {{"s8", i8},
                                                             {"s16", i16},
                                                             {"s32", i32},
                                                             {"s64", i64},
                                                             {"b8", u8},
                                                             {"b16", u16},
                                                             {"b32", u32},
                                                             {"b64", u64},
                                                             {"char", i8},
                                                             {"signed char", i8},
                                                             {"unsigned char", u8},
                                                             {"short", i16},
                                                             {"unsigned short", u16},
                                                             {"int", i32},
                                                             {"unsigned", u32},
                                                             {"unsigned int", u32},
                                                             {"long", i64},
                                                             {"long long", i64},
                                                             {"unsigned long", u64},
                                                             {"unsigned long long", u64},
                                                             {"size_t", u64},
                                                             {"float", f32},
                                                             {"double", f64},
                                                             {"half", f16},
                                                             {"__half", f16},
                                                             {"bfloat16", bf16},
                                                             {"__nv_bfloat16", bf16}};
  auto alias = aliases.find(name);
  return alias != aliases.end() ? alias->second : enum_from<Scalar>(name);
}

uint64_t encode(Scalar type, long double value) {
  if (type == Scalar::f32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (type == Scalar::f64) return std::bit_cast<uint64_t>(static_cast<double>(value));
  if (is_float(type)) return term::from_double(format_of(type), static_cast<double>(value));
  if (type == Scalar::boolean) return value != 0 ? 1 : 0;
  if (!(std::fabs(value) < 0x1p64L)) return 0;
  auto magnitude = static_cast<uint64_t>(std::fabs(value));
  return (value < 0 ? 0 - magnitude : magnitude) & low_bits(8 * size_of(type));
}

long double decode(Scalar type, uint64_t bits) {
  if (type == Scalar::f32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (type == Scalar::f64) return std::bit_cast<double>(bits);
  if (is_float(type)) return term::to_double(format_of(type), bits);
  if (is_signed(type)) return static_cast<long double>(sign_extend(bits, 8 * size_of(type)));
  return static_cast<long double>(bits);
}

bool fits(Scalar type, long double value) { return is_float(type) || decode(type, encode(type, value)) == value; }

std::string value_text(Scalar type, uint64_t bits) {
  if (type == Scalar::boolean && bits < 2) return bits != 0 ? "true" : "false";
  if (!is_float(type))
    return is_signed(type) ? std::to_string(sign_extend(bits, 8 * size_of(type))) : std::to_string(bits);
  auto value = static_cast<double>(decode(type, bits));
  if (std::isnan(value)) return "nan";
  return type == Scalar::f64 ? sformat("{}", value) : sformat("{}", static_cast<float>(value));
}

uint64_t distance(Scalar type, uint64_t a, uint64_t b) {
  return std::max(rank(type, a), rank(type, b)) - std::min(rank(type, a), rank(type, b));
}

uint64_t load(std::string_view bytes, uint64_t offset, Scalar type) {
  uint64_t bits = 0;
  bytes.copy(reinterpret_cast<char*>(&bits), size_of(type), offset);
  return bits;
}

void store(std::string& bytes, uint64_t offset, Scalar type, uint64_t bits) {
  if (offset + size_of(type) <= bytes.size()) std::memcpy(bytes.data() + offset, &bits, size_of(type));
}

}  // namespace ptxlab::launch
