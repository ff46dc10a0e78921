// The steps in which the lanes of a warp wait for each other and swap values.
#include "cpu/machine.hpp"

namespace ptxlab::cpu {

// Those of the path that name only lanes that are present or have exited.
uint32_t Machine::lanes_ready(const Warp& warp, const Path& path, const Step& step, uint32_t present) {
  uint32_t ready = 0;
  for (int lane : Members(path.lanes))
    if ((warp.values[step.operands[0]][lane] & warp.live & ~present) == 0) ready |= 1U << lane;
  return ready;
}

// A shuffle or a vote promises no order of memory accesses, yet gives one on every card, so it raises no alarm.
void Machine::note_meeting(const Warp& warp, uint32_t lanes, const Step& step) {
  if (!checks_) return;
  require_known(warp, lanes, step, step.operands[0], "a mask of lanes");
  while (lanes != 0) {
    int first = *Members(lanes);
    auto group = static_cast<uint32_t>(warp.values[step.operands[0]][first]);
    if (!has_lane(group, first)) fail(Fault::divergent_barrier, warp, first, step, "is not in the mask that it gives");
    ordering_.meet(warp.first_thread / lane_count, group, (warp.live & ~group) == 0);
    lanes &= ~group;
  }
}

// Called when no path can run. Lanes may have exited since a path began to wait, a path may hold a group that is
// complete beside one that is not, and the __syncwarp() calls of different branches count as one.
bool Machine::resolve_meetings(Warp& warp) {
  uint32_t synchronising = 0;
  for (const Path& path : warp.paths)
    if (path.state == Path::State::meeting && program_.steps[path.step].is_strict) synchronising |= path.lanes;
  size_t count = warp.paths.size();
  for (size_t index = 0; index < count; ++index) {
    Path path = warp.paths[index];
    if (path.state != Path::State::meeting) continue;
    const Step& step = program_.steps[path.step];
    uint32_t ready = lanes_ready(warp, path, step, step.is_strict ? synchronising : path.lanes);
    if (ready == 0) continue;
    note_meeting(warp, ready, step);
    warp.paths[index].lanes &= ~ready;
    warp.paths.push_back({{path.step + 1, path.callers}, ready});
  }
  return warp.paths.size() > count;
}

void Machine::exchange(Warp& warp, uint32_t lanes, const Step& step) {
  auto [value, source, unused] = step.operands;
  std::array<Mark, lane_count> marks;
  for (int lane : Members(lanes)) {
    auto other_lane = static_cast<int>(warp.values[source][lane] % lane_count);
    scratch_[lane] = has_lane(lanes, other_lane) ? warp.values[value][other_lane] : 0;
    if (checks_)
      marks.at(lane) = std::max(has_lane(lanes, other_lane) ? warp.mark_of(value, other_lane)
                                                            : Mark::of(Mark::Kind::undefined, index_of(step)),
                                warp.mark_of(source, lane));
  }
  for (int lane : Members(lanes)) {
    warp.values[step.result][lane] = scratch_[lane];
    if (checks_) warp.set_mark(step.result, lane, marks.at(lane));
  }
}

void Machine::ballot(Warp& warp, uint32_t lanes, const Step& step) {
  Mark mark;
  for (int lane : Members(lanes & warp.marked[step.operands[0]]))
    mark = std::max(mark, warp.marks[step.operands[0]][lane]);
  // Only some of the bits may matter. And which lanes run together is the scheduler's choice, once they have parted.
  if (mark.bits != 0) mark = Mark::of(Mark::Kind::inexact, mark.step());
  if (step.kind == Step::Kind::active_lanes && lanes != warp.live) mark = Mark::of(Mark::Kind::inexact, index_of(step));
  uint32_t mask = step.kind == Step::Kind::active_lanes ? lanes : lanes & true_lanes(warp.values[step.operands[0]]);
  for (int lane : Members(lanes)) {
    warp.values[step.result][lane] = mask;
    if (checks_) warp.set_mark(step.result, lane, mark);
  }
}

}  // namespace ptxlab::cpu
