#include "infer/address_program.hpp"

namespace ptxlab::infer {
namespace {

using semantics::Slot;
using semantics::Step;

// Returns whether the step matters, after adding the slots that it then needs.
bool take_in(const semantics::Program& program, const Step& step, std::vector<bool>& needed) {
  auto need = [&](Slot slot) { needed[slot] = true; };
  switch (step.kind) {
    case Step::Kind::compute:
      if (!needed[step.result]) return false;
      for (Slot operand : step.operands) need(operand);
      // A slot that serves within one instruction is needed only from where it is set.
      if (program.slot_bits[step.result] == 0) needed[step.result] = false;
      return true;
    case Step::Kind::call:
      for (const auto* moves : {&program.calls[step.target].arguments, &program.calls[step.target].results})
        for (auto move : *moves) need(move.from);
      return true;
    case Step::Kind::async_copy:
      need(step.operands[1]);
      need(step.operands[2]);
      break;
    // The arguments of a call pass through memory.
    case Step::Kind::store:
      if (step.origin->has_modifier("param")) need(step.operands[1]);
      break;
    default: break;
  }
  if (program.slot_bits[step.result] == 0) needed[step.result] = false;
  if (step.bytes > 0 || step.kind == Step::Kind::branch) need(step.operands[0]);
  return true;
}

}  // namespace

AddressProgram::AddressProgram(const semantics::Program* whole) : program(whole) {
  if (!program) return;
  const auto& steps = program->steps;
  std::vector<bool> needed(program->slot_bits.size());
  next_needed.resize(steps.size());
  for (std::vector<bool> before; before != needed;) {
    before = needed;
    for (size_t index = steps.size(); index-- > 0;)
      next_needed[index] =
          take_in(*program, steps[index], needed) ? static_cast<uint32_t>(index) : next_needed[index + 1];
  }
  for (const Step& step : steps)
    functions.push_back(step.kind == Step::Kind::compute ? evaluator_for(step.primitive).scalar : nullptr);
}

bool AddressProgram::has_dynamic_shared() const {
  return program && std::ranges::any_of(program->objects, [](const semantics::Object& object) {
           return object.space == semantics::Space::shared && object.size == 0;
         });
}

}  // namespace ptxlab::infer
