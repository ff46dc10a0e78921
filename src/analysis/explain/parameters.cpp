#include "analysis/explain/analysis.hpp"
#include "code/sass/registers.hpp"

namespace ptxlab::explain {
namespace {

using Reads = std::vector<std::vector<ParameterRead>>;

bool is_move(const sass::Instruction& instruction) {
  return one_of(instruction.opcode, {"MOV", "UMOV"}) || instruction.mnemonic().starts_with("IMAD.MOV") ||
         (instruction.mnemonic() == "IMAD.U32" && has(instruction.operands, "RZ"));
}

ReadKind kind_of(const sass::Instruction& instruction) {
  if (!instruction.constant()->index.empty()) return ReadKind::indexed;
  if (one_of(instruction.opcode, {"ULDC", "LDCU"})) return ReadKind::into_uniform;
  return instruction.opcode == "LDC" || is_move(instruction) ? ReadKind::into_register : ReadKind::operand;
}

std::optional<size_t> parameter_at(const binary::Function& function, int64_t offset) {
  offset -= function.parameter_base;
  for (size_t index = 0; index < function.parameters.size(); ++index)
    if (const auto& slot = function.parameters[index];
        std::cmp_greater_equal(offset, slot.offset) && offset < int64_t{slot.offset} + slot.size)
      return index;
  return std::nullopt;
}

// Follows parameters through plain moves, to see which are stored to the stack.
class Copies {
 public:
  // Takes the bank offset that the instruction loads, if any; returns the one that it stores, if any.
  std::optional<int64_t> step(const sass::Instruction& instruction, std::optional<int64_t> loaded) {
    auto uses = registers_of(instruction);
    std::optional<int64_t> carried;
    if (auto source = uses.empty() || uses.back().is_written ? holders_.end() : holders_.find(uses.back().first);
        source != holders_.end())
      carried = source->second;
    if (instruction.opcode == "STL") return carried;
    if (!loaded && is_move(instruction)) loaded = carried;
    for (const auto& use : uses) {
      for (int step = 0; use.is_written && step < std::max(use.width, 1); ++step) {
        sass::Register target{use.first.file, use.first.number + step};
        holders_.erase(target);
        if (loaded) holders_[target] = *loaded + int64_t{4} * step;
      }
    }
    return std::nullopt;
  }

 private:
  std::map<sass::Register, int64_t> holders_;
};

// A parameter read at a computed address shows in SASS as arithmetic on a plain number. The PTX still names it.
void add_reads_by_address(const load::Kernel& kernel, Reads& reads) {
  const ptx::Function* ptx = kernel.ptx();
  for (size_t index = 0; ptx && index < std::min(reads.size(), ptx->parameters.size()); ++index) {
    auto takes_address = std::ranges::find_if(ptx->body, [&](const ptx::Instruction& instruction) {
      return instruction.operands.size() == 2 && instruction.operands[1].text == ptx->parameters[index].name;
    });
    if (reads[index].empty() && takes_address != ptx->body.end())
      reads[index].push_back({ReadKind::by_address, "", kernel.module->ptx->source_of(*takes_address)});
  }
}

}  // namespace

std::optional<size_t> parameter_read_by(const binary::Function& function, const sass::Instruction& instruction,
                                        int64_t bytes_on) {
  auto constant = instruction.constant();
  return constant && constant->bank == 0 ? parameter_at(function, constant->offset + bytes_on) : std::nullopt;
}

Reads parameter_reads(const load::Kernel& kernel) {
  const binary::Function& function = *kernel.function;
  Reads reads(function.parameters.size());
  if (!kernel.listing()) return reads;
  Copies copies;
  for (const auto& instruction : *kernel.listing()) {
    auto add = [&](size_t parameter, ReadKind kind) {
      reads[parameter].push_back(
          {kind, instruction.text(), kernel.module->source_of(function.section, instruction.offset)});
    };
    auto first = parameter_read_by(function, instruction);
    // One wide load may fetch several small parameters.
    for (size_t index = first.value_or(reads.size()); index < reads.size(); ++index)
      if (auto constant = instruction.constant();
          function.parameter_base + function.parameters[index].offset < constant->offset + constant->size)
        add(index, kind_of(instruction));
    bool loads = first && kind_of(instruction) != ReadKind::operand;
    auto stored = parameter_at(
        function,
        copies.step(instruction, loads ? std::optional(instruction.constant()->offset) : std::nullopt).value_or(-1));
    if (stored && std::ranges::count(function.spill_offsets, instruction.offset) == 0) add(*stored, ReadKind::to_stack);
  }
  add_reads_by_address(kernel, reads);
  return reads;
}

}  // namespace ptxlab::explain
