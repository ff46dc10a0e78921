// How races are found.
//
// The interpreter runs threads in one order, yet a race must show whatever order a GPU would take. So it looks at which
// accesses are ordered, and not at which came first. Causality says whether an earlier access happens before a thread's
// present one, through barriers, fences, or a release and an acquire.
//
// Memory is divided into granules as wide as the narrowest store. Each remembers its last store and two of its readers.
// A read races with an unordered store, and a store with an unordered store or read. One store is enough to keep where
// each was ordered after the one before; atomics need not be, so one that the last did not follow is kept too. Two
// readers are kept so that a thread that reads and then stores still meets another thread's read. With more than two, a
// race can be missed.
//
// A report is never a guess: it names two accesses that this input really makes, to one place, with nothing to order
// them. Stores of the value that is already there are let through. So are two strong accesses that are in each other's
// scope, which only make the results depend on the order of the threads. The exception is `volatile` among the threads
// of a block that never wait for each other in a loop: such code counts on their running in step, and they need not.
// A run with no report says nothing about other inputs.

#include <span>

#include "base/error.hpp"
#include "engine/cpu/machine.hpp"

namespace ptxlab::cpu {

using semantics::Order;
using semantics::Space;

// Whether no barrier lies between an earlier access and this thread's. Shared memory starts afresh in each block.
inline bool Machine::is_unordered(const AccessRecord& earlier, bool is_store, uint32_t thread, const Cell& cell) const {
  const semantics::Ordering& barriers = causality_.barriers();
  return earlier.time != 0 && !barriers.precedes(earlier.thread, earlier.time, is_store, thread) &&
         (cell.region->space != Space::shared || barriers.is_in_this_block(earlier.time));
}

inline void Machine::check_reads(const Warp& warp, int lane, const Step& step, const Cell& cell,
                                 const History& history) {
  for (const AccessRecord& read : history.reads) {
    if (read.time != 0 && program_.steps[read.step].synchrony.is_noncoherent)
      report_noncoherent(warp, lane, step, cell, read);
    if (is_unordered(read, false, warp.first_thread + lane, cell)) conflict(warp, lane, step, cell, read, true);
  }
}

bool Machine::watch(Warp& warp, int lane, const Step& step, const Cell& cell, bool writes, bool changes) {
  if (cell.region->space != Space::local) warp.last_access.at(lane) = static_cast<uint32_t>(index_of(step));
  if (!cell.history) return false;
  const semantics::Ordering& barriers = causality_.barriers();
  PTXLAB_ASSERT(barriers.now() != 0 && cell.bytes > 0);
  uint32_t thread = warp.first_thread + lane;
  if (program_.has_fences && step.effects().reads_memory) causality_.load(thread, step, cell.data);
  AccessRecord visit{barriers.now(), block_number_, static_cast<uint32_t>(index_of(step)),
                     static_cast<uint16_t>(thread)};

  auto lacks_barrier = [&](const AccessRecord& earlier, bool is_store) {
    return is_unordered(earlier, is_store, thread, cell);
  };
  // A strong store comes before all that follows a strong load that saw it.
  auto has_observed = [&](const History& history) {
    const AccessRecord& read = history.reads[0];
    return program_.polls && step.order == Order::plain && read.time >= history.write.time &&
           !lacks_barrier(read, false) && program_.steps[read.step].order != Order::plain &&
           program_.steps[history.write.step].order != Order::plain;
  };
  auto check_stores = [&](const History& history, bool follows_store) {
    if (follows_store && (writes || !history.write.is_repeated) && !has_observed(history))
      conflict(warp, lane, step, cell, history.write, writes);
    // Where what an atomic returned has decided a branch, as a last ticket does, the ones before it could not come
    // later.
    if (lacks_barrier(history.other_write, true) && !launched_.run.is_all_inexact)
      conflict(warp, lane, step, cell, history.other_write, writes);
  };
  bool is_contended = false;
  for (History& history : std::span(cell.history, granules_of(cell))) {
    bool follows_store = lacks_barrier(history.write, true);
    is_contended |= follows_store;
    if (step.synchrony.is_noncoherent && history.write.time != 0)
      report_noncoherent(warp, lane, step, cell, history.write);
    if (writes && !changes)
      history.write.is_repeated |= follows_store;
    else
      check_stores(history, follows_store);
    if (writes && changes) {
      check_reads(warp, lane, step, cell, history);
      // One from another block is the hardest to order, and so the best to keep.
      if (follows_store && step.order == Order::atomic &&
          (history.other_write.time == 0 || history.write.block != block_number_ ||
           !lacks_barrier(history.other_write, true)))
        history.other_write = history.write;
      history.write = visit;
      continue;
    }
    // A store that changes nothing is kept as a read: it clashes only with a store that does.
    if (lacks_barrier(history.reads[0], false)) history.reads[1] = history.reads[0];
    history.reads[0] = visit;
  }
  if (program_.has_fences && writes) causality_.store(thread, step, cell.data);
  return is_contended;
}

// Shared memory is put to one use after another, so a computed value that equals what an earlier use left says nothing.
bool Machine::is_equal_by_chance(const Warp& warp, int lane, const Step& step, const Cell& cell) const {
  if (cell.region->space != Space::shared) return false;
  const AccessRecord& last = cell.history->write;
  const Step& earlier = program_.steps[last.step];
  return causality_.barriers().precedes(last.thread, last.time, true, warp.first_thread + lane) &&
         (earlier.operands[1] != step.operands[1]);
}

// Nothing if the two may come in either order.
const char* Machine::missing_order(const Step& step, uint32_t thread, const Cell& cell,
                                   const AccessRecord& earlier) const {
  const Step& other = program_.steps[earlier.step];
  bool is_same_block = earlier.block == block_number_;
  if (step.order == Order::plain || other.order == Order::plain) {
    // A compare-and-swap checks the value that its loop read to begin with.
    auto starts_swap = [](const Step& load, const Step& swap) {
      return load.kind == Step::Kind::load && swap.origin->has_modifier("cas");
    };
    if (starts_swap(step, other) || starts_swap(other, step)) return nullptr;
    return program_.has_fences ? "and no barrier, nor any release and acquire, orders them"
                               : "with no barrier between them";
  }
  if (!is_same_block)
    return step.synchrony.is_block_scoped || other.synchrony.is_block_scoped
               ? "though one of the two has only the scope of its block"
               : nullptr;
  auto relies_on_volatile = [](const Step& first, const Step& second) {
    return first.synchrony.is_volatile &&
           (second.synchrony.is_volatile || (first.kind == Step::Kind::store && second.order == Order::atomic));
  };
  bool counts_on_step = cell.region->space == Space::shared ? !program_.polls_shared
                                                            : !program_.polls && earlier.thread / 32 == thread / 32;
  if (!counts_on_step || (!relies_on_volatile(step, other) && !relies_on_volatile(other, step))) return nullptr;
  return earlier.thread / 32 == thread / 32 ? "with no __syncwarp() between them; volatile does not keep lanes in step"
                                            : "with no barrier between them";
}

void Machine::conflict(const Warp& warp, int lane, const Step& step, const Cell& cell, const AccessRecord& earlier,
                       bool writes) {
  const Step& other = program_.steps[earlier.step];
  uint32_t thread = warp.first_thread + lane;
  const char* missing = missing_order(step, thread, cell, earlier);
  if (!missing) {
    if (step.order != Order::atomic || other.order != Order::atomic)
      launched_.run.note_inexact(Taint::of(Taint::Kind::inexact, origin_of(step.order == Order::plain ? other : step)),
                                 true);
    return;
  }
  if (causality_.precedes(earlier.thread, earlier.time, other.effects().writes_memory, thread, step)) return;
  Site site = site_of(position_in(launched_.launch.grid, earlier.block), earlier.thread, other);
  fail(Fault::Kind::race, warp, lane, step,
       sformat("{} {}, which {} {} at {}, {}", writes ? "writes" : "reads",
               place_in(*cell.region, static_cast<int64_t>(cell.offset)), thread_text(site),
               other.effects().writes_memory ? "writes" : "reads", program_.place_of(other), missing),
       {.sites = {site}});
}

// Neither the cache nor ptxas keeps such a load in order with a store. Only a store of what was loaded must follow it.
void Machine::report_noncoherent(const Warp& warp, int lane, const Step& step, const Cell& cell,
                                 const AccessRecord& earlier) {
  const Step& other = program_.steps[earlier.step];
  if (!step.synchrony.is_noncoherent) {
    auto [known, is_new] = stores_what_was_loaded_.try_emplace(&step);
    if (is_new) known->second = stores_noncoherent_value(program_, step);
    if (known->second) return;
  }
  Site site = site_of(position_in(launched_.launch.grid, earlier.block), earlier.thread, other);
  fail(Fault::Kind::undefined, warp, lane, step,
       sformat("{} {}, which {} {} at {}; a non-coherent load (__ldg, or const __restrict__) is only for data that the "
               "kernel never writes",
               step.synchrony.is_noncoherent ? "reads" : "writes",
               place_in(*cell.region, static_cast<int64_t>(cell.offset)), thread_text(site),
               step.synchrony.is_noncoherent ? "writes" : "reads", program_.place_of(other)),
       {.sites = {site}});
}

}  // namespace ptxlab::cpu
