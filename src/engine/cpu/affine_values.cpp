#include "engine/cpu/affine_values.hpp"

#include "base/bytes.hpp"

namespace ptxlab::cpu {
namespace {

using term::Op;

// Modulo 2^64.
Slopes plus_multiple(Slopes slopes, const Slopes& added, uint64_t factor) {
  for (size_t axis = 0; axis < slopes.size(); ++axis)
    slopes[axis] =
        static_cast<int64_t>(static_cast<uint64_t>(slopes[axis]) + static_cast<uint64_t>(added[axis]) * factor);
  return slopes;
}

std::optional<Slopes> slopes_if(bool condition, const Slopes& slopes) {
  return condition ? std::optional(slopes) : std::nullopt;
}

__int128_t as_number(uint64_t value, int bits, bool is_signed) {
  return is_signed ? __int128_t{sign_extend(value, bits)} : __int128_t{value};
}

}  // namespace

Extremes extremes_of(__int128_t first, const Slopes& slopes, const Shape& counts) {
  Extremes extremes{first, first};
  for (size_t axis = 0; axis < slopes.size(); ++axis)
    (slopes[axis] < 0 ? extremes.lowest : extremes.highest) += __int128_t{slopes[axis]} * (counts[axis] - 1);
  return extremes;
}

Word AffineValues::make(Affine value) {
  for (size_t axis = 0; axis < value.slopes.size(); ++axis)
    value.slopes[axis] =
        cut_.counts[axis] == 1
            ? 0
            : sign_extend(static_cast<uint64_t>(value.slopes[axis]) & low_bits(value.bits), value.bits);
  if (value.is_constant()) return {value.first};
  algebra::Reals& reals = values_.reals();
  auto [number, is_new] = numbers_.try_emplace(value.slopes, static_cast<uint32_t>(known_slopes_.size()));
  if (is_new) {
    algebra::Real growth;
    for (size_t axis = 0; axis < value.slopes.size(); ++axis)
      growth = reals.add(growth, reals.multiply(reals.number(value.slopes[axis]), reals.part_number(axis)));
    known_slopes_.emplace_back(value.slopes, growth);
  }
  algebra::Real real = reals.add(reals.whole_number(value.first), known_slopes_[number->second].second);
  return {value.first,
          values_.make({.real = std::move(real), .kind = Unknown::Kind::integer, .detail = number->second}, value.bits)
              .tags};
}

Word AffineValues::block_index(size_t axis, uint64_t in_first_part) {
  Affine index{in_first_part, {}, 32};
  index.slopes.at(cut_.axes.at(axis)) = cut_.part.at(axis);
  return make(index);
}

std::optional<Slopes> AffineValues::slopes_of(const Word& word, int bits) const {
  if (word.is_known()) return Slopes{};
  Tag first = word.tags[0];
  const Unknown& value = values_.at(first);
  if (first == 0 || bits % 8 != 0 || UnknownValues::byte_of(first) != 0 || value.kind != Unknown::Kind::integer ||
      value.detail == 0)
    return std::nullopt;
  for (int byte = 1; 8 * byte < bits; ++byte)
    if (word.tags[byte] != first + byte) return std::nullopt;
  return known_slopes_[value.detail].first;
}

std::optional<Extremes> AffineValues::unless_it_wraps(const Affine& value, bool is_signed) const {
  Extremes extremes = extremes_of(as_number(value.first, value.bits, is_signed), value.slopes, cut_.counts);
  __int128_t least = is_signed ? -(__int128_t{1} << (value.bits - 1)) : 0;
  bool fits = extremes.lowest >= least && extremes.highest <= least + low_bits(value.bits);
  return fits ? std::optional(extremes) : std::nullopt;
}

// Of a - b.
std::optional<Extremes> AffineValues::gap_between(const Affine& a, const Affine& b, bool is_signed) const {
  Slopes slopes{};
  for (size_t axis = 0; axis < slopes.size(); ++axis)
    if (__builtin_sub_overflow(a.slopes[axis], b.slopes[axis], &slopes[axis])) return std::nullopt;
  if (!unless_it_wraps(a, is_signed) || !unless_it_wraps(b, is_signed)) return std::nullopt;
  return extremes_of(as_number(a.first, a.bits, is_signed) - as_number(b.first, b.bits, is_signed), slopes,
                     cut_.counts);
}

std::optional<Slopes> AffineValues::slopes_of_quotient(const Affine& dividend, uint64_t divisor, bool is_signed) const {
  auto extremes = unless_it_wraps(dividend, is_signed);
  if (!extremes || extremes->lowest < 0 || divisor == 0 || divisor > low_bits(dividend.bits - 1)) return std::nullopt;
  Slopes slopes = dividend.slopes;
  for (int64_t& slope : slopes) {
    if (slope % static_cast<int64_t>(divisor) != 0) return std::nullopt;
    slope /= static_cast<int64_t>(divisor);
  }
  return slopes;
}

// The mask must treat alike all the bits that differ between parts.
std::optional<Slopes> AffineValues::slopes_after_mask(Op op, const Affine& value, uint64_t mask) const {
  auto extremes = unless_it_wraps(value, false);
  int top = extremes ? static_cast<int>(std::bit_width(static_cast<uint64_t>(extremes->lowest ^ extremes->highest)))
                     : value.bits;
  int bottom = std::countr_zero(static_cast<uint64_t>(value.slopes[0] | value.slopes[1] | value.slopes[2]));
  uint64_t varying = low_bits(top) & ~low_bits(bottom);
  if ((mask & varying) == 0) return op == Op::bit_and ? Slopes{} : value.slopes;
  return slopes_if((mask & varying) == varying && op != Op::bit_xor, op == Op::bit_and ? value.slopes : Slopes{});
}

// A comparison, a minimum or a maximum, which must go the same way in every part.
std::optional<Slopes> AffineValues::slopes_after_choice(Op op, const Affine& a, const Affine& b) const {
  if (op == Op::equal && a.slopes == b.slopes) return Slopes{};
  auto gap = gap_between(a, b, op == Op::less_signed || op == Op::minimum_signed || op == Op::maximum_signed);
  if (!gap) return std::nullopt;
  if (op == Op::equal) return slopes_if(gap->highest < 0 || gap->lowest > 0, {});
  if (op == Op::less || op == Op::less_signed) return slopes_if(gap->highest < 0 || gap->lowest >= 0, {});
  bool wants_least = op == Op::minimum || op == Op::minimum_signed;
  return slopes_if(gap->highest <= 0 || gap->lowest >= 0, (gap->highest <= 0) == wants_least ? a.slopes : b.slopes);
}

std::optional<Slopes> AffineValues::slopes_after(const term::Primitive& primitive, const Affine& a,
                                                 const Affine& b) const {
  using Family = term::OpTraits::Family;
  Op op = primitive.op;
  if (op == Op::add || op == Op::subtract) return plus_multiple(a.slopes, b.slopes, op == Op::add ? 1 : UINT64_MAX);
  if (primitive.is_in(Family::comparison) || primitive.is_in(Family::extreme)) return slopes_after_choice(op, a, b);
  if (a.is_constant() && !b.is_constant() && (op == Op::multiply || primitive.is_in(Family::logic)))
    return slopes_after(primitive, b, a);
  if (!b.is_constant()) return std::nullopt;
  if (primitive.is_in(Family::logic)) return slopes_after_mask(op, a, b.first);
  uint64_t power = b.first < 64 ? uint64_t{1} << b.first : 0;
  switch (op) {
    case Op::multiply: return plus_multiple({}, a.slopes, b.first);
    case Op::shift_left: return plus_multiple({}, a.slopes, power);
    case Op::shift_right:
    case Op::shift_right_signed: return slopes_of_quotient(a, power, op == Op::shift_right_signed);
    case Op::divide:
    case Op::divide_signed: return slopes_of_quotient(a, b.first, op == Op::divide_signed);
    case Op::remainder:
    case Op::remainder_signed:
      return slopes_if(slopes_of_quotient(a, b.first, op == Op::remainder_signed).has_value(), {});
    case Op::zero_extend: return slopes_if(int{primitive.bits} == a.bits || unless_it_wraps(a, false), a.slopes);
    case Op::sign_extend: return slopes_if(unless_it_wraps(a, true).has_value(), a.slopes);
    case Op::extract: return slopes_if(primitive.value == 0 && primitive.bits % 8 == 0, a.slopes);
    default: return std::nullopt;
  }
}

std::optional<Word> AffineValues::apply(const term::Primitive& primitive, const Words& operands, uint64_t plain) {
  int bits = primitive.operand_bits;
  auto a = slopes_of(operands[0], bits);
  auto b = a ? slopes_of(operands[1], bits) : std::nullopt;
  auto slopes = b ? slopes_after(primitive, {operands[0].bits, *a, bits}, {operands[1].bits, *b, bits}) : std::nullopt;
  bool has_whole_bytes = primitive.bits % 8 == 0 || slopes == Slopes{};
  return slopes && has_whole_bytes ? std::optional(make({plain, *slopes, primitive.bits})) : std::nullopt;
}

}  // namespace ptxlab::cpu
