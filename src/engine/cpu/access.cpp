// Loads, stores, atomics and copies.
#include <atomic>
#include <cstring>

#include "base/bytes.hpp"
#include "engine/cpu/machine.hpp"
#include "engine/cpu/shadows.hpp"

namespace ptxlab::cpu {
namespace {

using semantics::Space;

template <class Action>
auto by_width(uint64_t bytes, Action action) {
  return bytes == 4   ? action(uint32_t{})
         : bytes == 8 ? action(uint64_t{})
         : bytes == 2 ? action(uint16_t{})
                      : action(uint8_t{});
}

// Blocks on other cores may be at the same place.
template <class Word>
std::atomic_ref<Word> word_at(void* data) {
  return std::atomic_ref(*static_cast<Word*>(data));
}

uint64_t read(char* data, uint64_t bytes) {
  return by_width(bytes,
                  [&]<class Word>(Word) -> uint64_t { return word_at<Word>(data).load(std::memory_order_acquire); });
}

void write(char* data, uint64_t bytes, uint64_t value) {
  by_width(bytes,
           [&]<class Word>(Word) { word_at<Word>(data).store(static_cast<Word>(value), std::memory_order_release); });
}

bool replace(char* data, uint64_t bytes, uint64_t old, uint64_t value) {
  return by_width(bytes, [&]<class Word>(Word) {
    auto expected = static_cast<Word>(old);
    return word_at<Word>(data).compare_exchange_strong(expected, static_cast<Word>(value));
  });
}

// A copy reads global memory, and writes shared.
Space space_of(const Step& step, bool writes) {
  return step.kind == Step::Kind::async_copy && !writes ? Space::global : step.space;
}

uint64_t base_for(const Region& region, Space space) {
  return region.base + (space == Space::generic && region.space == Space::shared ? semantics::generic_shared_bias : 0);
}

bool allows(const Region& region, Space space, bool writes) {
  return (space == Space::generic || space == region.space) && (!writes || region.space != Space::constant);
}

}  // namespace

const Region* Machine::region_for(const Step& step, uint64_t address) const {
  size_t index = program_.index_at(address + static_cast<uint64_t>(step.offset));
  if (index >= regions_.size()) return nullptr;
  const Region& region = regions_[index];
  return region.sparse || !allows(region, step.space, step.kind == Step::Kind::store) || region.size < step.bytes ||
                 region.is_grid_workspace
             ? nullptr
             : &region;
}

char* Machine::unwatched_words(const Step& step, uint64_t address, uint64_t count) const {
  const Region* region = region_for(step, address);
  if (!region || region->taints || (checks_ && step.kind == Step::Kind::store) || region->thread_stride != 0 ||
      step.alignment > step.bytes)
    return nullptr;
  uint64_t offset = address + static_cast<uint64_t>(step.offset) - base_for(*region, step.space);
  bool fits = offset <= region->size && count * step.bytes <= region->size - offset;
  return fits && (offset | region->base) % step.bytes == 0 ? region->data + offset : nullptr;
}

const Region* Machine::region_of_all(const Warp& warp, uint32_t lanes, const Step& step) {
  const Lanes& addresses = warp.values[step.operands[0]];
  const Region* found = region_for(step, addresses[*LanesOf(lanes)]);
  if (!found) return nullptr;
  const Region& region = *found;
  Spread spread = find_offsets(offsets_, addresses, static_cast<uint64_t>(step.offset) - base_for(region, step.space),
                               lanes, step.bytes);
  if (spread.highest > region.size - step.bytes ||
      ((spread.all_bits | region.base) & (std::max(step.alignment, step.bytes) - 1U)) != 0)
    return nullptr;
  // A strong access may meet one from another core, and so must be made word by word.
  are_offsets_consecutive_ =
      spread.is_consecutive && region.thread_stride == 0 && step.order == semantics::Order::plain;
  for (int lane : LanesOf(region.thread_stride == 0 ? 0 : lanes))
    offsets_[lane] += region.thread_stride * (warp.first_thread + lane);
  return &region;
}

// These two are for the usual case, and return false for any other.
bool Machine::load_together(Warp& warp, uint32_t lanes, const Step& step) {
  const Region* region = step.synchrony.is_of_warpgroup && checks_ ? nullptr : region_of_all(warp, lanes, step);
  if (!region) return false;
  Lanes& values = warp.values[step.result];
  if (are_offsets_consecutive_) {
    load_consecutive(values, region->data + offsets_[0], step.bytes);
  } else {
    by_width(step.bytes, [&, data = region->data]<class Word>(Word) {
      for (int lane : LanesOf(lanes))
        values[lane] = word_at<Word>(data + offsets_[lane]).load(std::memory_order_acquire);
    });
  }
  for (int lane : LanesOf(shadows_ ? lanes : 0))
    shadows_->load(warp, step.result, lane, region->data + offsets_[lane], step.bytes);
  warp.tainted[step.result] &= ~lanes;
  if (region->taints) {
    watch_loads(warp, lanes, step, *region);
    taint_loaded(warp, lanes, step, *region);
  }
  return true;
}

bool Machine::store_together(Warp& warp, uint32_t lanes, const Step& step) {
  const Region* region = shadows_ ? nullptr : region_of_all(warp, lanes, step);
  if (!region || (checks_ && !(are_offsets_consecutive_ && watch_first_stores(warp, step, *region)))) return false;
  const Lanes& values = warp.values[step.operands[1]];
  if (are_offsets_consecutive_) {
    store_consecutive(values, region->data + offsets_[0], step.bytes);
    return true;
  }
  by_width(step.bytes, [&, data = region->data]<class Word>(Word) {
    for (int lane : LanesOf(lanes))
      word_at<Word>(data + offsets_[lane]).store(static_cast<Word>(values[lane]), std::memory_order_release);
  });
  return true;
}

Cell Machine::locate(const Warp& warp, int lane, const Step& step, uint64_t address, uint64_t bytes, bool writes,
                     std::optional<Space> space) {
  if (!space) space = space_of(step, writes);
  size_t index = program_.index_at(address);
  const Machine& owner = program_.has_cluster_addresses ? owner_of(warp, lane, step, address) : *this;
  const Region* region = index < regions_.size() ? &owner.regions_[index] : nullptr;
  uint64_t offset = region ? address - base_for(*region, *space) : 0;
  if (!region || !allows(*region, *space, writes) || offset >= region->size || bytes > region->size - offset)
    report_stray(warp, lane, step, &owner == this ? address : semantics::in_block(address, rank_), writes);
  if (uint64_t alignment = step.kind == Step::Kind::print ? bytes : std::max(step.alignment, step.bytes);
      (address & (alignment - 1)) != 0 && alignment > 1)
    report_misaligned(warp, lane, step, *region, offset, alignment);
  offset += region->thread_stride * (warp.first_thread + lane);
  region->spell_out(offset >> granule_shift_, (offset + std::max<uint64_t>(bytes, 1) - 1) >> granule_shift_);
  return {region->storage(offset, bytes, granule_shift_), region, offset, bytes};
}

void Machine::load(Warp& warp, uint32_t lanes, const Step& step) {
  if (step.order != semantics::Order::plain) note_strong_load(warp, lanes, step);
  if (checks_) require_known(warp, lanes, step, step.operands[0], "an address");
  if (load_together(warp, lanes, step)) return;
  for (int lane : LanesOf(lanes)) {
    Cell cell = locate(warp, lane, step, warp.values[step.operands[0]][lane] + static_cast<uint64_t>(step.offset),
                       step.bytes, false);
    warp.values[step.result][lane] = read(cell.data, step.bytes);
    if (shadows_) shadows_->load(warp, step.result, lane, cell.data, step.bytes);
    if (!checks_) continue;
    if (cell.region->is_grid_workspace) causality_.load(warp.first_thread + lane, step, cell.data);
    watch(warp, lane, step, cell, false, false);
    warp.set_taint(step.result, lane, taint_in(cell, step));
    if (step.synchrony.is_of_warpgroup)
      warp.reads_under_way.push_back({cell, &step, lane, warp.commits_for(step, lane)});
  }
  if (step.synchrony.is_of_warpgroup) start_reads(warp);
}

void Machine::store_one(Warp& warp, int lane, const Step& step, const Cell& cell, uint64_t value, Taint taint,
                        bool changes_shadow) {
  if (checks_) {
    // Stores of one value may come in any order. Memory that was never written holds no value.
    bool changes = changes_shadow || read(cell.data, cell.bytes) != value ||
                   std::max(taint, taint_in(cell, step)).kind() == Taint::Kind::undefined ||
                   is_equal_by_chance(warp, lane, step, cell);
    watch(warp, lane, step, cell, true, changes);
    taint_cell(warp, lane, step, cell, taint);
  }
  write(cell.data, cell.bytes, value);
}

void Machine::store(Warp& warp, uint32_t lanes, const Step& step) {
  if (checks_) require_known(warp, lanes, step, step.operands[0], "an address");
  if (store_together(warp, lanes, step)) return;
  auto [address, value, unused] = step.operands.first_three();
  for (int lane : LanesOf(lanes)) {
    Cell cell =
        locate(warp, lane, step, warp.values[address][lane] + static_cast<uint64_t>(step.offset), step.bytes, true);
    store_one(warp, lane, step, cell, warp.values[value][lane], warp.taint_of(value, lane),
              checks_ && shadows_ && shadows_->before_store(warp, lane, step, cell.data));
    if (shadows_) shadows_->store(warp, value, lane, cell.data, step.bytes);
  }
}

void Machine::update_shadowed(Warp& warp, int lane, const Step& step, const Cell& cell) {
  Slot updated = program_.steps[step.target].operands[1];
  warp.values[step.result][lane] = read(cell.data, step.bytes);
  shadows_->load(warp, step.result, lane, cell.data, step.bytes);
  for (size_t index = index_of(step) + 1; index < step.target; ++index)
    compute(warp, 1U << lane, static_cast<uint32_t>(index));
  write(cell.data, step.bytes, warp.values[updated][lane]);
  shadows_->store(warp, updated, lane, cell.data, step.bytes);
  if (!cell.region->is_grid_workspace) shadows_->after_atomic(warp, step.result, lane);
}

void Machine::update(Warp& warp, uint32_t lanes, const Step& step) {
  warp.has_polled = true;
  ++warp.idle_atomics;
  if (checks_) require_known(warp, lanes, step, step.operands[0], "an address");
  Slot updated = program_.steps[step.target].operands[1];
  for (int lane : LanesOf(lanes)) {
    auto value = [&](Slot slot) -> uint64_t& { return warp.values[slot][lane]; };
    Cell cell =
        locate(warp, lane, step, value(step.operands[0]) + static_cast<uint64_t>(step.offset), step.bytes, true);
    if (cell.region->is_grid_workspace) warp.seen_grid_phase.reset();
    if (shadows_) update_shadowed(warp, lane, step, cell);
    for (bool is_done = shadows_ != nullptr; !is_done;
         is_done = replace(cell.data, step.bytes, value(step.result), value(updated))) {
      value(step.result) = read(cell.data, step.bytes);
      for (size_t index = index_of(step) + 1; index < step.target; ++index) {
        const Step& part = program_.steps[index];
        value(part.result) = launched_.evaluators[index].scalar(part.primitive, value(part.operands[0]),
                                                                value(part.operands[1]), value(part.operands[2]));
      }
      if (uint64_t noise = launched_.run.options.noise;
          noise != 0 && step.primitive.op == term::Op::float_add && 8 * step.bytes == bits_of(step.primitive.format))
        value(updated) = noisy_sum(step.primitive.format, value(step.result), value(updated), noise);
    }
    if (value(updated) != value(step.result)) warp.idle_atomics = 0;
    if (checks_) taint_update(warp, lane, step, cell);
  }
}

// Until the copy lands its target holds nothing that may be used.
void Machine::start_copy(Warp& warp, uint32_t lanes, const Step& step) {
  auto [target, source, wanted] = step.operands.first_three();
  for (Slot slot : {target, source, wanted})
    if (checks_) require_known(warp, lanes, step, slot, "an address");
  warp.has_leftovers = true;
  for (int lane : LanesOf(lanes)) {
    PendingCopy copy{warp.values[target][lane], {}, {}, &step};
    if (uint64_t bytes = std::min<uint64_t>(warp.values[wanted][lane], step.bytes); bytes > 0) {
      Cell from = locate(warp, lane, step, warp.values[source][lane], bytes, false);
      std::memcpy(copy.words.data(), from.data, bytes);
      if (checks_) watch(warp, lane, step, from, false, false);
      copy.taint = taint_in(from, step);
      copy.source = from.data;
      copy.source_bytes = bytes;
    }
    Cell to = locate(warp, lane, step, copy.address, step.bytes, true);
    if (checks_) watch(warp, lane, step, to, true, true);
    if (checks_) taint_cell(warp, lane, step, to, Taint::of(Taint::Kind::undefined, origin_of(step)));
    if (shadows_) shadows_->fill(to.data, to.bytes, shadows_->undefined());
    warp.copies[lane].push_back(copy);
  }
}

void Machine::land_copies(Warp& warp, uint32_t lanes, uint32_t least_age) {
  if (least_age == 1) land_copies_handed_over(warp, lanes);
  for (int lane : LanesOf(lanes)) {
    for (auto& copies = warp.copies[lane]; !copies.empty() && copies.front().age >= least_age; copies.pop_front()) {
      const PendingCopy& copy = copies.front();
      Cell cell = locate(warp, lane, *copy.step, copy.address, copy.step->bytes, true);
      for (uint64_t word = 0; word < cell.bytes / 4; ++word)
        store_one(warp, lane, *copy.step, {cell.at(4 * word, granule_shift_), cell.region, cell.offset + 4 * word, 4},
                  copy.words[word], copy.taint, shadows_ != nullptr);
      if (!shadows_) continue;
      shadows_->fill(cell.data, cell.bytes, 0);
      shadows_->copy(cell.data, copy.source, copy.source_bytes);
    }
  }
}

}  // namespace ptxlab::cpu
