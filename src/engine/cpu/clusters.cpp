// What blocks that run together do to each other: the barriers of a cluster and of a grid, and accesses to another
// block's shared memory.
//
// That memory exists only while its block runs. So an access must follow a barrier of the cluster, and must come before
// the block's end whatever order a GPU takes: the block has to wait for a later barrier, or acquire the access.
#include <cstring>

#include "engine/cpu/machine.hpp"

namespace ptxlab::cpu {
namespace {

constexpr const char* ends_too_early = "may have ended; a barrier of the cluster must follow";

}  // namespace

bool Cluster::pass_barrier() {
  if (!barrier.has_arrivals || !std::ranges::all_of(blocks, &Machine::has_arrived)) return false;
  for (Machine* block : blocks) block->leave_cluster_barrier();
  barrier = {.phases = barrier.phases + 1, .completed = barrier.under_way};
  return true;
}

bool Machine::has_arrived() const {
  return std::ranges::all_of(warps_, [](const Warp& warp) { return (warp.live & ~warp.arrived) == 0; });
}

void Machine::arrive_in_cluster(Warp& warp, uint32_t lanes, const Step& step) {
  if (uint32_t again = lanes & (warp.arrived | warp.released); again != 0)
    fail(Fault::Kind::divergent_barrier, warp, *LanesOf(again), step,
         "arrives at the barrier of its cluster again, without waiting there first");
  warp.arrived |= lanes;
  cluster_.barrier.has_arrivals = true;
  if (!checks_) return;
  Causality::Knowledge& known = cluster_.barrier.under_way;
  if (step.synchrony.releases) known = causality_.arrive(known, warp.first_thread / lane_count, lanes, false);
  for (int lane : LanesOf(step.synchrony.releases ? 0 : lanes)) {
    known = causality_.release(known, warp.first_thread + lane, step, false);
    fenced_under_way_ = causality_.release(fenced_under_way_, warp.first_thread + lane, step, true);
  }
}

void Machine::leave_cluster_barrier() {
  causality_.resume();
  fenced_completed_ = std::exchange(fenced_under_way_, 0);
  for (Warp& warp : warps_) {
    // A thread that has exited counts as arrived, as at a block's barrier.
    if (uint32_t gone = lanes_in(warp) & ~warp.arrived; checks_ && gone != 0)
      cluster_.barrier.under_way =
          causality_.arrive(cluster_.barrier.under_way, warp.first_thread / lane_count, gone, false);
    warp.released = std::exchange(warp.arrived, 0);
    for (Path& path : warp.paths)
      if (path.state == Path::State::at_cluster_barrier) path.state = Path::State::running;
  }
}

// Returns whether the path may go on.
bool Machine::wait_in_cluster(Warp& warp, uint32_t lanes) {
  if ((lanes & ~warp.released) != 0) return false;
  warp.released &= ~lanes;
  phases_waited_ = cluster_.barrier.phases;
  for (Causality::Knowledge known : {cluster_.barrier.completed, fenced_completed_})
    for (int lane : LanesOf(checks_ ? lanes : 0)) causality_.acquire(known, warp.first_thread + lane, false);
  return true;
}

void Machine::map_to_block(Warp& warp, uint32_t lanes, const Step& step) {
  require_known_operands(warp, lanes, step);
  for (int lane : LanesOf(lanes)) {
    uint64_t address = warp.values[step.operands[0]][lane];
    uint64_t rank = warp.values[step.operands[1]][lane];
    // A wrong address does no harm until it is used.
    bool is_valid = semantics::is_shared_address(address) && rank < semantics::largest_cluster;
    set_result(warp, lane, step, is_valid ? semantics::in_block(address, rank) : 0);
  }
}

Machine& Machine::owner_of(const Warp& warp, int lane, const Step& step, uint64_t address) {
  if (!program_.has_cluster_addresses || !semantics::is_shared_address(address)) return *this;
  uint64_t rank = semantics::rank_in(address);
  if (rank == rank_) return *this;
  if (rank >= cluster_.blocks.size())
    fail(Fault::Kind::out_of_bounds, warp, lane, step,
         sformat("uses the shared memory of block {} of a cluster of {}", rank, cluster_.blocks.size()));
  if (!step.reaches_cluster && (step.space != semantics::Space::generic || step.kind == Step::Kind::mbarrier_wait))
    fail(Fault::Kind::out_of_bounds, warp, lane, step,
         sformat("gives {} an address in another block, which it cannot reach", step.origin->opcode));
  Machine& owner = *cluster_.blocks[rank];
  RemoteAccess access{this, &warp, lane, &step, causality_.barriers().now(), next_phase(warp, lane)};
  if (checks_ && phases_seen(warp, lane) == 0 && !causality_.has_heard_from(owner.causality_, warp.first_thread + lane))
    owner.report_absence(access, "may not have started; a barrier of the cluster must come first");
  if (owner.has_ended()) owner.report_absence(access, ends_too_early);
  if (checks_ && step.effects().accesses_memory()) owner.remote_accesses_[{rank_, warp.first_thread + lane}] = access;
  return owner;
}

void Machine::report_absence(const RemoteAccess& access, const char* why) const {
  access.machine->fail(Fault::Kind::undefined, *access.warp, access.lane, *access.step,
                       sformat("uses the shared memory of block {} of its cluster, which {}", rank_, why));
}

void Machine::check_end_in_cluster() {
  for (const auto& [place, barrier] : mbarriers_)
    for (const BulkLoad& load : barrier.loads)
      if (load.machine != this) report_absence({load.machine, load.warp, load.lane, load.step}, ends_too_early);
  if (remote_accesses_.empty()) return;
  Causality::Knowledge known = causality_.known_to_any();
  for (const auto& [who, access] : remote_accesses_)
    if (access.phase >= phases_waited_ &&
        !causality_.covers(known, {access.machine->block_number_, who.second, access.time, false}))
      report_absence(access, ends_too_early);
}

// Cooperative groups count arrivals in the second word of the workspace, and wait until its top bit flips. A warp that
// has twice seen the same bit sleeps until then, so that a block that never arrives shows as a deadlock.
bool Machine::grid_phase() const {
  uint32_t count = 0;
  std::memcpy(&count, regions_[*program_.grid_workspace].data + sizeof count, sizeof count);
  return count >> 31 != 0;
}

void Machine::note_strong_load(Warp& warp, uint32_t lanes, const Step& step) {
  warp.has_polled = true;
  if (group_.has_several_blocks && program_.polls) ++warp.idle_atomics;
  size_t index = program_.index_at(warp.values[step.operands[0]][*LanesOf(lanes)]);
  if (index >= regions_.size() || !regions_[index].is_grid_workspace) return;
  if (std::exchange(warp.seen_grid_phase, grid_phase()) == grid_phase()) warp.sleeps_at = &step;
}

bool Machine::waits_for_blocks() const {
  return std::ranges::any_of(warps_, [](const Warp& warp) {
    return warp.sleeps_at || std::ranges::count(warp.paths, Path::State::at_cluster_barrier, &Path::state) > 0;
  });
}

}  // namespace ptxlab::cpu
