// A branch on the data is followed both ways, up to the step at which the ways meet again. Each register and each byte
// of memory that either way wrote then becomes a choice between the two. The checks see the accesses of both ways, so
// they can only find too much. Between the branch and that step there may be no loop, call, barrier or atomic.
#include <cstring>

#include "engine/cpu/unknown_bits.hpp"
#include "engine/cpu/unknowns.hpp"

namespace ptxlab::cpu {
namespace {

// Of one outermost branch. Ways that cross could otherwise take a time that doubles with each.
constexpr uint64_t most_steps_both_ways = 200'000;

// The first step that all ways from the branch reach, or 0.
uint32_t meeting_step(const semantics::Program& program, uint32_t branch) {
  uint32_t end = branch + 1;
  for (uint32_t index = branch; index < end; ++index) {
    const Step& step = program.steps[index];
    if (step.kind == Step::Kind::branch && step.target > index)
      end = std::max(end, step.target);
    else if (step.kind != Step::Kind::compute && step.kind != Step::Kind::load && step.kind != Step::Kind::store)
      return 0;
  }
  return end;
}

}  // namespace

Word Unknowns::choose(const Word& condition, const Word& taken, const Word& other, int bits, const Step& writer) {
  bool is_same = true;
  for (int byte = 0; 8 * byte < bits && is_same; ++byte) is_same = values_.is_same_byte(taken, values_, other, byte);
  if (is_same || condition.is_known()) return is_same || condition.bits != 0 ? taken : other;
  term::Primitive select{.op = term::Op::select, .bits = static_cast<uint8_t>(bits), .operand_bits = 1};
  return UnknownBits(values_, floats_, program(), writer, select).apply({condition, taken, other}, 0);
}

void Unknowns::set_word(char* data, uint64_t bytes, const Word& word) {
  std::memcpy(data, &word.bits, bytes);
  set_memory(data, bytes, word.tags);
}

void Unknowns::note_guarded_store(char* data, const GuardedStore& store) {
  GuardedStores& stores = guarded_stores_.back();
  auto place = stores.try_emplace(data, store).first;
  bool overlaps = (place != stores.begin() && std::prev(place)->first + std::prev(place)->second.bytes > data) ||
                  (std::next(place) != stores.end() && data + store.bytes > std::next(place)->first);
  if (overlaps || place->second.bytes != store.bytes || place->second.lane != store.lane)
    give_up(*store.step, "has overlapping stores that depend on the data");
}

void Unknowns::follow(Machine& machine, Warp& warp, uint32_t lanes, uint32_t index, uint32_t end) {
  while (lanes != 0 && index != end) {
    const Step& step = program().steps[index];
    if (++steps_both_ways_ > most_steps_both_ways) give_up(step, "has too many branches on the data");
    if (step.kind != Step::Kind::branch) {
      see(warp, lanes, step, index);
      machine.run_alone(warp, lanes, index++);
    } else {
      index = step.operands[0] == semantics::slots::none ? step.target : fork(machine, warp, lanes, index);
    }
  }
}

uint32_t Unknowns::fork(Machine& machine, Warp& warp, uint32_t lanes, uint32_t index) {
  using Values = std::array<Word, lane_count>;
  const Step& step = program().steps[index];
  uint32_t open = lanes & unknown_lanes(warp, step.operands[0]);
  uint32_t taking = lanes & ~open & true_lanes(warp.values[step.operands[0]]);
  if (open == 0 && (taking == 0 || taking == lanes)) return taking == 0 ? index + 1 : step.target;
  uint32_t end = meeting_step(program(), index);
  if (end == 0) require_known(warp, lanes, step, step.operands[0]);

  auto read = [&](Slot slot) {
    Values values;
    for (int lane : LanesOf(lanes)) values[lane] = word_in(warp, slot, lane);
    return values;
  };
  auto write = [&](Slot slot, int lane, const Word& word) {
    warp.values[slot][lane] = word.bits;
    set_register(warp, slot, lane, word.tags);
  };
  const Values conditions = read(step.operands[0]);
  // With their values before the branch, and later those that the taken way left.
  std::map<Slot, std::pair<const Step*, Values>> registers;
  for (const Step& inner : std::span(program().steps).subspan(index, end - index))
    if (inner.result != semantics::slots::none && program().slot_bits[inner.result] != 0)
      registers.try_emplace(inner.result, &inner, read(inner.result));

  guarded_stores_.emplace_back();
  follow(machine, warp, open | taking, step.target, end);
  for (auto& [slot, kept] : registers) {
    const Values before = std::exchange(kept.second, read(slot));
    for (int lane : LanesOf(lanes)) write(slot, lane, before[lane]);
  }
  for (auto& [data, store] : guarded_stores_.back()) {
    store.when_taken = word_at(data, store.bytes);
    set_word(data, store.bytes, store.before);
  }
  follow(machine, warp, lanes & ~taking, index + 1, end);

  for (const auto& [slot, kept] : registers)
    for (int lane : LanesOf(lanes))
      write(slot, lane,
            choose(conditions[lane], kept.second[lane], word_in(warp, slot, lane), program().slot_bits[slot],
                   *kept.first));
  GuardedStores stores = std::move(guarded_stores_.back());
  guarded_stores_.pop_back();
  for (auto& [data, store] : stores) {
    set_word(data, store.bytes,
             choose(conditions[store.lane], std::exchange(store.when_taken, store.before), word_at(data, store.bytes),
                    static_cast<int>(8 * store.bytes), *store.step));
    if (!guarded_stores_.empty()) note_guarded_store(data, store);
  }
  return end;
}

std::optional<uint32_t> Unknowns::take_both_ways(Machine& machine, Warp& warp, uint32_t lanes, uint32_t index) {
  if ((lanes & unknown_lanes(warp, program().steps[index].operands[0])) == 0) return std::nullopt;
  steps_both_ways_ = 0;
  return fork(machine, warp, lanes, index);
}

}  // namespace ptxlab::cpu
