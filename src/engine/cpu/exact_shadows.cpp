// An exact shadow is the value that a float would have if nothing had been rounded. Each float step makes one from the
// shadows of its operands, and a float with none, such as an input, is exactly its bits.
//
// Floats travel as integers: packed in pairs, shuffled word by word, copied byte by byte. So the lowest byte of a float
// carries a tag that names its shadow, and a step that moves bytes moves their tags. A shadow remembers the bits that
// it was made for, and counts only while they are unchanged but for the sign.
//
// The shadows steer. They decide comparisons and conversions to integers, and a float's bits are its shadow, rounded
// once. So the run takes the branches that the mathematics takes, and code that works on a float's bits sees the same
// bits on both sides if the mathematics so far was the same.
#include "engine/cpu/exact_shadows.hpp"

#include "base/bytes.hpp"

namespace ptxlab::cpu {
namespace {

using term::Op;

// A byte keeps its tag where the other operand leaves it as it is.
Tags merged(const std::array<Tags, 3>& tags, const std::array<uint64_t, 3>& values, uint64_t neutral) {
  Tags result{};
  for (size_t byte = 0; byte < result.size(); ++byte)
    for (size_t own : {0, 1})
      if (tags.at(own)[byte] != 0 && (values.at(1 - own) >> 8 * byte & 0xff) == neutral)
        result[byte] = tags.at(own)[byte];
  return result;
}

}  // namespace

// The user's line: for a step in a system header, that of the call that led there.
uint32_t ExactShadows::place_of(const Warp& warp, int lane, const Step& step) {
  auto place = [&](const Step& of) {
    auto [known, is_new] = places_.try_emplace(&of, 0);
    if (is_new && !is_system_header(program().source_of(of).file)) {
      known->second = static_cast<uint32_t>(findings_.error_places.size());
      findings_.error_places.push_back(program().place_of(of));
    }
    return known->second;
  };
  uint32_t found = place(step);
  const Path& path = *std::ranges::find_if(warp.paths, [&](const Path& each) { return has_lane(each.lanes, lane); });
  for (size_t depth = path.callers.size(); found == 0 && depth-- > 0;)
    found = place(program().steps[path.callers[depth]]);
  return found;
}

void ExactShadows::note_bit_trick(const Warp& warp, int lane, const Step& step) {
  if (!findings_.bit_trick.empty()) return;
  uint32_t place = place_of(warp, lane, step);
  findings_.bit_trick = place == 0 ? program().place_of(step) : findings_.error_places[place];
}

ShadowedFloat ExactShadows::float_in(uint64_t bits, const Tags& tags, Format format, const Warp& warp, int lane,
                                     const Step& step) {
  if (numbers_.fits({bits, tags[0]}, format)) return {bits, tags[0]};
  if (format == Format::f32 && (bits & 0xffff) == 0 && numbers_.fits({bits >> 16, tags[2]}, Format::bf16))
    return {bits, tags[2]};
  if (tags[0] != 0 && numbers_.at(tags[0]).is_rounded) note_bit_trick(warp, lane, step);
  return {bits};
}

// 0 unless these bits are one float with a shadow.
ShadowId ExactShadows::shadow_of_whole(uint64_t bits, const Tags& tags) const {
  return tags[0] != 0 && numbers_.fits({bits, tags[0]}, numbers_.at(tags[0]).format) ? tags[0] : 0;
}

// Floats of one sign are in the order of their bits, which is how atomicMax is made to take them.
Tags ExactShadows::extreme(Op op, const std::array<Tags, 3>& tags, const std::array<uint64_t, 3>& values,
                           uint64_t result) const {
  if (values[0] != values[1]) return tags.at(result == values[0] ? 0 : 1);
  ShadowId first = shadow_of_whole(values[0], tags[0]);
  ShadowId second = shadow_of_whole(values[1], tags[1]);
  if (first == 0 || second == 0) return tags.at(first == 0 ? 1 : 0);
  bool wants_least = op == Op::minimum || op == Op::minimum_signed;
  return tags.at((numbers_.compare_magnitudes(first, second) < 0) == wants_least ? 0 : 1);
}

// The tags of an integer step's result.
Tags ExactShadows::moved(const Warp& warp, int lane, const Step& step, uint64_t& result) {
  const term::Primitive& primitive = step.primitive;
  std::array<uint64_t, 3> values{};
  std::array<Tags, 3> tags{};
  for (int index = 0; index < operand_count(primitive.op); ++index) {
    values.at(index) = warp.values[step.operands[index]][lane];
    tags.at(index) = in_register(warp, step.operands[index], lane);
  }
  auto whole_float = [&](size_t index) { return shadow_of_whole(values.at(index), tags.at(index)); };
  auto is_rounded = [&](size_t index) { return whole_float(index) != 0 && numbers_.at(whole_float(index)).is_rounded; };
  auto shift = static_cast<int64_t>(primitive.op == Op::extract ? primitive.value : std::min<uint64_t>(values[1], 64));
  switch (primitive.op) {
    case Op::zero_extend:
    case Op::sign_extend: return tags[0];
    case Op::select: return tags.at(2 - values[0]);
    case Op::concatenate: {
      int low = primitive.bits - primitive.operand_bits;
      Tags both = low % 8 == 0 ? shifted(tags[0], low / 8, primitive.bits) : Tags{};
      std::copy_n(tags[1].begin(), (low + 7) / 8, both.begin());
      return both;
    }
    case Op::shift_left:
      if (shift % 8 == 0) return shifted(tags[0], shift / 8, primitive.bits);
      break;
    case Op::extract:
    case Op::shift_right:
    case Op::shift_right_signed:
      if (shift + 1 == primitive.operand_bits || primitive.bits < 8) return {};
      if (shift % 8 != 0) break;
      // To keep only the high end of a float is to round it.
      if (shift != 0 && is_rounded(0) && numbers_.at(tags[0][0]).format == Format::f32 &&
          primitive.operand_bits == 32 && primitive.bits > 8)
        note_bit_trick(warp, lane, step);
      return shifted(tags[0], -shift / 8, primitive.bits);
    case Op::bit_and:
      if ((values[1] & 0xff) != 0xff && values[1] > 0xffff && values[1] != uint64_t{1} << (primitive.bits - 1) &&
          is_rounded(0) && bits_of(numbers_.at(tags[0][0]).format) == primitive.bits)
        note_bit_trick(warp, lane, step);
      return merged(tags, values, 0xff);
    case Op::bit_or:
    case Op::bit_xor: return merged(tags, values, 0);
    case Op::equal:
      // A compare-and-swap must fail if the shadow has changed, even by too little to show in the bits.
      if (options_.steers && result == 1 && (is_rounded(0) || is_rounded(1)) && values[0] != 0)
        result = whole_float(0) != 0 && whole_float(1) != 0 && numbers_.compare_magnitudes(tags[0][0], tags[1][0]) == 0
                     ? 1
                     : 0;
      return {};
    case Op::minimum:
    case Op::minimum_signed:
    case Op::maximum:
    case Op::maximum_signed: return extreme(primitive.op, tags, values, result);
    default: break;
  }
  if (is_rounded(0) || is_rounded(1)) note_bit_trick(warp, lane, step);
  return primitive.op == Op::add ? merged(tags, values, 0) : Tags{};
}

void ExactShadows::compute(const Warp& warp, uint32_t lanes, const Step& step, Lanes& results) {
  const term::Primitive& primitive = step.primitive;
  bool takes_floats = primitive.takes_floats() || (primitive.op == Op::approximate && primitive.format != Format::none);
  ++findings_.work;
  if (!takes_floats && !primitive.gives_float()) {
    uint32_t tagged = 0;
    for (Slot operand : step.operands.first_three()) tagged |= lanes & register_of(warp, operand).tagged;
    for (int lane : LanesOf(tagged)) set_register(warp, step.result, lane, moved(warp, lane, step, results[lane]));
    clear_register(warp, step.result, lanes & ~tagged);
    return;
  }
  if (numbers_.needs_collection()) collect();
  for (int lane : LanesOf(lanes)) {
    ShadowNumbers::Operands operands{};
    for (int index = 0; index < operand_count(primitive.op); ++index) {
      Slot slot = step.operands[index];
      operands[index] = {warp.values[slot][lane]};
      if (const Register& held = register_of(warp, slot); takes_floats && has_lane(held.tagged, lane))
        operands[index] = float_in(operands[index].bits, (*held.tags)[lane], primitive.format, warp, lane, step);
    }
    ShadowedFloat result =
        numbers_.apply(primitive, operands, results[lane], options_.steers ? 0 : place_of(warp, lane, step));
    results[lane] = result.bits;
    set_register(warp, step.result, lane, {result.shadow});
  }
}

void ExactShadows::collect() {
  numbers_.sweep(each_tag([&](ShadowId id) { numbers_.mark(id); }));
}

std::vector<ShadowedOutput> ExactShadows::outputs_in(const Region& region) {
  std::string_view bytes(region.data, region.size);
  std::vector<ShadowedOutput> outputs;
  auto add = [&](uint64_t offset, Format format, ShadowedFloat number) {
    outputs.push_back({offset, format, numbers_.exact_value(number, format), numbers_.at(number.shadow).error_place});
  };
  auto bits_at = [&](uint64_t offset, Format format) {
    return read_scalar(bytes, offset, integer_type(bits_of(format) / 8, false));
  };
  std::vector<bool> is_shadowed(region.size);
  for (uint64_t offset = 0; offset < region.size; offset += 2) {
    const ShadowId* tag = tags_at(region.data + offset);
    if (!tag || *tag == 0) continue;
    Format format = numbers_.at(*tag).format;
    if (offset + bits_of(format) / 8 > region.size || !numbers_.fits({bits_at(offset, format), *tag}, format)) continue;
    add(offset, format, {bits_at(offset, format), *tag});
    is_shadowed[offset] = true;
  }
  if (region.buffer->role != Buffer::Role::input) {
    region.buffer->element.each_scalar(region.size, [&](uint64_t offset, const Field& field) {
      if (!is_float(field.type) || is_shadowed[offset]) return;
      Format format = format_of(field.type);
      if (numbers_.is_constant(format, bits_at(offset, format))) add(offset, format, {bits_at(offset, format)});
    });
  }
  std::ranges::sort(outputs, {}, &ShadowedOutput::offset);
  return outputs;
}

}  // namespace ptxlab::cpu
