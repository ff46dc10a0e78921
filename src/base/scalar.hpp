#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/float_format.hpp"

namespace ptxlab {

// A value of one of these types is passed around as its bits, in the low end of a uint64_t.
enum class Scalar { i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64, boolean };
constexpr const char* enum_names(Scalar /*tag*/) { return "i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 f32 f64 bool"; }

int size_of(Scalar type);
Format format_of(Scalar type);
bool is_float(Scalar type);
bool is_signed(Scalar type);
// Of a float type, without the implied leading one.
int fraction_bits(Scalar type);
Scalar integer_type(uint64_t bytes, bool with_sign);
// Takes our names, PTX's (s32, b16) and C++'s (unsigned int, __half).
std::optional<Scalar> scalar_named(std::string_view name);

// Floats are rounded to nearest even; integers are cut toward zero and wrap.
uint64_t encode(Scalar type, long double value);
long double decode(Scalar type, uint64_t bits);
bool fits(Scalar type, long double value);
// The shortest text that reads back as the same value.
std::string value_text(Scalar type, uint64_t bits);

// How many values of the type lie between the two. The two zeros are 0 apart.
uint64_t distance(Scalar type, uint64_t a, uint64_t b);

uint64_t read_scalar(std::string_view bytes, uint64_t offset, Scalar type);
void write_scalar(std::string& bytes, uint64_t offset, Scalar type, uint64_t bits);

}  // namespace ptxlab
