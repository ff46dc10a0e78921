// How races are found.
//
// The interpreter runs threads in one order, yet a race must show whatever order a GPU would take. So it looks at which
// accesses are ordered, and not at which came first. Causality says whether an earlier access happens before a thread's
// present one, through barriers, fences, or a release and an acquire.
//
// Memory is divided into granules as wide as the narrowest store. Each remembers its last store and two of its readers.
// A read races with an unordered store, and a store with an unordered store or read. One store is enough to keep where
// each was ordered after the one before; atomics need not be, so one that the last did not follow is kept too. Of the
// readers it keeps the latest, and the furthest from that which is not ordered before it: in another block, or else in
// another warp. That finds every race where all barriers are for whole warps or blocks. With others one can be missed.
//
// A report is never a guess: it names two accesses that this input really makes, to one place, with nothing to order
// them. Several threads may store one value, if each is ordered after the accesses to the value before it, and a thread
// that follows any of those stores may read it. Two strong accesses that are in each other's scope are let through too,
// and only make the results depend on the order of the threads. The exception is `volatile` among the threads of a
// block that never wait for each other in a loop: such code counts on their running in step, and they need not.
// A run with no report says nothing about other inputs.

#include <span>

#include "base/error.hpp"
#include "engine/cpu/machine.hpp"

namespace ptxlab::cpu {

using semantics::Order;
using semantics::Space;

namespace {

Causality::Access access_of(const AccessRecord& record, bool is_store) {
  return {record.block, record.thread, record.time, is_store};
}

}  // namespace

// Whether no barrier lies between an earlier access and this thread's. Shared memory starts afresh in each block. The
// barriers between blocks are made of releases and acquires.
inline bool Machine::is_unordered(const AccessRecord& earlier, bool is_store, uint32_t thread, const Cell& cell) const {
  return earlier.time != 0 && !causality_.is_behind_barrier(access_of(earlier, is_store), thread) &&
         (cell.region->space != Space::shared || causality_.barriers().is_in_this_block(earlier.time)) &&
         !(group_.has_several_blocks && causality_.is_known_to(access_of(earlier, is_store), thread));
}

inline void Machine::check_reads(const Warp& warp, int lane, const Step& step, const Cell& cell,
                                 const History& history) {
  for (const AccessRecord& read : history.reads) {
    if (read.time != 0 && program_.steps[read.step].synchrony.is_noncoherent)
      report_noncoherent(warp, lane, step, cell, read);
    if (is_unordered(read, false, warp.first_thread + lane, cell)) conflict(warp, lane, step, cell, read, true, false);
  }
}

inline Distance Machine::distance_to(const AccessRecord& earlier, uint32_t thread) const {
  return earlier.block != block_number_       ? Distance::blocks
         : earlier.thread / 32 != thread / 32 ? Distance::warps
         : earlier.thread != thread           ? Distance::lanes
                                              : Distance::none;
}

// For a store that is about to replace the value. Where only some threads synchronise, it errs towards no alarm.
Distance Machine::exposure_of(const History& history, uint32_t thread, const Cell& cell) const {
  if (causality_.has_partial_barriers()) return Distance::beyond_all;
  Distance nearest = Distance::beyond_all;
  for (const AccessRecord* earlier : {&history.write, history.reads.data(), &history.reads[1]}) {
    if (earlier->time == 0) continue;
    nearest = std::min(nearest, is_unordered(*earlier, earlier == &history.write, thread ^ 1, cell) ? Distance::lanes
                                : earlier->time >= causality_.barriers().barrier_time()             ? Distance::warps
                                                                                                    : Distance::blocks);
  }
  return nearest;
}

// Whether it is ordered after a thread that stored the value again.
bool Machine::follows_repeat(const History& history, uint32_t thread, const Step& step) {
  auto found = history.write.is_repeated ? group_.repeats.find(&history) : group_.repeats.end();
  return found != group_.repeats.end() &&
         (found->second.contains({block_number_, thread}) ||
          std::ranges::any_of(found->second, [&](const auto& repeat) {
            return causality_.precedes({repeat.first.first, repeat.first.second, repeat.second, true}, thread, step);
          }));
}

void Machine::keep_reader(History& history, const AccessRecord& visit, uint32_t thread, const Cell& cell) const {
  auto& [latest, furthest] = history.reads;
  Distance distance = distance_to(latest, visit.thread);
  if (distance != Distance::none && is_unordered(latest, false, thread, cell) &&
      (distance_to(furthest, visit.thread) <= distance || !is_unordered(furthest, false, thread, cell) ||
       (program_.has_fences && !group_.has_several_blocks && furthest.block != block_number_)))
    furthest = latest;
  latest = visit;
}

bool Machine::watch(Warp& warp, int lane, const Step& step, const Cell& cell, bool writes, bool changes) {
  if (cell.region->space != Space::local) warp.last_access.at(lane) = static_cast<uint32_t>(index_of(step));
  if (!cell.history) return false;
  const semantics::Ordering& barriers = causality_.barriers();
  PTXLAB_ASSERT(barriers.now() != 0 && cell.bytes > 0);
  uint32_t thread = warp.first_thread + lane;
  if (program_.has_fences && step.effects().reads_memory) causality_.load(thread, step, cell.data);
  AccessRecord visit{barriers.now(), block_number_, static_cast<uint32_t>(index_of(step)),
                     static_cast<uint16_t>(step.synchrony.is_of_warpgroup ? thread / 128 * 128 : thread)};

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
    if (follows_store && (writes || !follows_repeat(history, thread, step)) && !has_observed(history))
      conflict(warp, lane, step, cell, history.write, writes, true);
    // Where what an atomic returned has decided a branch, as a last ticket does, the ones before it could not come
    // later.
    if (lacks_barrier(history.other_write, true) && !launched_.run.is_all_inexact)
      conflict(warp, lane, step, cell, history.other_write, writes, true);
  };
  bool is_contended = false;
  for (History& history : std::span(cell.history, granules_of(cell))) {
    bool follows_store = lacks_barrier(history.write, true);
    is_contended |= follows_store;
    if (step.synchrony.is_noncoherent && history.write.time != 0)
      report_noncoherent(warp, lane, step, cell, history.write);
    if (!writes || changes || (follows_store && distance_to(history.write, thread) >= history.write.exposed_from)) {
      check_stores(history, follows_store);
    } else if (follows_store) {
      history.write.is_repeated = true;
      group_.repeats[&history].try_emplace({block_number_, thread}, visit.time);
    }
    if (writes && changes) {
      check_reads(warp, lane, step, cell, history);
      // One from another block is the hardest to order, and so the best to keep.
      if (follows_store && step.order == Order::atomic &&
          (history.other_write.time == 0 || history.write.block != block_number_ ||
           !lacks_barrier(history.other_write, true)))
        history.other_write = history.write;
      if (history.write.is_repeated) group_.repeats.erase(&history);
      visit.exposed_from = exposure_of(history, thread, cell);
      history.write = visit;
      continue;
    }
    // A store that changes nothing is kept as a read: it clashes only with a store that does.
    // A bulk load reads its source when it lands.
    if (step.kind != Step::Kind::bulk_load || cell.region->space == Space::shared)
      keep_reader(history, visit, thread, cell);
  }
  if (program_.has_fences && writes) causality_.store(thread, step, cell.data);
  return is_contended;
}

// As watch() for each lane. Most loads come after a barrier or a launch that follows all stores to their places.
void Machine::watch_loads(Warp& warp, uint32_t lanes, const Step& step, const Region& region) {
  const semantics::Ordering& barriers = causality_.barriers();
  const bool is_ordinary =
      region.history && !program_.has_fences && !step.synchrony.is_noncoherent && !group_.has_several_blocks;
  const uint32_t oldest = region.space == Space::shared ? 0 : barriers.block_start();
  const uint32_t barrier = barriers.barrier_time();
  auto is_settled = [&](const AccessRecord& record) {
    return record.time == 0 || (record.time >= oldest && record.time < barrier);
  };
  AccessRecord visit{barriers.now(), block_number_, static_cast<uint32_t>(index_of(step))};
  const uint64_t granules = std::max(step.bytes >> granule_shift_, 1);
  for (int lane : LanesOf(lanes)) {
    region.spell_out(offsets_[lane] >> granule_shift_, (offsets_[lane] >> granule_shift_) + granules - 1);
    std::span histories(is_ordinary ? region.history + (offsets_[lane] >> granule_shift_) : nullptr,
                        is_ordinary ? granules : 0);
    bool is_quiet = is_ordinary;
    for (const History& history : histories) is_quiet &= is_settled(history.write) && is_settled(history.other_write);
    if (!is_quiet) {
      watch(warp, lane, step, cell_in(region, lane, step), false, false);
      continue;
    }
    warp.last_access[lane] = visit.step;
    visit.thread = static_cast<uint16_t>(warp.first_thread + lane);
    for (History& history : histories) keep_reader(history, visit, visit.thread, {.region = &region});
  }
}

bool Machine::watch_first_stores(Warp& warp, const Step& step, const Region& region) {
  const uint64_t first = offsets_[0] >> granule_shift_;
  if (!region.lines || program_.has_fences || step.bytes != 1U << granule_shift_ ||
      first % Region::granules_in_line != 0 || warp.tainted[step.operands[1]] != 0)
    return false;
  AccessRecord& line = region.lines[first / Region::granules_in_line];
  if (line.time != 0) return false;
  // A store that changes nothing counts as a read.
  load_consecutive(scratch_, region.data + offsets_[0], step.bytes);
  const Lanes& values = warp.values[step.operands[1]];
  uint32_t unchanged = 0;
  uint32_t taints = 0;
  for (int lane = 0; lane < lane_count; ++lane) {
    unchanged += scratch_[lane] == values[lane] ? 1 : 0;
    taints |= region.taints[first + lane].bits;
  }
  if (unchanged != 0) return false;
  if (taints != 0) std::fill_n(region.taints + first, lane_count, Taint{});
  line = {causality_.barriers().now(),
          block_number_,
          static_cast<uint32_t>(index_of(step)),
          static_cast<uint16_t>(warp.first_thread),
          false,
          Distance::beyond_all};
  warp.last_access.fill(line.step);
  return true;
}

// Shared memory is put to one use after another, so a computed value that equals what an earlier use left says nothing.
bool Machine::is_equal_by_chance(const Warp& warp, int lane, const Step& step, const Cell& cell) const {
  if (cell.region->space != Space::shared) return false;
  const AccessRecord& last = cell.history->write;
  const Step& earlier = program_.steps[last.step];
  uint32_t thread = warp.first_thread + lane;
  return earlier.operands[1] != step.operands[1] && causality_.barriers().is_in_this_block(last.time) &&
         !is_unordered(last, true, thread, cell);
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
  if (!is_same_block && (step.synchrony.is_block_scoped || other.synchrony.is_block_scoped))
    return "though one of the two has only the scope of its block";
  if (step.synchrony.is_cluster_scoped || other.synchrony.is_cluster_scoped) {
    const Launch& launch = launched_.launch;
    if (divided(block_, launch.cluster_shape()) !=
        divided(position_in(launch.grid, earlier.block), launch.cluster_shape()))
      return "though one of the two has only the scope of its cluster";
  }
  bool is_same_warp = is_same_block && earlier.thread / 32 == thread / 32;
  auto relies_on_volatile = [](const Step& first, const Step& second) {
    return first.synchrony.is_volatile &&
           (second.synchrony.is_volatile || (first.kind == Step::Kind::store && second.order == Order::atomic));
  };
  bool counts_on_step = cell.region->space == Space::shared ? !program_.polls_shared : !program_.polls && is_same_warp;
  if (!counts_on_step || (!relies_on_volatile(step, other) && !relies_on_volatile(other, step))) return nullptr;
  return is_same_warp ? "with no __syncwarp() between them; volatile does not keep lanes in step"
                      : "with no barrier between them";
}

void Machine::conflict(const Warp& warp, int lane, const Step& step, const Cell& cell, const AccessRecord& earlier,
                       bool writes, bool is_after_store) {
  const Step& other = program_.steps[earlier.step];
  is_after_store |= other.effects().writes_memory;
  uint32_t thread = warp.first_thread + lane;
  const char* missing = missing_order(step, thread, cell, earlier);
  if (!missing) {
    if (step.order != Order::atomic || other.order != Order::atomic)
      launched_.run.note_inexact(Taint::of(Taint::Kind::inexact, origin_of(step.order == Order::plain ? other : step)),
                                 true);
    return;
  }
  if (causality_.precedes(access_of(earlier, is_after_store), thread, step)) return;
  if (other.synchrony.is_of_warpgroup && causality_.follows_warpgroup(access_of(earlier, false), thread)) return;
  if (earlier.thread >= first_copy_engine || (other.kind == Step::Kind::bulk_load && is_after_store))
    missing = "without waiting for that copy";
  Site site = site_of(position_in(launched_.launch.grid, earlier.block), earlier.thread, other);
  fail(Fault::Kind::race, warp, lane, step,
       sformat("{} {}, which {} {} at {}, {}", writes ? "writes" : "reads",
               place_in(*cell.region, static_cast<int64_t>(cell.offset)), thread_text(site),
               is_after_store ? "writes" : "reads", program_.place_of(other), missing),
       {.sites = {site}});
}

void Machine::require_untouched(const Warp& warp, int lane, const Step& step, const Cell& cell, uint32_t time) {
  for (const History& history : std::span(cell.history, granules_of(cell))) {
    if (history.write.time < time) continue;
    const Step& other = program_.steps[history.write.step];
    Site site = site_of(position_in(launched_.launch.grid, history.write.block), history.write.thread, other);
    fail(
        Fault::Kind::race, warp, lane, step,
        sformat("starts a {} that still uses {} when {} writes it at {}",
                step.origin->opcode == "cp" ? "bulk copy" : "wgmma",
                place_in(*cell.region, static_cast<int64_t>(cell.offset)), thread_text(site), program_.place_of(other)),
        {.sites = {site}});
  }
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
       sformat("{} {}, which {} {} at {}; a non-coherent load (__ldg, const __restrict__, a texture) is only for data "
               "that the "
               "kernel never writes",
               step.synchrony.is_noncoherent ? "reads" : "writes",
               place_in(*cell.region, static_cast<int64_t>(cell.offset)), thread_text(site),
               step.synchrony.is_noncoherent ? "writes" : "reads", program_.place_of(other)),
       {.sites = {site}});
}

}  // namespace ptxlab::cpu
