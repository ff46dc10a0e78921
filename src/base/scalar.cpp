#include "base/scalar.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <map>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace ptxlab {
namespace {

// Maps bits to an unsigned number in the same order as the values.
uint64_t rank(Scalar type, uint64_t bits) {
  uint64_t sign = uint64_t{1} << (8 * size_of(type) - 1);
  if (!is_float(type)) return is_signed(type) ? bits ^ sign : bits;
  return (bits & sign) != 0 ? sign - (bits ^ sign) : sign + bits;
}

struct Traits {
  int size = 0;
  bool is_signed = false;
  Format format = Format::none;
};

constexpr Traits traits_of(Scalar type) {
  switch (type) {
    case Scalar::i8: return {1, true};
    case Scalar::i16: return {2, true};
    case Scalar::i32: return {4, true};
    case Scalar::i64: return {8, true};
    case Scalar::u16: return {2};
    case Scalar::u32: return {4};
    case Scalar::u64: return {8};
    case Scalar::f16: return {2, true, Format::f16};
    case Scalar::bf16: return {2, true, Format::bf16};
    case Scalar::f32: return {4, true, Format::f32};
    case Scalar::f64: return {8, true, Format::f64};
    case Scalar::u8:
    case Scalar::boolean: break;
  }
  return {1};
}

}  // namespace

int size_of(Scalar type) { return traits_of(type).size; }
Format format_of(Scalar type) { return traits_of(type).format; }
bool is_float(Scalar type) { return format_of(type) != Format::none; }
bool is_signed(Scalar type) { return traits_of(type).is_signed; }
int fraction_bits(Scalar type) { return fraction_bits(format_of(type)); }

Scalar integer_type(uint64_t bytes, bool with_sign) {
  if (bytes % 2 != 0) return with_sign ? Scalar::i8 : Scalar::u8;
  if (bytes % 4 != 0) return with_sign ? Scalar::i16 : Scalar::u16;
  if (bytes % 8 != 0) return with_sign ? Scalar::i32 : Scalar::u32;
  return with_sign ? Scalar::i64 : Scalar::u64;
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
  if (is_float(type)) return from_double(format_of(type), static_cast<double>(value));
  if (type == Scalar::boolean) return value != 0 ? 1 : 0;
  if (!(std::fabs(value) < 0x1p64L)) return 0;
  auto magnitude = static_cast<uint64_t>(std::fabs(value));
  return (value < 0 ? 0 - magnitude : magnitude) & low_bits(8 * size_of(type));
}

long double decode(Scalar type, uint64_t bits) {
  if (type == Scalar::f32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (type == Scalar::f64) return std::bit_cast<double>(bits);
  if (is_float(type)) return to_double(format_of(type), bits);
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

uint64_t read_scalar(std::string_view bytes, uint64_t offset, Scalar type) {
  uint64_t bits = 0;
  bytes.copy(reinterpret_cast<char*>(&bits), size_of(type), offset);
  return bits;
}

void write_scalar(std::string& bytes, uint64_t offset, Scalar type, uint64_t bits) {
  if (offset + size_of(type) <= bytes.size()) std::memcpy(bytes.data() + offset, &bits, size_of(type));
}

}  // namespace ptxlab
