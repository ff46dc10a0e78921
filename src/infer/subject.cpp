#include "infer/subject.hpp"

#include "support/format.hpp"

namespace ptxlab::infer {

std::vector<Slot> slots_of(const Subject& subject) {
  std::vector<Slot> slots;
  for (size_t index = 0; index < subject.parameters.size(); ++index) {
    const auto& parameter = subject.parameters[index];
    for (const auto& field : parameter.type.fields) {
      Slot slot{parameter.name + field.path, index, static_cast<uint32_t>(parameter.offset + field.offset), field};
      if (!field.is_pointer || field.count == 1) {
        slots.push_back(slot);
        continue;
      }
      for (uint32_t i = 0; i < field.count; ++i) {
        slots.push_back({sformat("{}.{}", slot.name, i), index, slot.offset + 8 * i, field});
        slots.back().field.count = 1;
      }
    }
  }
  return slots;
}

std::optional<size_t> slot_at(const Subject& subject, const std::vector<Slot>& slots, const ptx::Operand& address) {
  const auto& declared = subject.body->parameters;
  auto parameter =
      std::ranges::find(declared, address.parts.empty() ? "" : address.parts[0].text, &ptx::Variable::name);
  auto index = static_cast<size_t>(parameter - declared.begin());
  if (parameter == declared.end() || index >= subject.parameters.size()) return std::nullopt;
  uint64_t offset = subject.parameters[index].offset + static_cast<uint64_t>(address.value);
  for (size_t slot = 0; slot < slots.size(); ++slot)
    if (offset - slots[slot].offset < slots[slot].field.count * size_of(slots[slot].field.type)) return slot;
  return std::nullopt;
}

std::vector<MemoryOperand> memory_operands(const ptx::Instruction& instruction) {
  std::vector<MemoryOperand> found;
  if (instruction.opcode.starts_with("prefetch") || instruction.has_modifier("param")) return found;
  bool is_atomic = one_of(instruction.opcode, {"atom", "red", "mbarrier"});
  for (size_t position = 0; position < instruction.operands.size(); ++position)
    if (instruction.operands[position].kind == ptx::Operand::Kind::address)
      found.push_back({position, position > 0 || is_atomic, position == 0 || is_atomic});
  return found;
}

}  // namespace ptxlab::infer
