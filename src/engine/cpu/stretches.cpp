#include "engine/cpu/stretches.hpp"

namespace ptxlab::cpu {
namespace {

// By slot: how many places write it.
std::vector<int> writers_in(const semantics::Program& program) {
  std::vector<int> writers(program.slot_bits.size());
  for (const semantics::Step& step : program.steps) ++writers[step.result];
  for (const semantics::Call& call : program.calls)
    for (const auto* moves : {&call.arguments, &call.results})
      for (const semantics::Move& move : *moves) ++writers[move.to];
  for (const semantics::Object& object : program.objects) writers[object.address] += object.is_recursive ? 1 : 0;
  for (semantics::Slot axis = 0; axis < 3; ++axis) ++writers[semantics::slots::block + axis];
  writers[semantics::slots::none] = 0;
  return writers;
}

}  // namespace

Stretches::Stretches(const semantics::Program& program,
                     const std::function<bool(const term::Primitive&)>& needs_watching)
    : writers_(writers_in(program)), ends_(program.steps.size() + 1) {
  auto is_plain = [&](const semantics::Step& step) {
    return step.kind == semantics::Step::Kind::compute && !needs_watching(step.primitive);
  };
  uint32_t end_of_atomic = 0;
  for (const semantics::Step& step : program.steps) {
    bool is_in_atomic = firsts_.size() < end_of_atomic;
    firsts_.push_back(static_cast<uint32_t>(varying_.size()));
    if (step.kind == semantics::Step::Kind::atomic) end_of_atomic = step.target;
    if (!is_plain(step) || is_in_atomic) continue;
    const auto& operands = step.operands.first_three();
    bool stays = writers_[step.result] == 1 &&
                 std::ranges::all_of(operands, [&](semantics::Slot slot) { return is_invariant(slot); });
    if (stays) writers_[step.result] = 0;
    (stays ? invariant_ : varying_)
        .push_back({evaluator_for(step.primitive).lanes, step.primitive, step.result, operands});
  }
  firsts_.push_back(static_cast<uint32_t>(varying_.size()));
  ends_.back() = static_cast<uint32_t>(program.steps.size());
  for (auto step = ends_.back(); step-- > 0;) ends_[step] = is_plain(program.steps[step]) ? ends_[step + 1] : step;
}

void Stretches::run_invariant_steps(term::Lanes* registers) const {
  for (const Computation& each : invariant_) each.run(registers, registers[each.result]);
}

}  // namespace ptxlab::cpu
