// Every function has one set of slots. A recursive one saves them on the way in, and gets new local memory.
#include "cpu/machine.hpp"
#include "support/bytes.hpp"

namespace ptxlab::cpu {
namespace {

// All sources are read before `between` runs, and all targets written after.
template <class Between>
void move_values(Warp& warp, int lane, const std::vector<semantics::Move>& moves, Between between) {
  std::vector<std::pair<uint64_t, Mark>> values;
  values.reserve(moves.size());
  for (auto [to, from] : moves) values.emplace_back(warp.values[from][lane], warp.mark_of(from, lane));
  between();
  for (size_t index = 0; index < moves.size(); ++index) {
    warp.values[moves[index].to][lane] = values[index].first;
    warp.set_mark(moves[index].to, lane, values[index].second);
  }
}

}  // namespace

void Machine::enter(Warp& warp, Path& path) {
  constexpr size_t deepest = 256;
  const Step& step = program_.steps[path.step];
  const semantics::Call& call = program_.calls[step.target];
  const semantics::Routine& routine = program_.routines[call.routine];
  if (path.callers.size() == deepest)
    fail(Fault::other, warp, *Members(path.lanes), step, "nests calls more than 256 deep");
  for (int lane : Members(path.lanes)) {
    move_values(warp, lane, call.arguments, [&] {
      if (!routine.is_recursive) return;
      warp.has_leftovers = true;
      for (Slot slot : routine.own_slots)
        warp.saved.at(lane).emplace_back(warp.values[slot][lane], warp.mark_of(slot, lane));
      for (size_t object : routine.own_objects)
        warp.values[program_.objects[object].address][lane] += round_up(program_.objects[object].size, 16);
    });
  }
  path.callers.push_back(std::exchange(path.step, routine.entry));
}

void Machine::leave(Warp& warp, Path& path) {
  const semantics::Call& call = program_.calls[program_.steps[path.callers.back()].target];
  const semantics::Routine& routine = program_.routines[call.routine];
  for (int lane : Members(path.lanes)) {
    move_values(warp, lane, call.results, [&] {
      auto& saved = warp.saved.at(lane);
      for (size_t index = routine.is_recursive ? routine.own_slots.size() : 0; index-- > 0; saved.pop_back()) {
        warp.values[routine.own_slots[index]][lane] = saved.back().first;
        warp.set_mark(routine.own_slots[index], lane, saved.back().second);
      }
    });
  }
  path.step = path.callers.back() + 1;
  path.callers.pop_back();
}

}  // namespace ptxlab::cpu
