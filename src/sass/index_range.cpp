#include "sass/index_range.hpp"

#include "sass/registers.hpp"

namespace ptxlab::sass {
namespace {

constexpr size_t longest_look = 64;

bool may_touch(const Instruction& instruction, const std::string& name, bool only_writes) {
  return std::ranges::any_of(registers_of(instruction), [&](const RegisterUse& use) {
    if (use.width == 0) return true;
    for (int step = 0; step < use.width && (use.is_written || !only_writes); ++step)
      if (Register{use.first.file, use.first.number + step}.name() == name) return true;
    return false;
  });
}

bool transfers_control(const Instruction& instruction) {
  return instruction.target || one_of(instruction.opcode, {"CALL", "RET", "BRX", "BRXU", "JMP", "JMX", "BSYNC"});
}

// With a computed jump anywhere, any instruction may be a target.
bool may_be_entered_between(const Listing& listing, size_t after, size_t upto) {
  return std::ranges::any_of(listing, [&](const Instruction& instruction) {
    return instruction.opcode.starts_with("BRX") || instruction.opcode.starts_with("JMX") ||
           (instruction.target && *instruction.target > listing[after].offset &&
            *instruction.target <= listing[upto].offset);
  });
}

// The register is overwritten, or lost to a call, before anything else reads it.
bool dies_after(const Listing& listing, size_t position, const std::string& name) {
  if (listing[position].guard.empty() && may_touch(listing[position], name, true)) return true;
  for (size_t next = position + 1; next < std::min(listing.size(), position + longest_look); ++next) {
    const Instruction& instruction = listing[next];
    if (may_touch(instruction, name, false)) return false;
    // Arguments start at R4, and the callee need not preserve the registers below them.
    if (instruction.mnemonic().starts_with("CALL.ABS"))
      return instruction.guard.empty() && one_of(name, {"R0", "R2", "R3"});
    if (transfers_control(instruction) && instruction.opcode != "LEPC") return false;
  }
  return false;
}

}  // namespace

std::optional<IndexRange> index_range(const Listing& listing, size_t position, const std::string& index) {
  bool is_shared = false;
  size_t maker = position;
  for (bool found = false; !found;) {
    if (maker == 0 || position - maker > longest_look) return std::nullopt;
    const Instruction& earlier = listing[--maker];
    if (transfers_control(earlier) && earlier.opcode != "LEPC") return std::nullopt;
    found = may_touch(earlier, index, true);
    is_shared |= !found && may_touch(earlier, index, false);
  }
  const Instruction& setter = listing[maker];
  const Strings& operands = setter.operands;
  if (!setter.guard.empty() || operands.size() < 2 || operands[0] != index ||
      may_be_entered_between(listing, maker, position))
    return std::nullopt;
  std::string mnemonic = setter.mnemonic();
  if (mnemonic.starts_with('U')) mnemonic.erase(0, 1);
  auto immediate = [&](size_t operand) {
    auto value = operand < operands.size() ? parse_integer(operands[operand]) : std::nullopt;
    return value >= 0 && value < 1 << 16 ? value : std::nullopt;
  };
  if (auto value = immediate(1); value && mnemonic == "MOV" && operands.size() == 2)
    return IndexRange{*value, *value,
                      !is_shared && dies_after(listing, position, index) ? std::optional(maker) : std::nullopt};
  auto value = immediate(2);
  if (!value || operands.size() < 4 || !operands[3].ends_with("RZ")) return std::nullopt;
  if (mnemonic == "LOP3.LUT" && operands.size() > 4 && operands[4] == "0xc0") return IndexRange{0, *value};
  bool shifts = mnemonic == "SHF.L.U32" && *value < 16;
  auto source = shifts || mnemonic == "IMAD.SHL.U32" ? index_range(listing, maker, operands[1]) : std::nullopt;
  int64_t factor = shifts ? int64_t{1} << *value : *value;
  if (!source || source->highest * factor >= 1 << 16) return std::nullopt;
  return IndexRange{source->lowest * factor, source->highest * factor};
}

}  // namespace ptxlab::sass
