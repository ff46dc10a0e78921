#pragma once

#include "base/bytes.hpp"
#include "model/inputs.hpp"
#include "model/term/build.hpp"

namespace ptxlab::term {

// Bits that are often a limit, a power of two or an odd float.
inline uint64_t hard_value(int bits, Random& random) {
  Scalar real = bits == 64 ? Scalar::f64 : bits == 32 ? Scalar::f32 : random.below(2) == 0 ? Scalar::f16 : Scalar::bf16;
  Field field{.type = random.below(2) == 0 ? real : integer_type(bits / 8, true)};
  return ValueSource(field, static_cast<ValueMix>(random.below(3))).next(random) & low_bits(bits);
}

// Any primitive but `approximate`, with operands that `operand` makes to a width.
inline Term random_primitive(Op op, Random& random, const std::function<Term(int)>& operand) {
  Primitive primitive{.op = op};
  int bits = 8 << random.below(4);
  if (op > Op::approximate) {
    primitive.format = static_cast<Format>(1 + random.below(4));
    primitive.rounding = static_cast<Rounding>(random.below(2) * random.below(4));
    if (op == Op::float_convert) primitive.target = static_cast<Format>(1 + random.below(4));
    if (op == Op::float_multiply || op == Op::float_fma || op == Op::float_divide) primitive.value = random.below(2);
    if (op == Op::float_negate || op == Op::float_absolute || op == Op::float_minimum || op == Op::float_maximum)
      primitive.rounding = Rounding::nearest;
    primitive.bits = static_cast<uint8_t>(bits);
    if (primitive.takes_floats()) bits = bits_of(primitive.format);
  }
  if (op == Op::zero_extend || op == Op::sign_extend)
    primitive.bits = static_cast<uint8_t>(std::min(bits << random.below(3), 64));
  if (op == Op::extract) {
    primitive.value = random.below(2) * random.below(bits);
    primitive.bits = static_cast<uint8_t>(
        random.below(2) == 0 && primitive.value == 0 ? bits / 2 : 1 + random.below(bits - primitive.value));
  }
  if (op == Op::concatenate) bits = std::min(bits, 32);
  Operands operands;
  for (int i = 0; i < operand_count(op); ++i) operands.at(i) = operand(op == Op::select && i == 0 ? 1 : bits);
  return operands[0]->graph->make(primitive, operands);
}

}  // namespace ptxlab::term
