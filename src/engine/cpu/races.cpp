// How races are found.
//
// The interpreter runs threads in one order, yet a race must show whatever order a GPU would take. So it looks at which
// accesses are ordered, and not at which came first. semantics::Ordering keeps a clock that moves at each barrier and
// each warp sync, and says whether an earlier access happens before a thread's present one. Nothing orders two blocks.
//
// Memory is divided into granules as wide as the narrowest store. Each remembers its last store and two of its readers.
// A read races with an unordered store, and a store with an unordered store or read. One store is enough to keep: each
// was ordered after the one before, or a race has been reported. Two readers are kept so that a thread that reads and
// then stores still meets another thread's read. With more than two, a race can be missed.
//
// A report is never a guess: it names two accesses that this input really makes, to one place, with nothing to order
// them. Some such pairs are harmless or meant. Stores of the value that is already there are let through, and so are
// two atomics. Fences, locks and volatile accesses may order threads in ways that are not followed here; they make the
// results inexact, and are not called races. A run with no report says nothing about other inputs.
#include "base/error.hpp"
#include "engine/cpu/machine.hpp"

namespace ptxlab::cpu {

using semantics::Order;

bool Machine::watch(Warp& warp, int lane, const Step& step, const Cell& cell, bool writes, bool changes) {
  if (cell.region->space != semantics::Space::local) warp.last_access.at(lane) = static_cast<uint32_t>(index_of(step));
  if (!cell.region->history) return false;
  PTXLAB_ASSERT(ordering_.now() != 0 && cell.bytes > 0);
  uint32_t thread = warp.first_thread + lane;
  AccessRecord visit{ordering_.now(), block_number_, static_cast<uint32_t>(index_of(step)),
                     static_cast<uint16_t>(thread)};
  // Shared memory starts afresh in each block.
  auto is_unordered = [&, is_shared = cell.region->space == semantics::Space::shared](const AccessRecord& earlier) {
    return earlier.time != 0 && !ordering_.precedes(earlier.thread, earlier.time, thread) &&
           (!is_shared || ordering_.is_in_this_block(earlier.time));
  };
  bool is_contended = false;
  for (uint64_t at = cell.offset >> granule_shift_; at <= (cell.offset + cell.bytes - 1) >> granule_shift_; ++at) {
    History& history = cell.region->history[at];
    bool follows_store = is_unordered(history.write);
    is_contended |= follows_store;
    if (writes && !changes) {
      if (follows_store) history.write.is_repeated = true;
    } else if (follows_store && (writes || !history.write.is_repeated)) {
      conflict(warp, lane, step, cell, history.write, writes);
    }
    if (writes && changes) {
      for (const AccessRecord& read : history.reads)
        if (is_unordered(read)) conflict(warp, lane, step, cell, read, true);
      history.write = visit;
      continue;
    }
    // A store that changes nothing is kept as a read: it clashes only with a store that does.
    if (is_unordered(history.reads[0])) history.reads[1] = history.reads[0];
    history.reads[0] = visit;
  }
  return is_contended;
}

void Machine::conflict(const Warp& warp, int lane, const Step& step, const Cell& cell, const AccessRecord& earlier,
                       bool writes) {
  const Step& other = program_.steps[earlier.step];
  if (step.order == Order::atomic && other.order == Order::atomic) return;
  bool is_meant = (step.order != Order::plain && other.order != Order::plain) || program_.has_fences ||
                  (program_.has_swaps && (step.order == Order::atomic || other.order == Order::atomic));
  if (is_meant) {
    launched_.run.note_inexact(origin_of(step.order == Order::plain ? other : step), true);
    return;
  }
  Site site = site_of(position_in(launched_.launch.grid, earlier.block), earlier.thread, other);
  fail(Fault::Kind::race, warp, lane, step,
       sformat("{} {}, which {} {} at {}, with no barrier between them", writes ? "writes" : "reads",
               place_in(*cell.region, static_cast<int64_t>(cell.offset)), thread_text(site),
               other.effects().writes_memory ? "writes" : "reads", program_.place_of(other)),
       {.sites = {site}});
}

}  // namespace ptxlab::cpu
