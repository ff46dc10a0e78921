#include "engine/cpu/unknown_bits.hpp"

#include "base/bytes.hpp"

namespace ptxlab::cpu {

using algebra::Logic;
using algebra::Real;
using term::Op;

namespace {

// In its first two operands. Doubles hand on the payload of one NaN or the other.
bool is_symmetric(const term::Primitive& primitive) {
  if (primitive.format == Format::f64) return false;
  constexpr std::array others = {Op::add, Op::multiply, Op::equal, Op::float_add, Op::float_multiply, Op::float_fma};
  return primitive.is_in(term::OpTraits::Family::logic) || primitive.is_in(term::OpTraits::Family::extreme) ||
         std::ranges::count(others, primitive.op) > 0;
}

}  // namespace

int UnknownBits::width_of(size_t operand) const {
  if (operand == 0) return primitive_.operand_bits;
  if (primitive_.op == Op::select) return primitive_.bits;
  return primitive_.op == Op::concatenate ? primitive_.bits - primitive_.operand_bits : primitive_.operand_bits;
}

std::optional<Tags> UnknownBits::moved(const Words& operands) const {
  const Tags own = shifted(operands[0].tags, 0, width_of(0));
  int bits = primitive_.bits;
  auto count = static_cast<int64_t>(std::min<uint64_t>(operands[1].bits, 64));
  bool shifts_bytes = operands[1].is_known() && count % 8 == 0 && bits % 8 == 0;
  bool has_known_sign = own.at((width_of(0) - 1) / 8) == 0;
  switch (primitive_.op) {
    case Op::zero_extend: return own;
    case Op::sign_extend: return has_known_sign ? std::optional(own) : std::nullopt;
    case Op::select:
      return operands[0].is_known() ? std::optional(shifted(operands.at(2 - operands[0].bits).tags, 0, bits))
                                    : std::nullopt;
    case Op::concatenate: {
      if (width_of(1) % 8 != 0) return std::nullopt;
      Tags both = shifted(own, width_of(1) / 8, bits);
      std::copy_n(operands[1].tags.begin(), width_of(1) / 8, both.begin());
      return both;
    }
    case Op::extract: {
      auto first = static_cast<int64_t>(primitive_.value);
      Tags part = shifted(own, -first / 8, static_cast<int>(first % 8) + bits);
      return (first % 8 == 0 && bits % 8 == 0) || !has_tag(part) ? std::optional(part) : std::nullopt;
    }
    case Op::shift_left: return shifts_bytes ? std::optional(shifted(own, count / 8, bits)) : std::nullopt;
    case Op::shift_right: return shifts_bytes ? std::optional(shifted(own, -count / 8, bits)) : std::nullopt;
    default: return std::nullopt;
  }
}

// Negates the float that ends at this byte, or takes its absolute value.
bool UnknownBits::change_sign(Tags& tags, size_t top_byte) {
  size_t bytes = UnknownValues::byte_of(tags.at(top_byte)) + 1;
  const Unknown* value = bytes <= top_byte + 1 ? values_.float_at(tags, top_byte + 1 - bytes) : nullptr;
  if (!value || static_cast<size_t>(bits_of(value->format)) != 8 * bytes) return false;
  Real result = values_.reals().negate(value->real);
  if (primitive_.op == Op::bit_and) result = values_.reals().maximum(value->real, result);
  std::copy_n(values_.computed(result, value->format).tags.begin(), bytes, &tags.at(top_byte + 1 - bytes));
  return true;
}

// Where each unknown byte meets a known one that keeps it, wipes it out, or changes only a float's sign.
std::optional<Tags> UnknownBits::bytewise(const Words& operands) {
  Op op = primitive_.op;
  if (!primitive_.is_in(term::OpTraits::Family::logic)) return std::nullopt;
  Tags result{};
  for (size_t byte = 0; static_cast<int>(8 * byte) < primitive_.bits; ++byte) {
    size_t own = operands[0].tags[byte] != 0 ? 0 : 1;
    if (operands.at(own).tags[byte] == 0) continue;
    if (operands.at(1 - own).tags[byte] != 0) return std::nullopt;
    uint64_t mask = operands.at(1 - own).bits >> 8 * byte & 0xff;
    uint64_t ones = low_bits(std::min(8, primitive_.bits - static_cast<int>(8 * byte)));
    if ((op == Op::bit_and && mask == 0) || (op == Op::bit_or && mask == ones)) continue;
    result[byte] = operands.at(own).tags[byte];
    if (mask == (op == Op::bit_and ? ones : 0)) continue;
    bool is_of_sign = (op == Op::bit_and && mask == 0x7f) || (op == Op::bit_xor && mask == 0x80);
    if (!is_of_sign || !change_sign(result, byte)) return std::nullopt;
  }
  return result;
}

std::optional<Real> UnknownBits::truth_in(const Word& word) {
  if (word.is_known()) return values_.reals().number(word.bits);
  const Unknown& value = values_.at(word.tags[0]);
  return value.kind == Unknown::Kind::truth ? std::optional(value.real) : std::nullopt;
}

std::optional<Word> UnknownBits::logic(const Words& operands) {
  if (primitive_.bits != 1 || !primitive_.is_in(term::OpTraits::Family::logic)) return std::nullopt;
  auto a = truth_in(operands[0]);
  auto b = truth_in(operands[1]);
  if (!a || !b) return std::nullopt;
  Op op = primitive_.op;
  return floats_.truth(values_.reals().combine(op == Op::bit_and  ? Logic::both
                                               : op == Op::bit_or ? Logic::either
                                                                  : Logic::just_one,
                                               *a, *b));
}

std::optional<Word> UnknownBits::choice_of_pairs(const Real& condition, const Words& operands, Format format) {
  int bits = bits_of(format);
  Word both;
  for (int first : {0, bits}) {
    auto half_of = [&](const Word& word) {
      return Word{word.bits >> first & low_bits(bits), shifted(word.tags, -first / 8, bits)};
    };
    auto chosen = floats_.choose(condition, half_of(operands[1]), half_of(operands[2]), format);
    if (!chosen) return std::nullopt;
    both.bits |= chosen->bits << first;
    std::copy_n(chosen->tags.begin(), bits / 8, both.tags.begin() + first / 8);
  }
  return both;
}

// Between floats or truths.
std::optional<Word> UnknownBits::choice(const Words& operands) {
  auto condition = primitive_.op == Op::select ? truth_in(operands[0]) : std::nullopt;
  if (!condition) return std::nullopt;
  if (primitive_.bits == 1) {
    auto a = truth_in(operands[1]);
    auto b = truth_in(operands[2]);
    return a && b ? std::optional(floats_.truth(values_.reals().select(*condition, *a, *b))) : std::nullopt;
  }
  if (!is_over_reals()) return std::nullopt;
  // Only its type says whether a choice between two constants is of floats.
  Format format = primitive_.bits == 64 ? Format::f64 : Format::f32;
  bool is_of_floats = operands[1].is_known() && operands[2].is_known() &&
                      step_.origin->has_modifier(primitive_.bits == 64 ? "f64" : "f32");
  for (size_t index : {1, 2}) {
    if (const Unknown* value = values_.float_at(operands.at(index).tags, 0)) {
      format = value->format;
      is_of_floats = true;
    }
  }
  if (is_of_floats && 2 * bits_of(format) == primitive_.bits) return choice_of_pairs(*condition, operands, format);
  if (!is_of_floats || bits_of(format) != primitive_.bits) return std::nullopt;
  return floats_.choose(*condition, operands[1], operands[2], format);
}

Word UnknownBits::opaque(const Words& operands) {
  auto lost = [&](Tag tag) { return Word{0, shifted(repeated_tag(tag), 0, primitive_.bits)}; };
  algebra::Reals& reals = values_.reals();
  std::array<algebra::Fingerprint, 3> arguments;
  std::array<algebra::Fingerprint, std::tuple_size_v<Tags>> parts;
  for (int index = 0; index < operand_count(primitive_.op); ++index) {
    const Word& word = operands.at(index);
    if (Tag tag = values_.lost_in(word); tag != 0) return lost(tag);
    // Says, for each byte, its bits or which byte it is of what kind of unknown, and whether that is the last one's.
    algebra::Residue pattern = 0;
    size_t count = 0;
    for (size_t byte = 0; byte < word.tags.size(); ++byte) {
      Tag tag = word.tags[byte];
      pattern <<= 12;
      if (tag == 0) {
        pattern |= word.bits >> 8 * byte & 0xff;
        continue;
      }
      const Unknown& value = values_.at(tag);
      if (value.kind == Unknown::Kind::computed_float)
        return lost(values_.lose(primitive_.op == Op::select ? "chooses by the data between a float and something else"
                                                             : "works on the bits of a computed float",
                                 &program_, &step_));
      bool continues = byte > 0 && word.tags[byte - 1] / 8 == tag / 8;
      if (!continues) parts[count++] = value.real;
      pattern |= 0x800 | static_cast<int>(value.kind) << 8 | static_cast<int>(value.format) << 4 | (continues ? 8 : 0) |
                 UnknownValues::byte_of(tag);
    }
    arguments.at(index) = reals.apply(algebra::Residue{1} << 127 | pattern, std::span(parts).first(count));
  }
  if (is_symmetric(primitive_) && arguments[1].residue < arguments[0].residue) std::swap(arguments[0], arguments[1]);
  Real result = reals.apply(name_of_function(primitive_), std::span(arguments).first(operand_count(primitive_.op)));
  if (primitive_.gives_float() && is_over_reals()) return values_.computed(std::move(result), primitive_.format);
  return values_.make({std::move(result), primitive_.bits == 1 ? Unknown::Kind::truth : Unknown::Kind::integer},
                      primitive_.bits);
}

Word UnknownBits::apply(const Words& operands, uint64_t plain) {
  if (auto tags = moved(operands)) return {plain, *tags};
  if (auto result = logic(operands)) return *result;
  if (auto tags = bytewise(operands)) return {plain, *tags};
  if (auto result = choice(operands)) return *result;
  return opaque(operands);
}

}  // namespace ptxlab::cpu
