// Each rule keeps the value for every input. Together they make many equal values the same term, which settles most of
// a proof before any solver starts: multiplications and shifts become sums, masks and shifts become bit fields.
#include <algorithm>
#include <bit>

#include "base/bytes.hpp"
#include "model/term/algebra.hpp"
#include "model/term/build.hpp"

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

namespace {

bool is_negation(Term term) { return term.is(Op::bit_xor) && term[1].is_constant(low_bits(term.bits())); }
bool is_extension(Term term) { return term.is(Op::zero_extend) || term.is(Op::sign_extend); }
bool is_power_of_two(Term term) { return term.is_constant() && std::has_single_bit(term->value); }

Term field_of(Term a, int first, int bits) {
  if (a.is(Op::extract)) return extract(a[0], first + static_cast<int>(a->value), bits);
  if (is_extension(a)) {
    int inner = a[0].bits();
    if (first >= inner) return a.is(Op::zero_extend) ? a->graph->constant(bits, 0) : resize(top_bit(a[0]), bits, true);
    return resize(extract(a[0], first, std::min(bits, inner - first)), bits, a.is(Op::sign_extend));
  }
  if (a.is(Op::concatenate)) {
    int low = a[1].bits();
    if (first >= low) return extract(a[0], first - low, bits);
    if (first + bits <= low) return extract(a[1], first, bits);
  }
  if (a.is(Op::select) && a[1].is_constant() && a[2].is_constant())
    return select(a[0], extract(a[1], first, bits), extract(a[2], first, bits));
  // Cutting a product of wide operands gives the narrow product. Deeper than that, the recursion is not worth it.
  if (first == 0 && bits == 32 && a.is(Op::multiply) && is_extension(a[0]) &&
      (is_extension(a[1]) || a[1].is_constant()))
    return extract(a[0], 0, bits) * extract(a[1], 0, bits);
  if (first == 0 && bits == 32 && a.is(Op::add)) {
    Sum sum = Sum::of(a);
    Term total = a->graph->constant(bits, sum.constant);
    for (const auto& [term, factor] : sum.parts) total = total + extract(term, 0, bits) * factor;
    return total;
  }
  return {};
}

Term extension_of(Term a, int bits, bool is_signed) {
  if (a.is(Op::zero_extend) || (is_signed && a.is(Op::sign_extend))) return resize(a[0], bits, a.is(Op::sign_extend));
  if (is_signed && is_never_negative(a)) return resize(a, bits);
  if (a.bits() == 1)
    return select(a, a->graph->constant(bits, is_signed ? UINT64_MAX : 1), a->graph->constant(bits, 0));
  if (!is_signed && a.is(Op::extract) && a->value == 0 && a[0]->range.high <= low_bits(a.bits()))
    return resize(a[0], bits);
  return extended_sum(a, bits, is_signed);
}

Term concatenation_of(Term high, Term low) {
  if (high.is_constant(0)) return resize(low, high.bits() + low.bits());
  if (high.is(Op::extract) && low.is(Op::extract) && high[0] == low[0] && high->value == low->value + low->bits)
    return extract(low[0], static_cast<int>(low->value), high.bits() + low.bits());
  return {};
}

Term selection_of(Term condition, Term a, Term b) {
  if (a == b) return a;
  if (is_negation(condition)) return select(condition[0], b, a);
  if (a.is(Op::select) && a[0] == condition) return select(condition, a[1], b);
  if (b.is(Op::select) && b[0] == condition) return select(condition, a, b[2]);
  if (a.bits() == 1) return (condition & a) | (~condition & b);
  return {};
}

Term equality_of(Term a, Term b) {
  if (a == b) return a->graph->truth(true);
  if (a.bits() == 1) return ~(a ^ b);
  if (a.is_constant()) return equal(b, a);
  auto [rest_of_a, constant_of_a] = split_constant(a);
  auto [rest_of_b, constant_of_b] = split_constant(b);
  if (rest_of_a == rest_of_b) return a->graph->truth(false);
  if (!b.is_constant()) return b < a ? equal(b, a) : Term();
  if (constant_of_a != 0) return equal(rest_of_a, constant_of_b - constant_of_a);
  if (a.is(Op::zero_extend)) return equal(a[0], b->value);
  if (a.is(Op::select) && a[1].is_constant() && a[2].is_constant()) return select(a[0], equal(a[1], b), equal(a[2], b));
  return {};
}

Term shift_of(Op op, Term a, Term count) {
  if (op == Op::shift_right_signed && is_never_negative(a)) return a >> count;
  if (!count.is_constant()) return {};
  int bits = a.bits();
  bool is_signed = op == Op::shift_right_signed;
  if (!is_signed && count->value >= a->bits) return a.like(0);
  int places = static_cast<int>(std::min<uint64_t>(count->value, bits - 1));
  if (op == Op::shift_left) return a * (uint64_t{1} << places);
  return resize(extract(a, places, bits - places), bits, is_signed);
}

Term division_of(Op op, Term a, Term b) {
  bool is_quotient = op == Op::divide || op == Op::divide_signed;
  if (!is_quotient && !(op == Op::remainder && is_power_of_two(b)) && !(is_never_negative(a) && is_power_of_two(b)))
    return a - make(op == Op::remainder ? Op::divide : Op::divide_signed, a, b) * b;
  if (op == Op::divide_signed || op == Op::remainder_signed)
    return is_never_negative(a) && is_never_negative(b) ? make(is_quotient ? Op::divide : Op::remainder, a, b) : Term();
  if (!is_power_of_two(b)) return {};
  return is_quotient ? a >> static_cast<uint64_t>(std::countr_zero(b->value)) : a & (b->value - 1);
}

Term bitwise_of(Op op, Term a, Term b) {
  if (a.is_constant()) std::swap(a, b);
  if (a.bits() == 1 && op == Op::bit_or) {
    auto [common, first, second] = factor_conditions(a, b);
    return common.is_constant() ? Term() : common & (first | second);
  }
  if (a.bits() == 1) return {};
  if (op == Op::bit_and && b.is_constant() && b->value != 0 && std::has_single_bit(b->value + 1))
    return resize(extract(a, 0, std::countr_one(b->value)), a.bits());
  // Compilers write an addition as `or` when no bits meet.
  if (op == Op::bit_or &&
      (b->range.high <= low_bits(trailing_zeros(a)) || a->range.high <= low_bits(trailing_zeros(b))))
    return a + b;
  return {};
}

Term float_rule(Graph& graph, const Primitive& primitive, Operands& operands) {
  FloatOps floats{primitive.format, primitive.rounding};
  auto [a, b, c] = operands;
  if (graph.form() == Graph::Form::real_sums && primitive.op == Op::float_fma)
    return floats.add(floats.multiply(a, b), c);
  if (graph.form() == Graph::Form::real_sums && primitive.op == Op::float_add)
    return normal_chain(graph, primitive, a, b);
  if (primitive.op == Op::float_minimum || primitive.op == Op::float_maximum)
    return normal_chain(graph, primitive, a, b);
  bool commutes = primitive.op == Op::float_add || primitive.op == Op::float_multiply ||
                  primitive.op == Op::float_fma || primitive.op == Op::float_equal;
  if (primitive.op == Op::float_same && a == b) return graph.truth(true);
  if (commutes && b < a) std::swap(operands[0], operands[1]);
  if (primitive.op == Op::float_flush && a.is(Op::float_flush) && a->format == primitive.format) return a;
  return {};
}

Term integer_rule(Graph& graph, const Primitive& primitive, Operands& operands) {
  auto [a, b, c] = operands;
  Op op = primitive.op;
  int bits = primitive.bits;
  switch (op) {
    case Op::add: return normal_sum(a, b, 1);
    case Op::subtract: return normal_sum(a, b, UINT64_MAX);
    case Op::multiply: return normal_product(a, b);
    case Op::multiply_high:
    case Op::multiply_high_signed: {
      bool is_signed = op == Op::multiply_high_signed;
      return bits > 32 ? Term() : extract(resize(a, 2 * bits, is_signed) * resize(b, 2 * bits, is_signed), bits, bits);
    }
    case Op::divide:
    case Op::divide_signed:
    case Op::remainder:
    case Op::remainder_signed: return division_of(op, a, b);
    case Op::shift_left:
    case Op::shift_right:
    case Op::shift_right_signed: return shift_of(op, a, b);
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor:
      if (Term simpler = bitwise_of(op, a, b)) return simpler;
      [[fallthrough]];
    case Op::minimum:
    case Op::minimum_signed:
    case Op::maximum:
    case Op::maximum_signed: return normal_chain(graph, primitive, a, b);
    case Op::equal: return equality_of(a, b);
    case Op::less:
    case Op::less_signed:
      if (a == b) return graph.truth(false);
      return op == Op::less_signed && is_never_negative(a) && is_never_negative(b) ? less(a, b) : Term();
    case Op::select: return selection_of(a, b, c);
    case Op::zero_extend:
    case Op::sign_extend: return extension_of(a, bits, op == Op::sign_extend);
    case Op::extract: return field_of(a, static_cast<int>(primitive.value), bits);
    case Op::concatenate: return concatenation_of(a, b);
    default: return {};
  }
}

}  // namespace

Term rewrite(Graph& graph, const Primitive& primitive, Operands operands) {
  Term result =
      primitive.takes_floats() ? float_rule(graph, primitive, operands) : integer_rule(graph, primitive, operands);
  return result ? result : graph.intern(primitive, operands);
}

}  // namespace ptxlab::term
