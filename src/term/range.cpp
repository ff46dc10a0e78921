#include "term/range.hpp"

#include <algorithm>
#include <bit>

#include "support/bytes.hpp"

namespace ptxlab::term {
namespace {

// Bounds survive wrapping round if both ends wrap equally often.
Range wrapped(__uint128_t low, __uint128_t high, int bits) {
  if (low >> bits != high >> bits) return {0, low_bits(bits)};
  return {static_cast<uint64_t>(low) & low_bits(bits), static_cast<uint64_t>(high) & low_bits(bits)};
}

Range decided(bool is_true, bool is_false) { return {is_true ? 1U : 0U, is_false ? 0U : 1U}; }

int zeros_within(Term term, int depth) {
  if (term.is_constant()) return std::min(std::countr_zero(term->value), term.bits());
  if (depth == 0) return 0;
  auto of = [&](size_t operand) { return zeros_within(term[operand], depth - 1); };
  switch (term->op) {
    case Op::add:
    case Op::bit_or:
    case Op::bit_xor: return std::min(of(0), of(1));
    case Op::select: return std::min(of(1), of(2));
    case Op::multiply: return std::min(of(0) + of(1), term.bits());
    case Op::bit_and: return std::max(of(0), of(1));
    case Op::zero_extend:
    case Op::sign_extend: return of(0);
    case Op::concatenate: return of(1) < term[1].bits() ? of(1) : term[1].bits() + of(0);
    default: return 0;
  }
}

}  // namespace

bool is_never_negative(Term term) { return term->range.high <= low_bits(term.bits() - 1); }

int trailing_zeros(Term term) { return zeros_within(term, 10); }

Range range_of(const Primitive& primitive, const Operands& operands) {
  int bits = primitive.bits;
  Range any{0, low_bits(bits)};
  Range a = operands[0] ? operands[0]->range : any;
  Range b = operands[1] ? operands[1]->range : any;
  uint64_t filled = low_bits(static_cast<int>(std::bit_width(a.high | b.high)));
  switch (primitive.op) {
    case Op::constant: return {primitive.value, primitive.value};
    case Op::add: return wrapped(__uint128_t{a.low} + b.low, __uint128_t{a.high} + b.high, bits);
    case Op::multiply: return wrapped(__uint128_t{a.low} * b.low, __uint128_t{a.high} * b.high, bits);
    case Op::divide: return b.low == 0 ? any : Range{a.low / b.high, a.high / b.low};
    case Op::remainder: return {0, b.low == 0 ? a.high : std::min(a.high, b.high - 1)};
    case Op::shift_right: return {0, a.high};
    case Op::bit_and: return {0, std::min(a.high, b.high)};
    case Op::bit_or: return {std::max(a.low, b.low), filled};
    case Op::bit_xor: return {0, filled};
    case Op::minimum: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::maximum: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::equal: return decided(false, a.high < b.low || b.high < a.low);
    case Op::less: return decided(a.high < b.low, a.low >= b.high);
    case Op::select: return {std::min(b.low, operands[2]->range.low), std::max(b.high, operands[2]->range.high)};
    case Op::zero_extend: return a;
    case Op::extract: return wrapped(a.low >> primitive.value, a.high >> primitive.value, bits);
    case Op::concatenate: return {a.low << operands[1].bits() | b.low, a.high << operands[1].bits() | b.high};
    case Op::count_ones:
    case Op::leading_zeros: return {0, static_cast<uint64_t>(bits)};
    default: return any;
  }
}

}  // namespace ptxlab::term
