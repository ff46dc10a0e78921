#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/float_format.hpp"

// The few dozen operations that all of PTX's arithmetic is written in. Every value is 1 to 64 bits with no type of its
// own: a float is its encoding, and a predicate is one bit.
namespace ptxlab::term {

enum class Op : uint8_t {
  constant,
  variable,
  read,  // the cell of an array, named like a variable, at the index in the operand
  add,
  subtract,
  multiply,
  multiply_high,
  multiply_high_signed,
  // Dividing by zero and shifting past the width mean what they do in SMT-LIB.
  divide,
  divide_signed,
  remainder,
  remainder_signed,
  shift_left,
  shift_right,
  shift_right_signed,
  bit_and,
  bit_or,
  bit_xor,
  minimum,
  minimum_signed,
  maximum,
  maximum_signed,
  equal,
  less,
  less_signed,
  select,
  zero_extend,  // to the same width, a copy
  sign_extend,
  extract,      // from bit `value` up
  concatenate,  // the high part first
  count_ones,
  leading_zeros,
  reverse_bits,
  approximate,  // what the manual leaves open: see Approximation
  float_from_unsigned,
  float_from_signed,
  // From here on the operands are floats. Which NaN comes out is not defined.
  float_add,
  float_multiply,
  float_fma,
  float_divide,
  float_sqrt,
  float_negate,
  float_absolute,
  float_minimum,  // a NaN loses to a number, and -0 is less than +0
  float_maximum,
  float_flush,  // a subnormal becomes a zero of its sign
  float_round,  // to a whole number
  float_convert,
  float_to_unsigned,  // saturating; NaN gives 0
  float_to_signed,
  float_less,
  float_equal,
  float_same,  // the same bits, or both NaN
};

// The `value` of an `approximate`. Evaluating one gives a good guess, which no verdict may rest on; all that the prover
// knows is that one function gives one result for the same operands. From `unspecified` on, the guess is operand 0.
enum Approximation : uint8_t {
  exp2,
  log2,
  sine,
  cosine,
  tanh,
  reciprocal,
  square_root,
  reciprocal_root,
  quotient,
  unspecified,
};
// What is added to an Approximation to tell apart instructions that compute the same function in different ways.
constexpr uint64_t approximation_variant = 256;

// The `value` of a multiplication, an fma, a division or a conversion with `.ftz`. The GPU rounds as if there were no
// subnormals, so a result that only their coarser steps would round up to a normal number is zero.
constexpr uint64_t drops_tiny_results = 1;

struct Primitive {
  Op op = Op::constant;
  uint8_t bits = 0;          // of the result
  uint8_t operand_bits = 0;  // of operand 0
  Format format = Format::none;
  Format target = Format::none;  // of float_convert
  Rounding rounding = Rounding::nearest;
  uint64_t value = 0;

  bool operator==(const Primitive&) const = default;
  bool takes_floats() const { return op >= Op::float_add; }
  bool gives_float() const { return op >= Op::float_from_unsigned && op <= Op::float_convert; }
  Format result_format() const { return op == Op::float_convert ? target : format; }
};

constexpr int operand_count(Op op) {
  if (op == Op::constant || op == Op::variable) return 0;
  if (op == Op::select || op == Op::float_fma) return 3;
  if (op == Op::concatenate || op == Op::approximate || (op >= Op::add && op <= Op::less_signed)) return 2;
  bool is_binary = op == Op::float_add || op == Op::float_multiply || op == Op::float_divide ||
                   op == Op::float_minimum || op == Op::float_maximum || op >= Op::float_less;
  return is_binary ? 2 : 1;
}

}  // namespace ptxlab::term
