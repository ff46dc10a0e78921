// Every byte that depends on the inputs has a tag, and so has every byte that is undefined. The run goes on only while
// no such byte decides a loop, an address or a vote. So the threads do the same for all inputs, the checks for races
// and overruns hold for all of them, and each output ends as an expression in the inputs. In a proof about bits a
// float is bits like any other, and each operation on it is a function of which nothing is known.
#include "engine/cpu/unknowns.hpp"

#include <cstring>

#include "base/bytes.hpp"
#include "engine/cpu/unknown_bits.hpp"

namespace ptxlab::cpu {

using semantics::Space;

Unknowns::Unknowns(algebra::Reals& reals, std::vector<UnknownArgument> parameters, bool is_over_reals)
    : is_over_reals_(is_over_reals),
      values_(reals),
      parameters_(std::move(parameters)),
      found_by_atomic_(values_.lose("uses what an atomic returned, which depends on the order of the threads")) {
  set_undefined(values_.lose("may use a value that was never set"));
}

void Unknowns::make_unknown(const Region& region, size_t name) {
  inputs_[region.data] = {region.size, name, region.buffer->element.with_gaps()};
}

void Unknowns::stand_for_all_parts(const GridCut& cut, Footprints& footprints, size_t side) {
  affine_.emplace(values_, cut);
  footprints_ = &footprints;
  side_ = side;
}

void Unknowns::name_bytes(const Input& input, uint64_t begin, std::span<Tag> tags) {
  uint64_t end = begin + tags.size();
  for (uint64_t start = begin - begin % input.element.size; start < end; start += input.element.size) {
    for (const Field& field : input.element.fields) {
      uint64_t step = size_of(field.type);
      uint64_t first = start + field.offset;
      uint64_t skipped = begin > first ? (begin - first) / step : 0;
      for (uint64_t at = first + skipped * step; at < std::min(end, first + field.count * step); at += step) {
        // A float is the same number in any format. The bytes of an integer depend on its type.
        bool is_real = is_float(field.type) && is_over_reals_;
        uint64_t name = input.name << 8 | (is_real ? 0 : 1 + static_cast<uint64_t>(field.type));
        Word word = values_.make(
            {values_.reals().input(name, at), is_real ? Unknown::Kind::input_float : Unknown::Kind::integer,
             is_real ? format_of(field.type) : Format::none},
            static_cast<int>(8 * step));
        for (uint64_t byte = std::max(at, begin); byte < std::min(at + step, end); ++byte)
          tags[byte - begin] = word.tags.at(byte - at);
      }
    }
  }
}

// Each region starts a page.
std::unique_ptr<Shadows::Page> Unknowns::first_page(const char* start) {
  auto next = inputs_.upper_bound(start);
  if (next == inputs_.begin()) return nullptr;
  const auto& [data, input] = *std::prev(next);
  auto offset = static_cast<uint64_t>(start - data);
  if (offset >= input.size) return nullptr;
  auto page = std::make_unique<Page>();
  page->tags.fill(undefined());
  name_bytes(input, offset, std::span(page->tags).first(std::min(page_bytes, input.size - offset)));
  return page;
}

void Unknowns::start_block(const semantics::Program& program, const std::vector<Warp>& warps,
                           const std::vector<Region>& regions) {
  Shadows::start_block(program, warps, regions);
  regions_ = &regions;
  const char* parameters = regions[0].data;
  fill(parameters, regions[0].size, 0);
  for (const UnknownArgument& argument : parameters_) {
    std::vector<Tag> tags(std::min(argument.bytes, regions[0].size - argument.offset), undefined());
    name_bytes({tags.size(), argument.name, argument.element.with_gaps()}, 0, tags);
    for (size_t byte = 0; byte < tags.size(); ++byte) fill(parameters + argument.offset + byte, 1, tags[byte]);
  }
  for (const Region& region : std::span(regions).first(program.objects.size()))
    if (region.space == Space::shared || region.space == Space::local)
      fill(region.data, std::max(region.size, region.thread_stride * warps.size() * lane_count), undefined());
  for (const Warp& warp : warps) {
    for (Slot slot = semantics::slots::first_free; slot < program.slot_bits.size(); ++slot)
      register_of(warp, slot).unset = UINT32_MAX;
    for (auto [slot, value] : program.constants) clear_register(warp, slot, UINT32_MAX);
    for (const semantics::Object& object : program.objects) clear_register(warp, object.address, UINT32_MAX);
    for (Slot axis = 0; affine_ && axis < 3; ++axis) {
      Slot slot = semantics::slots::block + axis;
      Tags tags = affine_->block_index(axis, warp.values[slot][0]).tags;
      for (int lane = 0; lane < lane_count; ++lane) set_register(warp, slot, lane, tags);
    }
    for (auto [slot, offset] : program.parameters) {
      Tags tags = in_memory(parameters + offset, program.slot_bits[slot] / 8);
      for (int lane = 0; lane < lane_count; ++lane) set_register(warp, slot, lane, tags);
    }
  }
}

// Nearly all of a product is sums, products and conversions of floats that are unknown. Returns the lanes that it did.
uint32_t Unknowns::compute_plainly(const Warp& warp, uint32_t lanes, const Step& step, Lanes& results) {
  using term::Op;
  const term::Primitive& primitive = step.primitive;
  const Op op = primitive.op;
  if (op != Op::float_fma && op != Op::float_add && op != Op::float_multiply && op != Op::float_convert) return 0;
  algebra::Reals& reals = values_.reals();
  uint32_t done = 0;
  for (int lane : LanesOf(lanes)) {
    std::array<const algebra::Real*, 3> in{};
    int count = 0;
    for (; count < operand_count(op); ++count) {
      const Unknown* value = values_.float_at(in_register(warp, step.operands[count], lane), 0);
      if (!value || value->format != primitive.format) break;
      in[count] = &value->real;
    }
    if (count < operand_count(op)) continue;
    algebra::Real result = op == Op::float_fma        ? reals.add(reals.multiply(*in[0], *in[1]), *in[2])
                           : op == Op::float_add      ? reals.add(*in[0], *in[1])
                           : op == Op::float_multiply ? reals.multiply(*in[0], *in[1])
                                                      : *in[0];
    set_register(warp, step.result, lane, values_.computed(std::move(result), primitive.result_format()).tags);
    results[lane] = 0;
    done |= 1U << lane;
  }
  return done;
}

void Unknowns::compute(const Warp& warp, uint32_t lanes, const Step& step, Lanes& results) {
  const term::Primitive& primitive = step.primitive;
  auto [a, b, c] = step.operands.first_three();
  bool is_approximate = primitive.op == term::Op::approximate;
  bool is_of_floats = is_over_reals_ && (primitive.involves_floats() || is_approximate);
  uint32_t unknown = lanes & (unknown_lanes(warp, a) | unknown_lanes(warp, b) | unknown_lanes(warp, c));
  uint32_t affected = is_of_floats || is_approximate ? lanes : unknown;
  // Which NaN it is, only a GPU knows.
  for (int lane : LanesOf(primitive.gives_float() ? lanes & ~affected : 0))
    affected |= is_nan(primitive.result_format(), results[lane]) ? 1U << lane : 0;
  clear_register(warp, step.result, lanes & ~affected);
  if (affected == 0) return;
  // While a branch is followed both ways, some values are held where a collection would not see them.
  if (guarded_stores_.empty() && values_.needs_collection())
    values_.sweep(each_tag([&](Tag tag) { values_.mark(tag); }));
  if (is_of_floats) affected &= ~compute_plainly(warp, unknown, step, results);
  bool converts_integer = primitive.gives_float() && !primitive.takes_floats();
  UnknownBits bits(values_, floats_, program(), step, primitive);
  for (int lane : LanesOf(affected)) {
    Words operands = {word_in(warp, a, lane), word_in(warp, b, lane), word_in(warp, c, lane)};
    std::optional<Word> result = affine_ ? affine_->apply(primitive, operands, results[lane]) : std::nullopt;
    if (!result)
      result = is_of_floats && !(converts_integer && has_lane(unknown, lane))
                   ? floats_.apply(program(), step, operands, results[lane])
                   : bits.apply(operands, results[lane]);
    results[lane] = result->bits;
    set_register(warp, step.result, lane, result->tags);
  }
}

Word Unknowns::word_at(const char* data, uint64_t bytes) {
  Word word{0, in_memory(data, bytes)};
  std::memcpy(&word.bits, data, bytes);
  return word;
}

bool Unknowns::before_store(const Warp& warp, int lane, const Step& step, char* data) {
  Word old = word_at(data, step.bytes);
  if (!guarded_stores_.empty()) note_guarded_store(data, {&step, lane, step.bytes, old});
  Word stored = word_in(warp, step.operands[1], lane);
  for (size_t byte = 0; byte < step.bytes; ++byte)
    if (!values_.is_same_byte(old, values_, stored, byte)) return true;
  return false;
}

void Unknowns::after_atomic(const Warp& warp, Slot slot, int lane) {
  set_register(warp, slot, lane, repeated_tag(found_by_atomic_));
}

void Unknowns::give_up(const Step& step, const std::string& what) const {
  throw Undecided(sformat("{} at {}", what, program().place_of(step)));
}

void Unknowns::require_known(const Warp& warp, uint32_t lanes, const Step& step, Slot slot) const {
  lanes &= unknown_lanes(warp, slot);
  if (lanes == 0) return;
  if (Tag lost = values_.lost_in(word_in(warp, slot, *LanesOf(lanes))); lost != 0)
    throw Undecided(values_.reason_for(lost));
  give_up(step, step.kind == Step::Kind::branch ? "does more than compute, load and store behind a branch on the data"
                : step.effects().accesses_memory() ? "makes an address from the data"
                                                   : "votes or shuffles by the data");
}

void Unknowns::require_known(const Step& step, const char* data, uint64_t bytes) {
  for (uint64_t at = 0; at < bytes; ++at)
    if (!word_at(data + at, 1).is_known()) give_up(step, "has a tensor map that is made from the data");
}

// What outlasts the launch must be among the buffers, and must not depend on the order of the atomics.
void Unknowns::check_targets(const Warp& warp, uint32_t lanes, const Step& step) {
  bool is_atomic = step.kind == Step::Kind::atomic;
  if (is_atomic && (step.primitive.op == term::Op::constant || (step.primitive.gives_float() && !is_over_reals_)))
    give_up(step, "has an atomic whose order matters");
  if (!is_atomic && step.space != Space::global && step.space != Space::generic) return;
  for (int lane : LanesOf(lanes)) {
    uint64_t address = warp.values[step.operands[0]][lane] + static_cast<uint64_t>(step.offset);
    size_t index = program().index_at(address);
    if (index >= regions_->size() || (*regions_)[index].is_grid_workspace) continue;
    const Region& region = (*regions_)[index];
    if (region.space == Space::global && (!region.buffer || region.buffer->is_variable))
      give_up(step, "keeps state for later launches");
    if (is_atomic && atomics_.try_emplace(region.data, step.primitive).first->second != step.primitive)
      give_up(step, "mixes kinds of atomics");
  }
}

void Unknowns::note_footprint(const Warp& warp, uint32_t lanes, const Step& step, Slot address) {
  bool is_copy = step.kind == Step::Kind::async_copy;
  int64_t alignment = std::max(step.alignment, step.bytes);
  if (!is_copy && step.space != Space::global && step.space != Space::generic && step.space != Space::constant) {
    require_known(warp, lanes, step, address);
    return;
  }
  for (int lane : LanesOf(lanes)) {
    uint64_t bytes = is_copy ? std::min<uint64_t>(warp.values[step.operands[2]][lane], step.bytes) : step.bytes;
    uint64_t first = warp.values[address][lane] + static_cast<uint64_t>(step.offset);
    size_t index = program().index_at(first);
    const Region* region = index < regions_->size() ? &(*regions_)[index] : nullptr;
    auto slopes = affine_->slopes_of(word_in(warp, address, lane), 64);
    bool repeats = slopes && std::ranges::all_of(*slopes, [&](int64_t slope) { return slope % alignment == 0; });
    if (repeats && bytes > 0)
      repeats = region && region->buffer && !region->buffer->is_variable
                    ? footprints_->note(side_, {region->buffer, first - region->base, bytes, *slopes,
                                                !is_copy && step.effects().writes_memory})
                    : slopes == Slopes{};
    if (!repeats) give_up(step, "has an access that the other parts of the grid do not repeat");
  }
}

void Unknowns::see(const Warp& warp, uint32_t lanes, const Step& step, size_t /*index*/) {
  if (step.kind == Step::Kind::compute || step.kind == Step::Kind::branch) return;
  if (step.kind == Step::Kind::print) give_up(step, "prints");
  if (step.kind == Step::Kind::active_lanes && lanes != warp.live) give_up(step, "asks which lanes run together");
  bool writes = step.kind == Step::Kind::store || step.kind == Step::Kind::atomic;
  size_t payload = writes ? 1 : step.kind == Step::Kind::exchange ? 0 : SIZE_MAX;
  size_t address = !affine_ || !step.effects().accesses_memory() ? SIZE_MAX
                   : step.kind == Step::Kind::async_copy         ? 1
                                                                 : 0;
  for (size_t operand = 0; operand < step.operands.size(); ++operand)
    if (operand != payload && operand != address) require_known(warp, lanes, step, step.operands[operand]);
  if (address != SIZE_MAX) note_footprint(warp, lanes, step, step.operands[address]);
  if (writes) check_targets(warp, lanes, step);
}

// From the start of the words: a whole float, one byte, or none.
size_t Unknowns::count_same_bytes(const Word& own, Unknowns& other, const Word& theirs, size_t bytes) {
  const Unknown* first = values_.float_at(own.tags, 0);
  const Unknown* second = other.values_.float_at(theirs.tags, 0);
  if (!first && !second) {
    bool is_rounded = own.tags[0] != 0 && values_.at(own.tags[0]).kind == Unknown::Kind::computed_float;
    return !is_rounded && values_.is_same_byte(own, other.values_, theirs, 0) ? 1 : 0;
  }
  Format format = (first ? first : second)->format;
  size_t size = bits_of(format) / 8;
  auto real_in = [&](Unknowns& side, const Word& word) {
    return side.floats_.real_in({word.bits & low_bits(bits_of(format)), shifted(word.tags, 0, bits_of(format))},
                                format);
  };
  auto a = real_in(*this, own);
  auto b = real_in(other, theirs);
  return size <= bytes && a && b && values_.reals().are_same_output(*a, *b) ? size : 0;
}

std::optional<uint64_t> Unknowns::first_mismatch(const Region& own, Unknowns& other, const Region& theirs) {
  for (uint64_t at = 0; at < own.size;) {
    uint64_t rest = std::min(own.size - at, page_bytes - at % page_bytes);
    if (!is_written(own.data + at) && !other.is_written(theirs.data + at) &&
        std::memcmp(own.data + at, theirs.data + at, rest) == 0) {
      at += rest;
      continue;
    }
    for (uint64_t end = at + rest; at < end;) {
      uint64_t bytes = std::min<uint64_t>(own.size - at, std::tuple_size_v<Tags>);
      size_t same =
          count_same_bytes(word_at(own.data + at, bytes), other, other.word_at(theirs.data + at, bytes), bytes);
      if (same == 0) return at;
      at += same;
    }
  }
  return std::nullopt;
}

std::string Unknowns::loss_at(const Region& region, uint64_t offset) {
  Tag lost = values_.lost_in(word_at(region.data + offset, 1));
  return lost == 0 ? "" : values_.reason_for(lost);
}

}  // namespace ptxlab::cpu
