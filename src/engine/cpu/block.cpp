// A block's start, its barriers and its end.
#include <cstring>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "engine/cpu/machine.hpp"
#include "engine/cpu/shadows.hpp"

namespace ptxlab::cpu {
namespace {

using semantics::Space;
namespace slots = semantics::slots;

bool leads_to(const semantics::Program& program, size_t from, size_t to) {
  return program.finds(
      from, [&](const Step& step) { return &step == &program.steps[to] ? std::optional(true) : std::nullopt; });
}

}  // namespace

Machine::Machine(const RunningLaunch& launched, GroupState& group, Cluster& cluster, const Shape& place, size_t number)
    : launched_(launched),
      program_(launched.program),
      group_(group),
      cluster_(cluster),
      rank_(static_cast<uint32_t>(cluster.blocks.size())),
      place_(place),
      checks_(launched.run.options.checks),
      shadows_(launched.run.shadows),
      granule_shift_(launched.run.memory.granule_shift()),
      regions_(launched.run.memory.regions()),
      warps_((volume(launched.launch.block) + lane_count - 1) / lane_count),
      causality_(group.causes) {
  add_private_regions();
  for (size_t index = 0; index < warps_.size(); ++index) {
    warps_[index].number = static_cast<uint32_t>(number * warps_.size() + index);
    start_warp(warps_[index], static_cast<uint32_t>(index * lane_count));
  }
  if (Lockstep::suits(launched)) lockstep_.emplace(launched, *this, warps_);
}

void Machine::add_private_regions() {
  constexpr uint64_t most_stack_bytes = 1 << 16;
  for (size_t index = 0; index < program_.objects.size(); ++index) {
    Region& region = regions_[index];
    if (region.data) continue;
    if (region.space == Space::shared && program_.has_cluster_addresses)
      region.address = region.base = semantics::in_block(region.base, rank_);
    if (region.space == Space::shared && region.size == 0)
      region.size = static_cast<uint64_t>(launched_.launch.shared_bytes);
    if (program_.objects[index].is_recursive) region.size = std::max(2 * round_up(region.size, 16), most_stack_bytes);
    if (region.space == Space::local) region.thread_stride = round_up(region.size, 16);
    uint64_t bytes = std::max(region.size, region.thread_stride * warps_.size() * lane_count);
    region.data = pages_.take<char>(bytes);
    if (checks_) region.taints = pages_.take<Taint>(bytes >> granule_shift_);
    if (checks_ && region.space == Space::shared) region.history = pages_.take<History>(bytes >> granule_shift_);
  }
}

void Machine::start_warp(Warp& warp, uint32_t first_thread) {
  const Launch& launch = launched_.launch;
  warp.first_thread = first_thread;
  warp.values.resize(program_.slot_bits.size());
  warp.tainted.resize(warp.values.size());
  if (checks_) warp.taints.resize(warp.values.size());
  for (int lane = 0; lane < lane_count; ++lane) {
    warp.values[slots::lane][lane] = lane;
    Shape thread = position_in(launch.block, first_thread + lane);
    for (Slot axis = 0; axis < 3; ++axis) warp.values[slots::thread + axis][lane] = thread.at(axis);
  }
  for (Slot axis = 0; axis < 3; ++axis) {
    warp.values[slots::block_size + axis].fill(launch.block.at(axis));
    warp.values[slots::grid_size + axis].fill(launch.grid.at(axis));
    warp.values[slots::cluster_size + axis].fill(launch.cluster_shape().at(axis));
  }
  warp.values[slots::is_cooperative].fill(launch.is_cooperative ? 1 : 0);
  warp.values[slots::dynamic_shared_bytes].fill(launch.shared_bytes);
  for (size_t index = 0; index < program_.objects.size(); ++index)
    warp.values[program_.objects[index].address].fill(regions_[index].address);
  for (auto [slot, value] : program_.constants) warp.values[slot].fill(value);
  for (auto [slot, offset] : program_.parameters) {
    uint64_t value = 0;
    std::memcpy(&value, launched_.run.memory.parameters().data() + offset, program_.slot_bits[slot] / 8);
    warp.values[slot].fill(value);
  }
  if (launched_.stretches) launched_.stretches->run_invariant_steps(warp.values.data());
}

uint32_t Machine::lanes_in(const Warp& warp) const {
  int64_t count = std::min<int64_t>(volume(launched_.launch.block) - warp.first_thread, lane_count);
  return static_cast<uint32_t>(low_bits(static_cast<int>(count)));
}

void Machine::start_block(const Shape& block, Observer* observer) {
  const Shape& grid = launched_.launch.grid;
  int64_t threads = volume(launched_.launch.block);
  block_ = block;
  block_number_ = static_cast<uint32_t>(block[0] + grid[0] * (block[1] + grid[1] * block[2]));
  observer_ = observer;
  has_ended_ = false;
  steps_taken_ = phases_waited_ = fenced_under_way_ = fenced_completed_ = 0;
  arrivals_.clear();
  mbarriers_.clear();
  remote_accesses_.clear();
  for (Warp& warp : warps_) {
    warp.live = lanes_in(warp);
    warp.arrived = warp.released = 0;
    warp.paths.clear();
    warp.paths.emplace_back().lanes = warp.live;
    for (Slot axis = 0; axis < 3 && !lockstep_; ++axis)
      if (grid.at(axis) > 1) warp.values[slots::block + axis].fill(block_.at(axis));
    for (size_t index = 0; index < program_.objects.size(); ++index)
      if (program_.objects[index].is_recursive)
        warp.values[program_.objects[index].address].fill(regions_[index].address);
    if (!checks_) continue;
    if (std::exchange(warp.may_be_tainted, false)) std::ranges::fill(warp.tainted, 0);
    warp.last_access = {};
    warp.reads_under_way.clear();
    warp.writes_under_way.clear();
  }
  if (shadows_) shadows_->start_block(program_, warps_, regions_);
  if (!checks_) return;
  causality_.start_block(block_number_, threads);
  for (size_t index = 0; index < program_.objects.size(); ++index) {
    const Region& region = regions_[index];
    if ((region.space != Space::shared && region.space != Space::local) || program_.objects[index].is_recursive)
      continue;
    uint64_t bytes = std::max(round_up(region.size, 4), region.thread_stride * threads);
    std::fill_n(region.taints, bytes >> granule_shift_, Taint::of(Taint::Kind::undefined, 0));
  }
}

bool Machine::take_turn() {
  if (has_ended_) return false;
  causality_.resume();
  bool has_moved = false;
  if (lockstep_ && steps_taken_ == 0) {
    steps_taken_ = lockstep_->run(block_) * warps_.size();
    steps_to_clock_ -= static_cast<int64_t>(steps_taken_);
    has_moved = steps_taken_ > 0;
  }
  // A warp's turn is also when the clock is read.
  for (Warp& warp : warps_) has_moved |= (warp.live != 0 || steps_to_clock_ < 0) && run_warp(warp);
  has_ended_ = std::ranges::all_of(warps_, [](const Warp& warp) { return warp.live == 0; });
  if (has_ended_) {
    check_end_in_cluster();
    if (checks_) launched_.run.has_partial_barriers |= causality_.has_partial_barriers();
    return true;
  }
  has_moved |= pass_barriers();
  has_moved |= !mbarriers_.empty() && wake_from_mbarriers(false);
  return has_moved;
}

// A barrier counts whole warps, and a warp has arrived when each of its threads has arrived or exited.
bool Machine::pass_barriers() {
  auto operand = [&](const Warp& warp, const Path& path, size_t index) {
    return warp.values[program_.steps[path.step].operands[index]][*LanesOf(path.lanes)];
  };
  std::map<uint64_t, std::vector<Warp*>> barriers;
  for (Warp& warp : warps_)
    if (warp.live != 0 && std::ranges::all_of(warp.paths, [&](const Path& path) {
          return path.state == Path::State::at_barrier && operand(warp, path, 0) == operand(warp, warp.paths[0], 0);
        }))
      barriers[operand(warp, warp.paths[0], 0)].push_back(&warp);
  bool has_passed = false;
  for (auto& [number, waiting] : barriers) {
    EarlyArrivals& early = arrivals_[number];
    auto is_early = [&](const Warp& warp) {
      return early.lanes.contains(&warp) && (warp.live & ~early.lanes[&warp]) == 0;
    };
    auto early_count = static_cast<uint64_t>(std::ranges::count_if(warps_, is_early));
    uint64_t needed = operand(*waiting[0], waiting[0]->paths[0], 1) / lane_count;
    bool is_for_all = needed == 0 || (needed >= warps_.size() && early_count == 0);
    bool has_all = std::ranges::all_of(warps_, [&, &there = waiting](const Warp& warp) {
      return warp.live == 0 || is_early(warp) || std::ranges::count(there, &warp) > 0;
    });
    if (!has_all && (is_for_all || waiting.size() + early_count < needed)) continue;
    // Any warps beyond the count wait for the barrier's next turn.
    if (!is_for_all && needed > early_count) waiting.resize(std::min(waiting.size(), needed - early_count));
    has_passed = true;
    if (checks_) check_barrier(waiting);
    if (program_.steps[waiting[0]->paths[0].step].synchrony.is_of_warpgroup) {
      for (Warp* warp : waiting) finish_reads(*warp, warp->live, program_.steps[warp->paths[0].step]);
      if (checks_) causality_.tick();
    } else if (checks_ && is_for_all) {
      causality_.pass_barrier();
      check_nobody_skipped(*waiting[0]);
    } else if (checks_) {
      for (const Warp* warp : waiting)
        early.knowledge = causality_.arrive(early.knowledge, warp->first_thread / lane_count, warp->live, true);
      for (const Warp* warp : waiting) causality_.leave(early.knowledge, warp->first_thread / lane_count);
    }
    early = {};
    release(waiting);
  }
  return has_passed;
}

void Machine::release(const std::vector<Warp*>& waiting) {
  uint64_t votes = 0;
  for (const Warp* warp : waiting)
    for (const Path& path : warp->paths)
      for (int lane : LanesOf(path.lanes)) votes += warp->values[program_.steps[path.step].operands[2]][lane];
  for (Warp* warp : waiting) {
    for (Path& path : warp->paths) {
      Slot result = program_.steps[path.step++].result;
      path.state = Path::State::running;
      for (int lane : LanesOf(result == slots::none ? 0 : path.lanes)) warp->values[result][lane] = votes;
      warp->tainted[result] &= ~path.lanes;
      if (shadows_) shadows_->clear_register(*warp, result, path.lanes);
    }
  }
}

void Machine::arrive(const Warp& warp, uint32_t lanes, const Step& step) {
  EarlyArrivals& early = arrivals_[warp.values[step.operands[0]][*LanesOf(lanes)]];
  early.lanes[&warp] |= lanes;
  if (checks_)
    early.knowledge = causality_.arrive(early.knowledge, warp.first_thread / lane_count, lanes, lanes == warp.live);
}

void Machine::check_barrier(const std::vector<Warp*>& waiting) {
  for (const Warp* warp : waiting) {
    const Step& first = program_.steps[warp->paths[0].step];
    for (const Path& path : warp->paths) {
      const Step& own = program_.steps[path.step];
      require_known(*warp, path.lanes, own, own.operands[2], "a vote");
      if (&own == &first || !own.is_strict) continue;
      Site other = site_of(block_, warp->first_thread + *LanesOf(warp->paths[0].lanes), first);
      fail(Fault::Kind::divergent_barrier, *warp, *LanesOf(path.lanes), own,
           sformat("waits at one barrier while {} of its warp waits at another ({})", thread_text(other),
                   program_.place_of(first)),
           {.sites = {other}});
    }
  }
}

// Threads may return early. One that skipped the barrier and went on to the work after it is a fault.
void Machine::check_nobody_skipped(const Warp& waiting) {
  uint32_t barrier = waiting.paths[0].step;
  for (Warp& warp : warps_) {
    for (int lane : LanesOf(~warp.live)) {
      uint32_t last = warp.last_access.at(lane);
      if (last > barrier && leads_to(program_, barrier, last) && !leads_to(program_, last, barrier))
        fail(Fault::Kind::divergent_barrier, warp, lane, program_.steps[last],
             sformat("goes on without reaching the barrier ({}) at which other threads wait",
                     program_.place_of(program_.steps[barrier])),
             {.sites = {
                  site_of(block_, waiting.first_thread + *LanesOf(waiting.paths[0].lanes), program_.steps[barrier])}});
    }
    warp.last_access = {};
  }
}

void Machine::report_deadlock() {
  for (const Warp& each : warps_) {
    if (each.sleeps_at)
      fail(Fault::Kind::divergent_barrier, each, *LanesOf(each.live), *each.sleeps_at,
           "waits at the barrier of the grid for blocks that never arrive");
    for (const Path& path : each.paths)
      if (path.state == Path::State::at_mbarrier || path.state == Path::State::at_cluster_barrier)
        fail(Fault::Kind::divergent_barrier, each, *LanesOf(path.lanes), program_.steps[path.step],
             path.state == Path::State::at_mbarrier
                 ? "waits for a phase of an mbarrier that never ends"
                 : "waits at the barrier of its cluster for threads that never arrive");
  }
  const Warp& warp = *std::ranges::find_if(warps_, [](const Warp& each) { return each.live != 0; });
  auto syncing = std::ranges::find(warp.paths, Path::State::at_warp_sync, &Path::state);
  const Path& path = syncing == warp.paths.end() ? warp.paths[0] : *syncing;
  const Step& step = program_.steps[path.step];
  if (std::ranges::count(warp.paths, Path::State::at_warp_sync, &Path::state) > 1)
    fail(Fault::Kind::unsupported, warp, *LanesOf(path.lanes), step,
         "pairs a warp-wide instruction with one in another branch");
  fail(Fault::Kind::divergent_barrier, warp, *LanesOf(path.lanes), step, "waits for threads that never arrive");
}

}  // namespace ptxlab::cpu
