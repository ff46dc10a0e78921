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
  // Which NaN these give is not defined.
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

struct OpTraits {
  enum class Family : uint8_t { other, product, logic, extreme, comparison };  // of those on integers

  int operands = 0;
  Family family = Family::other;
  bool takes_floats = false;
  bool gives_float = false;
};

constexpr OpTraits describe(Op op) {
  using enum OpTraits::Family;
  switch (op) {
    case Op::constant:
    case Op::variable: return {0};
    case Op::read:
    case Op::zero_extend:
    case Op::sign_extend:
    case Op::extract:
    case Op::count_ones:
    case Op::leading_zeros:
    case Op::reverse_bits: return {1};
    case Op::add:
    case Op::subtract:
    case Op::shift_left:
    case Op::shift_right:
    case Op::shift_right_signed:
    case Op::concatenate:
    case Op::approximate: return {2};
    case Op::multiply:
    case Op::multiply_high:
    case Op::multiply_high_signed:
    case Op::divide:
    case Op::divide_signed:
    case Op::remainder:
    case Op::remainder_signed: return {2, product};
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor: return {2, logic};
    case Op::minimum:
    case Op::minimum_signed:
    case Op::maximum:
    case Op::maximum_signed: return {2, extreme};
    case Op::equal:
    case Op::less:
    case Op::less_signed: return {2, comparison};
    case Op::select: return {3};
    case Op::float_from_unsigned:
    case Op::float_from_signed: return {.operands = 1, .gives_float = true};
    case Op::float_sqrt:
    case Op::float_negate:
    case Op::float_absolute:
    case Op::float_flush:
    case Op::float_round:
    case Op::float_convert: return {.operands = 1, .takes_floats = true, .gives_float = true};
    case Op::float_add:
    case Op::float_multiply:
    case Op::float_divide:
    case Op::float_minimum:
    case Op::float_maximum: return {.operands = 2, .takes_floats = true, .gives_float = true};
    case Op::float_fma: return {.operands = 3, .takes_floats = true, .gives_float = true};
    case Op::float_to_unsigned:
    case Op::float_to_signed: return {.operands = 1, .takes_floats = true};
    case Op::float_less:
    case Op::float_equal:
    case Op::float_same: return {.operands = 2, .takes_floats = true};
  }
  return {};
}

// The interpreter asks at every step.
inline constexpr auto all_traits = [] {
  std::array<OpTraits, static_cast<size_t>(Op::float_same) + 1> table;
  for (size_t op = 0; op < table.size(); ++op) table.at(op) = describe(static_cast<Op>(op));
  return table;
}();

constexpr OpTraits traits_of(Op op) { return all_traits[static_cast<size_t>(op)]; }
constexpr int operand_count(Op op) { return traits_of(op).operands; }

// The `value` of an `approximate`. Evaluating one gives a good guess, which no verdict may rest on; all that the prover
// knows is that one function gives one result for the same operands.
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
};
// This and every greater number stands for a result that the manual does not specify at all. Its guess is operand 0.
constexpr uint64_t unspecified = 16;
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
  bool takes_floats() const { return traits_of(op).takes_floats; }
  bool gives_float() const { return traits_of(op).gives_float; }
  bool involves_floats() const { return takes_floats() || gives_float(); }
  bool is_in(OpTraits::Family family) const { return traits_of(op).family == family; }
  Format result_format() const { return op == Op::float_convert ? target : format; }
};

}  // namespace ptxlab::term
