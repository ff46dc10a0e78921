// An mbarrier goes through phases. One ends when all the arrivals that it expects have come and all the bytes that were
// announced have landed. A bulk copy lands only when a thread waits for it, which is as late as it may, so a tile that
// is read too early holds nothing yet.
#include "engine/cpu/machine.hpp"
#include "engine/cpu/shadows.hpp"

namespace ptxlab::cpu {

void Machine::set_result(Warp& warp, int lane, const Step& step, uint64_t value) {
  warp.values[step.result][lane] = value;
  warp.tainted[step.result] &= ~(1U << lane);
  if (shadows_) shadows_->clear_register(warp, step.result, 1U << lane);
}

void Machine::read_timer(Warp& warp, uint32_t lanes, const Step& step) {
  for (int lane : LanesOf(lanes)) {
    set_result(warp, lane, step, 0);
    if (checks_) warp.set_taint(step.result, lane, Taint::of(Taint::Kind::inexact, origin_of(step)));
    if (shadows_) shadows_->set_register(warp, step.result, lane, repeated_tag(shadows_->undefined()));
  }
}

void Machine::require_known_operands(const Warp& warp, uint32_t lanes, const Step& step) {
  for (size_t operand = 0; checks_ && operand < step.operands.size(); ++operand)
    require_known(warp, lanes, step, step.operands[operand], "an address or a count");
}

Machine::Mbarrier& Machine::mbarrier_at(Warp& warp, int lane, const Step& step, uint64_t address) {
  Cell cell = locate(warp, lane, step, address, 8, false, step.space);
  auto& mbarriers = owner_of(warp, lane, step, address).mbarriers_;
  auto found = mbarriers.find(cell.data);
  // A fence of its own lets even a relaxed barrier of the cluster order its initialisation.
  if (checks_ && (found == mbarriers.end() || phases_seen(warp, lane) <= found->second.cluster_phase))
    watch(warp, lane, step, cell, false, false);
  if (found == mbarriers.end())
    fail(Fault::Kind::undefined, warp, lane, step, "uses an mbarrier that is not initialised");
  return found->second;
}

void Machine::init_mbarrier(Warp& warp, uint32_t lanes, const Step& step) {
  require_known_operands(warp, lanes, step);
  for (int lane : LanesOf(lanes)) {
    Cell cell = locate(warp, lane, step, warp.values[step.operands[0]][lane], 8, true);
    if (checks_) watch(warp, lane, step, cell, true, true);
    auto count = static_cast<int64_t>(warp.values[step.operands[1]][lane]);
    if (count == 0)
      mbarriers_.erase(cell.data);
    else
      mbarriers_[cell.data] = {.arrivals = count, .missing_arrivals = count, .cluster_phase = next_phase(warp, lane)};
  }
}

void Machine::Mbarrier::end_phase_if_complete() {
  if (missing_arrivals != 0 || missing_bytes != 0) return;
  parity ^= 1;
  missing_arrivals = arrivals;
  completed = under_way;
}

void Machine::arrive_at_mbarrier(Warp& warp, uint32_t lanes, const Step& step) {
  require_known_operands(warp, lanes, step);
  for (int lane : LanesOf(lanes)) {
    auto operand = [&](size_t index) { return static_cast<int32_t>(warp.values[step.operands[index]][lane]); };
    Mbarrier& barrier = mbarrier_at(warp, lane, step, warp.values[step.operands[0]][lane]);
    if (barrier.missing_arrivals == 0 && operand(1) > 0)
      fail(Fault::Kind::undefined, warp, lane, step, "arrives at an mbarrier whose last phase nobody has seen end");
    if (operand(1) > barrier.missing_arrivals)
      fail(Fault::Kind::undefined, warp, lane, step, "makes more arrivals than its mbarrier expects");
    auto owner_at = [&](size_t index) { return &owner_of(warp, lane, step, warp.values[step.operands[index]][lane]); };
    if (step.operands[4] != semantics::slots::none && owner_at(4) != owner_at(0))
      fail(Fault::Kind::undefined, warp, lane, step, "gives a store an mbarrier in another block than its target");
    if (step.operands[4] != semantics::slots::none && volume(launched_.launch.cluster_shape()) == 1)
      fail(Fault::Kind::undefined, warp, lane, step,
           "makes an asynchronous store, which needs a cluster of several blocks");
    if (checks_)
      barrier.under_way = causality_.release(barrier.under_way, warp.first_thread + lane, step, owner_at(0) == this);
    if (step.is_strict) hand_over_copies(warp, lane, barrier);
    group_.waits_given_up = 0;
    barrier.missing_arrivals -= operand(1);
    barrier.missing_bytes += operand(2);
    barrier.arrivals -= operand(3);
    set_result(warp, lane, step, barrier.parity);
    barrier.end_phase_if_complete();
  }
}

// The thread's async copies then land as a bulk load of one byte would.
void Machine::hand_over_copies(Warp& warp, int lane, Mbarrier& barrier) {
  for (const PendingCopy& copy : std::exchange(warp.copies[lane], {})) {
    Cell to = locate(warp, lane, *copy.step, copy.address, copy.step->bytes, true);
    Cell from{{copy.source}, nullptr, 0, copy.source_bytes};
    barrier.loads.push_back(
        {this, &warp, lane, copy.step, {{to, from}}, 1, copy.taint, checks_ ? causality_.tick() : 0});
    ++barrier.missing_bytes;
  }
}

// For threads that wait for all their copies themselves.
void Machine::land_copies_handed_over(const Warp& warp, uint32_t lanes) {
  for (auto& [place, barrier] : mbarriers_) {
    for (BulkLoad& load : barrier.loads) {
      if (load.warp != &warp || !has_lane(lanes, load.lane) || load.step->kind != Step::Kind::async_copy) continue;
      barrier.under_way = land(load, barrier.under_way);
      if (checks_) causality_.acquire(barrier.under_way, warp.first_thread + load.lane, false);
    }
  }
}

// The lanes whose phase has ended, once the copies that it needs have landed.
uint32_t Machine::lanes_past_phase(Warp& warp, uint32_t lanes, const Step& step) {
  uint32_t past = 0;
  for (int lane : LanesOf(lanes)) {
    Mbarrier& barrier = mbarrier_at(warp, lane, step, warp.values[step.operands[0]][lane]);
    uint64_t parity = warp.values[step.operands[1]][lane];
    for (; barrier.parity == parity && barrier.missing_arrivals == 0 && !barrier.loads.empty();
         barrier.loads.pop_front()) {
      barrier.under_way = barrier.loads.front().machine->land(barrier.loads.front(), barrier.under_way);
      causality_.resume();
      barrier.missing_bytes -= barrier.loads.front().bytes;
      barrier.end_phase_if_complete();
    }
    if (barrier.parity != parity) past |= 1U << lane;
  }
  return past;
}

// Returns whether the path may go on. It waits for as long as any other thread can run, unless it `gives_up`.
bool Machine::wait_at_mbarrier(Warp& warp, uint32_t lanes, const Step& step, bool gives_up) {
  require_known_operands(warp, lanes, step);
  uint32_t past = lanes_past_phase(warp, lanes, step);
  if (past != lanes && !gives_up) return false;
  // On a GPU it might have given up.
  if (checks_ && !step.is_strict) launched_.run.note_inexact(Taint::of(Taint::Kind::inexact, origin_of(step)), true);
  for (int lane : LanesOf(lanes)) {
    if (checks_ && has_lane(past, lane))
      causality_.acquire(mbarrier_at(warp, lane, step, warp.values[step.operands[0]][lane]).completed,
                         warp.first_thread + lane, !step.synchrony.acquires);
    set_result(warp, lane, step, has_lane(past, lane) ? 1 : 0);
  }
  return true;
}

// Returns whether any path can now go on.
bool Machine::wake_from_mbarriers(bool is_stuck) {
  causality_.resume();
  bool has_woken = false;
  for (Warp& warp : warps_) {
    for (Path& path : warp.paths) {
      if (path.state != Path::State::at_mbarrier) continue;
      const Step& step = program_.steps[path.step];
      // The others may be spinning until this one goes on. But one that keeps coming back to no change waits for ever.
      bool gives_up = is_stuck ? ++group_.waits_given_up < most_waits_given_up : program_.polls && !step.is_strict;
      if (!wait_at_mbarrier(warp, path.lanes, step, gives_up)) continue;
      ++path.step;
      path.state = Path::State::running;
      has_woken = true;
    }
  }
  return has_woken;
}

}  // namespace ptxlab::cpu
