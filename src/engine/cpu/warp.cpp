// Runs a warp. Lanes that part at a branch become separate paths. The path that is furthest behind runs first, and
// stops when it catches up with another, so that they go on as one.
#include <algorithm>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "engine/cpu/machine.hpp"
#include "engine/cpu/shadows.hpp"

namespace ptxlab::cpu {
namespace {

using Kind = Step::Kind;
using State = Path::State;

// Long enough that a warp seldom loses its turn, short enough that one that spins does not hold up the others.
constexpr uint64_t longest_turn = 1 << 16;

// Such a warp ends its turn early. A lock would else cost a whole turn each time that it changes hands.
bool seems_to_wait(const Warp& warp) { return warp.idle_atomics >= 256 || warp.sleeps_at; }

void join_paths(std::vector<Path>& paths) {
  std::erase_if(paths, [](const Path& path) { return path.lanes == 0; });
  std::ranges::sort(paths, std::less<>());
  for (size_t index = paths.size(); index-- > 1;) {
    Path& kept = paths[index - 1];
    if (kept < paths[index]) continue;
    kept.lanes |= paths[index].lanes;
    kept.state = State::running;
    paths.erase(paths.begin() + static_cast<ptrdiff_t>(index));
  }
}

}  // namespace

// Returns whether it did anything.
bool Machine::run_warp(Warp& warp) {
  const auto turn = static_cast<int64_t>(std::clamp<uint64_t>(launched_.run.limits.steps / 4, 1, longest_turn));
  int64_t left = turn;
  uint32_t last_lanes = 0;
  warp.idle_atomics = 0;
  if (warp.sleeps_at && warp.seen_grid_phase != grid_phase()) warp.sleeps_at = nullptr;
  while (left > 0 && warp.live != 0 && !seems_to_wait(warp)) {
    if (warp.paths.size() > 1) join_paths(warp.paths);
    auto next = std::ranges::find_if(
        warp.paths, [&](const Path& path) { return path.state == State::running && (path.lanes & warp.resting) == 0; });
    if (next != warp.paths.end()) {
      last_lanes = next->lanes;
      left -= run_path(warp, next - warp.paths.begin(), left);
    } else if (std::exchange(warp.resting, 0) == 0 && !resolve_warp_syncs(warp)) {
      break;
    }
  }
  // Lanes that used up a whole turn may be spinning on a lock that others in their warp hold.
  bool may_spin = program_.polls || program_.has_fences || warp.has_polled;
  warp.resting = (left <= 0 && may_spin) || seems_to_wait(warp) ? warp.resting | last_lanes : 0;
  steps_taken_ += static_cast<uint64_t>(turn - left);
  steps_to_clock_ -= turn - left;
  bool is_late = steps_to_clock_ < 0 && launched_.watch.seconds() > launched_.run.limits.seconds;
  if (steps_to_clock_ < 0 && launched_.run.stop.stop_requested()) throw Cancelled();
  if (steps_to_clock_ < 0) steps_to_clock_ = turn;
  auto hint = [&] {
    return program_.polls && !launched_.launch.is_cooperative && volume(launched_.launch.grid) > 1
               ? " (a block can wait for a later one only in a cooperative launch, which host code must make)"
               : "";
  };
  if (is_late)
    throw FaultError({Fault::Kind::timed_out,
                      sformat("the interpreter was stopped after {:.3g} s{}", launched_.run.limits.seconds, hint())});
  if (steps_taken_ > launched_.run.limits.steps && warp.live != 0) {
    const Path& path = *std::ranges::max_element(warp.paths, {}, &Path::lanes);
    fail(Fault::Kind::timed_out, warp, *LanesOf(path.lanes), program_.steps[path.step],
         sformat("is still running at the limit of {} steps a block{}", launched_.run.limits.steps, hint()));
  }
  return left < turn;
}

void Machine::compute(Warp& warp, uint32_t lanes, uint32_t index) {
  const Step& step = program_.steps[index];
  auto [a, b, c] = step.operands.first_three();
  Lanes* values = warp.values.data();
  Lanes& result = values[step.result];
  // Shadows follow for themselves what is undefined, and round nothing.
  bool needs_taints = checks_ && !shadows_ &&
                      ((warp.tainted[a] | warp.tainted[b] | warp.tainted[c] | warp.tainted[step.result]) != 0 ||
                       step.primitive.op == term::Op::approximate || step.primitive.gives_float());
  uint64_t noise = step.primitive.op == term::Op::approximate ? launched_.run.options.noise : 0;
  bool is_direct = lanes == warp.live && !needs_taints && noise == 0 && !shadows_;
  launched_.evaluators[index].lanes(step.primitive, is_direct ? result : scratch_, values[a], values[b], values[c]);
  if (is_direct) return;
  for (int lane : LanesOf(noise == 0 ? 0 : lanes))
    scratch_[lane] = noisy_approximation(step.primitive, values[a][lane], values[b][lane], scratch_[lane], noise);
  if (needs_taints) taint_result(warp, lanes, step, scratch_);
  if (shadows_) {
    warp.tainted[step.result] &= ~lanes;
    shadows_->compute(warp, lanes, step, scratch_);
  }
  copy_lanes(result, scratch_, lanes);
}

// At least one step. Returns how many.
inline uint32_t Machine::compute_up_to(Warp& warp, Path& path, uint32_t limit) {
  const uint32_t begin = path.step;
  const auto& stretches = launched_.stretches;
  if (!stretches || observer_ || warp.may_be_tainted || stretches->end_of(begin) == begin) {
    compute(warp, path.lanes, path.step++);
  } else {
    path.step = std::min(stretches->end_of(begin), limit);
    stretches->run(begin, path.step, warp.values.data(), path.lanes, path.lanes == warp.live ? nullptr : &scratch_);
  }
  return path.step - begin;
}

// Returns whether the path stayed whole.
bool Machine::branch(Warp& warp, size_t index, const Step& step) {
  Path& path = warp.paths[index];
  uint32_t taking = path.lanes;
  if (Slot condition = step.operands[0]; condition != semantics::slots::none) {
    if (auto meeting = shadows_ ? shadows_->take_both_ways(*this, warp, path.lanes, path.step) : std::nullopt) {
      path.step = *meeting;
      return true;
    }
    if (checks_) require_known(warp, path.lanes, step, condition, "a branch");
    taking &= true_lanes(warp.values[condition]);
  }
  if (taking == 0 || taking == path.lanes) {
    path.step = taking == 0 ? path.step + 1 : step.target;
    return true;
  }
  path.lanes &= ~taking;
  ++path.step;
  warp.paths.push_back({{step.target, path.callers}, taking});
  return false;
}

// The steps that leave a path as it is.
void Machine::act(Warp& warp, uint32_t lanes, const Step& step) {
  int first = *LanesOf(lanes);
  switch (step.kind) {
    case Kind::load: load(warp, lanes, step); break;
    case Kind::store: store(warp, lanes, step); break;
    case Kind::exchange: exchange(warp, lanes, step); break;
    case Kind::ballot:
    case Kind::active_lanes: ballot(warp, lanes, step); break;
    case Kind::async_copy: start_copy(warp, lanes, step); break;
    case Kind::async_wait: land_copies(warp, lanes, step.target + 1); break;
    case Kind::async_commit:
      for (int lane : LanesOf(lanes))
        for (PendingCopy& copy : warp.copies[lane]) ++copy.age;
      break;
    case Kind::mbarrier_init: init_mbarrier(warp, lanes, step); break;
    case Kind::mbarrier_arrive: arrive_at_mbarrier(warp, lanes, step); break;
    case Kind::bulk_load: start_bulk_load(warp, lanes, step); break;
    case Kind::bulk_store: start_bulk_store(warp, lanes, step); break;
    case Kind::commit_reads: commit_reads(warp, lanes, step); break;
    case Kind::await_reads: finish_reads(warp, lanes, step); break;
    case Kind::matrix_address: find_matrix(warp, lanes, step); break;
    case Kind::cluster_arrive: arrive_in_cluster(warp, lanes, step); break;
    case Kind::map_to_block: map_to_block(warp, lanes, step); break;
    case Kind::texel: fetch_texels(warp, lanes, step); break;
    case Kind::surface_address: find_in_surface(warp, lanes, step); break;
    case Kind::timer: read_timer(warp, lanes, step); break;
    case Kind::arrive: arrive(warp, lanes, step); break;
    case Kind::fence:
      for (int lane : LanesOf(checks_ ? lanes : 0)) causality_.fence(warp.first_thread + lane, step);
      break;
    case Kind::aligned_row:
      if (uint32_t broken = lanes & ~true_lanes(warp.values[step.operands[0]]); broken != 0)
        fail(Fault::Kind::misaligned, warp, *LanesOf(broken), step,
             sformat("gives {} a row that does not start on 16 bytes", step.origin->opcode));
      break;
    case Kind::print: print(warp, lanes, step); break;
    case Kind::trap:
      if (step.operands[0] == semantics::slots::none)
        fail(Fault::Kind::assertion, warp, first, step,
             program_.grid_workspace && !launched_.launch.is_cooperative
                 ? "traps, as this_grid().sync() does in a launch that is not cooperative"
                 : "traps");
      fail(Fault::Kind::assertion, warp, first, step,
           sformat("finds `{}` false", text_at(warp, first, step, warp.values[step.operands[0]][first])));
    default: throw FaultError({Fault::Kind::unsupported, "the interpreter does not know " + program_.describe(step)});
  }
}

void Machine::run_alone(Warp& warp, uint32_t lanes, uint32_t index) {
  if (program_.steps[index].kind == Kind::compute)
    compute(warp, lanes, index);
  else
    act(warp, lanes, program_.steps[index]);
}

// Runs until the path waits, parts, or reaches another. Returns the number of steps.
int64_t Machine::run_path(Warp& warp, size_t index, int64_t budget) {
  Path& path = warp.paths[index];
  const uint32_t lanes = path.lanes;
  uint32_t next_path = UINT32_MAX;
  bool is_last = true;  // behind all others, as it then stays when it jumps back
  for (const Path& other : warp.paths) {
    if (other.step > path.step) next_path = std::min(next_path, other.step);
    is_last &= &other == &path || (other.step > path.step && program_.calls.empty());
  }
  for (int64_t taken = 1;; ++taken) {
    const Step& step = program_.steps[path.step];
    if (observer_) observer_->see(warp, lanes, step, path.step);
    switch (step.kind) {
      case Kind::compute: taken += compute_up_to(warp, path, next_path) - 1; break;
      case Kind::branch:
        if (!branch(warp, index, step) || taken >= budget || seems_to_wait(warp) ||
            (!is_last && path.step <= index_of(step)))
          return taken;
        break;
      case Kind::atomic:
        update(warp, lanes, step);
        path.step = step.target + 1;
        break;
      case Kind::call: enter(warp, path); return taken;
      case Kind::leave: leave(warp, path); return taken;
      case Kind::exit:
        for (int lane : LanesOf(warp.has_leftovers ? lanes : 0)) {
          warp.copies[lane].clear();
          warp.saved[lane].clear();
        }
        warp.live &= ~std::exchange(path.lanes, 0);
        return taken;
      case Kind::barrier: path.state = State::at_barrier; return taken;
      case Kind::mbarrier_wait:
        if (!wait_at_mbarrier(warp, lanes, step, false)) {
          path.state = State::at_mbarrier;
          return taken;
        }
        ++path.step;
        break;
      case Kind::cluster_wait:
        if (!wait_in_cluster(warp, lanes)) {
          path.state = State::at_cluster_barrier;
          return taken;
        }
        ++path.step;
        break;
      case Kind::warp_sync:
        if (lanes != warp.live && lanes_ready(warp, path, step, lanes) != lanes) {
          path.state = State::at_warp_sync;
          return taken;
        }
        note_warp_sync(warp, lanes, step);
        ++path.step;
        break;
      default: act(warp, lanes, step); ++path.step;
    }
    if (path.step >= next_path) return taken;
  }
}

namespace {

// Every function has one set of slots. A recursive one saves them on the way in, and gets new local memory.

// All sources are read before `between` runs, and all targets written after.
template <class Between>
void move_values(Warp& warp, int lane, Shadows* shadows, const std::vector<semantics::Move>& moves, Between between) {
  std::vector<std::pair<uint64_t, Taint>> values;
  values.reserve(moves.size());
  for (auto [to, from] : moves) values.emplace_back(warp.values[from][lane], warp.taint_of(from, lane));
  between();
  for (size_t index = 0; index < moves.size(); ++index) {
    warp.values[moves[index].to][lane] = values[index].first;
    warp.set_taint(moves[index].to, lane, values[index].second);
    if (shadows)
      shadows->set_register(warp, moves[index].to, lane, shadows->in_register(warp, moves[index].from, lane));
  }
}

}  // namespace

void Machine::enter(Warp& warp, Path& path) {
  constexpr size_t deepest = 256;
  const Step& step = program_.steps[path.step];
  const semantics::Call& call = program_.calls[step.target];
  const semantics::Routine& routine = program_.routines[call.routine];
  if (path.callers.size() == deepest)
    fail(Fault::Kind::other, warp, *LanesOf(path.lanes), step, "nests calls more than 256 deep");
  for (int lane : LanesOf(path.lanes)) {
    move_values(warp, lane, shadows_, call.arguments, [&] {
      if (!routine.is_recursive) return;
      warp.has_leftovers = true;
      for (Slot slot : routine.own_slots)
        warp.saved.at(lane).emplace_back(warp.values[slot][lane], warp.taint_of(slot, lane));
      for (size_t object : routine.own_objects)
        warp.values[program_.objects[object].address][lane] += round_up(program_.objects[object].size, 16);
    });
  }
  path.callers.push_back(std::exchange(path.step, routine.entry));
}

void Machine::leave(Warp& warp, Path& path) {
  const semantics::Call& call = program_.calls[program_.steps[path.callers.back()].target];
  const semantics::Routine& routine = program_.routines[call.routine];
  for (int lane : LanesOf(path.lanes)) {
    move_values(warp, lane, shadows_, call.results, [&] {
      auto& saved = warp.saved.at(lane);
      for (size_t index = routine.is_recursive ? routine.own_slots.size() : 0; index-- > 0; saved.pop_back()) {
        warp.values[routine.own_slots[index]][lane] = saved.back().first;
        warp.set_taint(routine.own_slots[index], lane, saved.back().second);
      }
    });
  }
  path.step = path.callers.back() + 1;
  path.callers.pop_back();
}

// The steps in which the lanes of a warp wait for each other and swap values.

// Those of the path that name only lanes that are present or have exited.
uint32_t Machine::lanes_ready(const Warp& warp, const Path& path, const Step& step, uint32_t present) {
  uint32_t ready = 0;
  for (int lane : LanesOf(path.lanes))
    if ((warp.values[step.operands[0]][lane] & warp.live & ~present) == 0) ready |= 1U << lane;
  return ready;
}

void Machine::note_warp_sync(const Warp& warp, uint32_t lanes, const Step& step) {
  if (!checks_) return;
  require_known(warp, lanes, step, step.operands[0], "a mask of lanes");
  while (lanes != 0) {
    int first = *LanesOf(lanes);
    auto group = static_cast<uint32_t>(warp.values[step.operands[0]][first]);
    if (!has_lane(group, first))
      fail(Fault::Kind::divergent_barrier, warp, first, step, "is not in the mask that it gives");
    // A matrix instruction is the work of the whole warp as one.
    causality_.sync_warp(warp.first_thread / lane_count, group, (warp.live & ~group) == 0,
                         step.is_strict || step.origin->has_modifier("aligned"));
    lanes &= ~group;
  }
}

// Called when no path can run. Lanes may have exited since a path began to wait, a path may hold a group that is
// complete beside one that is not, and the __syncwarp() calls of different branches count as one.
bool Machine::resolve_warp_syncs(Warp& warp) {
  uint32_t synchronising = 0;
  for (const Path& path : warp.paths)
    if (path.state == Path::State::at_warp_sync && program_.steps[path.step].is_strict) synchronising |= path.lanes;
  size_t count = warp.paths.size();
  for (size_t index = 0; index < count; ++index) {
    Path path = warp.paths[index];
    if (path.state != Path::State::at_warp_sync) continue;
    const Step& step = program_.steps[path.step];
    uint32_t ready = lanes_ready(warp, path, step, step.is_strict ? synchronising : path.lanes);
    if (ready == 0) continue;
    note_warp_sync(warp, ready, step);
    warp.paths[index].lanes &= ~ready;
    warp.paths.push_back({{path.step + 1, path.callers}, ready});
  }
  return warp.paths.size() > count;
}

void Machine::exchange(Warp& warp, uint32_t lanes, const Step& step) {
  auto [value, source, mask] = step.operands.first_three();
  uint32_t absent = 0;  // the lanes whose source takes no part
  std::array<uint8_t, lane_count> sources{};
  for (int lane : LanesOf(lanes)) {
    auto other = sources[lane] = warp.values[source][lane] % lane_count;
    bool takes_part = has_lane(lanes & (mask == semantics::slots::none ? lanes : warp.values[mask][lane]), other);
    scratch_[lane] = takes_part ? warp.values[value][other] : 0;
    absent |= takes_part ? 0 : 1U << lane;
  }
  copy_lanes(warp.values[step.result], scratch_, lanes);
  if (shadows_) shadows_->exchange(warp, lanes, step, sources, absent);
  if (!checks_) return;
  uint32_t may_be_tainted = (absent | warp.tainted[value] | warp.tainted[source]) == 0 ? 0 : lanes;
  std::array<Taint, lane_count> taints;
  for (int lane : LanesOf(may_be_tainted))
    taints[lane] = std::max(has_lane(absent, lane) ? Taint::of(Taint::Kind::undefined, origin_of(step))
                                                   : warp.taint_of(value, sources[lane]),
                            warp.taint_of(source, lane));
  warp.tainted[step.result] &= ~lanes;
  for (int lane : LanesOf(may_be_tainted)) warp.set_taint(step.result, lane, taints[lane]);
}

void Machine::ballot(Warp& warp, uint32_t lanes, const Step& step) {
  Taint taint;
  for (int lane : LanesOf(lanes & warp.tainted[step.operands[0]]))
    taint = std::max(taint, warp.taints[step.operands[0]][lane]);
  // Only some of the bits may matter. And which lanes run together is the scheduler's choice, once they have parted.
  if (taint.bits != 0 && taint.kind() != Taint::Kind::approximate)
    taint = Taint::of(Taint::Kind::inexact, taint.step());
  if (step.kind == Step::Kind::active_lanes && lanes != warp.live)
    taint = Taint::of(Taint::Kind::inexact, origin_of(step));
  uint32_t mask = step.kind == Step::Kind::active_lanes ? lanes : lanes & true_lanes(warp.values[step.operands[0]]);
  for (int lane : LanesOf(lanes)) {
    warp.values[step.result][lane] = mask;
    if (shadows_) shadows_->set_register(warp, step.result, lane, {});
    if (checks_) warp.set_taint(step.result, lane, taint);
  }
}

}  // namespace ptxlab::cpu
