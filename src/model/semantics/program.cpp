#include "model/semantics/program.hpp"

#include "base/error.hpp"

namespace ptxlab::semantics {

bool Program::has(Step::Kind kind) const { return std::ranges::find(steps, kind, &Step::kind) != steps.end(); }

bool Program::reads(Slot slot) const {
  return std::ranges::any_of(steps, [&](const Step& step) { return step.operands.contains(slot); });
}

bool Program::finds(size_t from, const std::function<std::optional<bool>(const Step&)>& test) const {
  std::vector<bool> seen(steps.size());
  for (std::vector<size_t> open = {from}; !open.empty();) {
    size_t index = open.back();
    open.pop_back();
    if (seen[index]) continue;
    seen[index] = true;
    const Step& step = steps[index];
    std::optional<bool> verdict = test(step);
    if (verdict == true) return true;
    if (verdict) continue;
    if (step.kind == Step::Kind::branch) open.push_back(step.target);
    if (!step.effects().ends_basic_block || step.operands[0] != slots::none) open.push_back(index + 1);
  }
  return false;
}

SourceLine Program::source_of(const Step& step) const {
  return step.origin ? module->source_of(*step.origin) : SourceLine{};
}

std::string Program::place_of(const Step& step) const {
  SourceLine source = source_of(step);
  return source.line != 0 ? line_text(source) : sformat("PTX line {}", step.origin ? step.origin->ptx_line : 0);
}

std::string Program::describe(const Step& step) const {
  return step.origin ? instruction_of(step) + " at " + place_of(step) : instruction_of(step);
}

std::string Program::instruction_of(const Step& step) {
  if (!step.origin) return "the kernel";
  std::string name = step.origin->opcode;
  for (const auto& modifier : step.origin->modifiers) name += "." + modifier;
  if (step.origin->opcode == "call" || step.origin->opcode == "mov")
    for (const auto& operand : step.origin->operands)
      if (&operand != &step.origin->operands.front() || step.origin->opcode == "call")
        if (operand.kind == ptx::Operand::Kind::name) name += " " + operand.text;
  return name;
}

bool stores_noncoherent_value(const Program& program, const Step& store) {
  std::vector<bool> needed(program.slot_bits.size());
  needed[store.operands[1]] = true;
  // The second pass finds what comes round a loop.
  for (size_t count = 0, index = &store - program.steps.data(); count < 2 * program.steps.size(); ++count) {
    index = (index + program.steps.size() - 1) % program.steps.size();
    const Step& step = program.steps[index];
    if (step.result == slots::none || !needed[step.result]) continue;
    // What comes from other memory may have been put there by such a load.
    if (step.synchrony.is_noncoherent || (step.kind == Step::Kind::load && step.space != Space::global)) return true;
    needed[step.result] = program.slot_bits[step.result] != 0;
    for (Slot operand : step.operands.first_three()) needed[operand] = true;
  }
  return false;
}

}  // namespace ptxlab::semantics
