// Runs a warp. Lanes that part at a branch become separate paths. The path that is furthest behind runs first, and
// stops when it catches up with another, so that they go on as one.
#include <algorithm>

#include "cpu/machine.hpp"
#include "support/format.hpp"

namespace ptxlab::cpu {
namespace {

using Kind = Step::Kind;
using State = Path::State;

// Long enough that a warp seldom loses its turn, short enough that one that spins does not hold up the others.
constexpr int64_t turn = 1 << 16;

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
  int64_t left = turn;
  uint32_t last_lanes = 0;
  while (left > 0 && warp.live != 0) {
    if (warp.paths.size() > 1) join_paths(warp.paths);
    auto next = std::ranges::find_if(
        warp.paths, [&](const Path& path) { return path.state == State::running && (path.lanes & warp.resting) == 0; });
    if (next != warp.paths.end()) {
      last_lanes = next->lanes;
      left -= run_path(warp, next - warp.paths.begin(), left);
    } else if (std::exchange(warp.resting, 0) == 0 && !resolve_meetings(warp)) {
      break;
    }
  }
  // Lanes that used up a whole turn may be spinning on a lock that others in their warp hold.
  bool may_spin = program_.has_swaps || program_.has_fences || warp.has_polled;
  warp.resting = left <= 0 && may_spin ? warp.resting | last_lanes : 0;
  steps_taken_ += static_cast<uint64_t>(turn - left);
  steps_to_clock_ -= turn - left;
  bool is_late = steps_to_clock_ < 0 && launched_.watch.seconds() > launched_.limits.seconds;
  if (steps_to_clock_ < 0) steps_to_clock_ = turn;
  if (is_late)
    throw Stopped({Fault::timed_out, sformat("the interpreter was stopped after {:.3g} s", launched_.limits.seconds)});
  if (steps_taken_ > launched_.limits.steps && warp.live != 0) {
    const Path& path = *std::ranges::max_element(warp.paths, {}, &Path::lanes);
    fail(Fault::timed_out, warp, *Members(path.lanes), program_.steps[path.step],
         sformat("is still running at the limit of {} steps a block", launched_.limits.steps));
  }
  return left < turn;
}

void Machine::compute(Warp& warp, uint32_t lanes, uint32_t index) {
  const Step& step = program_.steps[index];
  auto [a, b, c] = step.operands;
  Lanes* values = warp.values.data();
  Lanes& result = values[step.result];
  bool needs_marks = checks_ && ((warp.marked[a] | warp.marked[b] | warp.marked[c] | warp.marked[step.result]) != 0 ||
                                 step.primitive.op >= term::Op::approximate);
  bool is_direct = lanes == warp.live && !needs_marks;
  launched_.evaluators[index].lanes(step.primitive, is_direct ? result : scratch_, values[a], values[b], values[c]);
  if (is_direct) return;
  if (needs_marks) mark_result(warp, lanes, step, scratch_);
  if (lanes == warp.live)
    result = scratch_;
  else
    for (int lane : Members(lanes)) result[lane] = scratch_[lane];
}

// Returns whether the path stayed whole.
bool Machine::branch(Warp& warp, size_t index, const Step& step) {
  Path& path = warp.paths[index];
  uint32_t taking = path.lanes;
  if (Slot condition = step.operands[0]; condition != semantics::slots::none) {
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
  int first = *Members(lanes);
  switch (step.kind) {
    case Kind::load: load(warp, lanes, step); break;
    case Kind::store: store(warp, lanes, step); break;
    case Kind::exchange: exchange(warp, lanes, step); break;
    case Kind::ballot:
    case Kind::active_lanes: ballot(warp, lanes, step); break;
    case Kind::async_copy: start_copy(warp, lanes, step); break;
    case Kind::async_wait: land_copies(warp, lanes, step.target + 1); break;
    case Kind::async_commit:
      for (int lane : Members(lanes))
        for (PendingCopy& copy : warp.copies[lane]) ++copy.age;
      break;
    case Kind::arrive: ++arrivals_[warp.values[step.operands[0]][first]]; break;
    case Kind::print: print(warp, lanes, step); break;
    case Kind::trap:
      if (step.operands[0] == semantics::slots::none) fail(Fault::assertion, warp, first, step, "traps");
      fail(Fault::assertion, warp, first, step,
           sformat("finds `{}` false", text_at(warp, first, step, warp.values[step.operands[0]][first])));
    default: throw Stopped({Fault::unsupported, "the interpreter does not know " + program_.describe(step)});
  }
}

// Runs until the path waits, parts, or reaches another. Returns the number of steps.
int64_t Machine::run_path(Warp& warp, size_t index, int64_t budget) {
  Path& path = warp.paths[index];
  const uint32_t lanes = path.lanes;
  uint32_t next_path = UINT32_MAX;
  for (const Path& other : warp.paths)
    if (other.step > path.step) next_path = std::min(next_path, other.step);
  for (int64_t taken = 1;; ++taken) {
    const Step& step = program_.steps[path.step];
    if (launched_.observer) launched_.observer->see(warp, lanes, step, path.step);
    switch (step.kind) {
      case Kind::compute: compute(warp, lanes, path.step++); break;
      case Kind::branch:
        if (!branch(warp, index, step) || taken >= budget || (warp.paths.size() > 1 && path.step <= index_of(step)))
          return taken;
        break;
      case Kind::atomic:
        update(warp, lanes, step);
        path.step = step.target + 1;
        break;
      case Kind::call: enter(warp, path); return taken;
      case Kind::leave: leave(warp, path); return taken;
      case Kind::exit:
        for (int lane : Members(warp.has_leftovers ? lanes : 0)) {
          warp.copies[lane].clear();
          warp.saved[lane].clear();
        }
        warp.live &= ~std::exchange(path.lanes, 0);
        return taken;
      case Kind::barrier: path.state = State::at_barrier; return taken;
      case Kind::meet:
        if (lanes != warp.live && lanes_ready(warp, path, step, lanes) != lanes) {
          path.state = State::meeting;
          return taken;
        }
        note_meeting(warp, lanes, step);
        ++path.step;
        break;
      default: act(warp, lanes, step); ++path.step;
    }
    if (path.step >= next_path) return taken;
  }
}

}  // namespace ptxlab::cpu
