#include "diff/renaming.hpp"

#include <array>
#include <map>

#include "sass/registers.hpp"

namespace ptxlab::diff {
namespace {

using sass::Register;
using sass::RegisterFile;
using sass::RegisterUse;

class Renaming {
 public:
  bool add(Register from, Register to) {
    return from.file == to.file && forward_.try_emplace(from, to).first->second == to &&
           backward_.try_emplace(to, from).first->second == from;
  }

  // Registers from this one up are used in ways that the listing does not show, so they must keep their names.
  void pin(Register first) {
    int& lowest = pinned_.try_emplace(first.file, first.number).first->second;
    lowest = std::min(lowest, first.number);
  }

  bool respects_pins() const {
    return std::ranges::all_of(forward_, [&](const auto& pair) {
      auto pinned = pinned_.find(pair.first.file);
      return pair.first == pair.second || pinned == pinned_.end() ||
             std::max(pair.first.number, pair.second.number) < pinned->second;
    });
  }

 private:
  std::map<Register, Register> forward_;
  std::map<Register, Register> backward_;
  std::map<RegisterFile, int> pinned_;
};

bool is_predicate(Register value) {
  return value.file == RegisterFile::predicate || value.file == RegisterFile::uniform_predicate;
}

// Every bit that differs must lie in a register field, and that field must hold a register that the text shows renamed.
bool only_register_bits_differ(sass::Word before, sass::Word after, const std::vector<RegisterUse>& from,
                               const std::vector<RegisterUse>& to) {
  constexpr std::array value_fields = {16, 24, 32, 64};
  constexpr std::array predicate_fields = {12, 24, 68, 77, 81, 84, 87};
  for (size_t index = 0; index < from.size(); ++index) {
    auto old_number = static_cast<uint32_t>(from[index].first.number);
    auto new_number = static_cast<uint32_t>(to[index].first.number);
    auto clear_if_it_holds = [&](int start, int bits) {
      if (before.field(start, bits) != old_number || after.field(start, bits) != new_number) return false;
      before.clear(start, bits);
      after.clear(start, bits);
      return true;
    };
    if (old_number == new_number) continue;
    int value_bits = from[index].first.file == RegisterFile::uniform && std::max(old_number, new_number) < 64 ? 6 : 8;
    bool found =
        is_predicate(from[index].first)
            ? std::ranges::any_of(predicate_fields, [&](int start) { return clear_if_it_holds(start, 3); })
            : std::ranges::any_of(value_fields, [&](int start) { return clear_if_it_holds(start, value_bits); });
    if (!found) return false;
  }
  return before == after;
}

void pin_hidden_registers(const sass::Instruction& instruction, int arch_number, Renaming& renaming) {
  // A call to another section passes values in fixed registers.
  if (instruction.opcode == "CALL" && !instruction.has_modifier("REL"))
    for (auto file :
         {RegisterFile::general, RegisterFile::uniform, RegisterFile::predicate, RegisterFile::uniform_predicate})
      renaming.pin({file, 0});
  if (has(instruction.operands, "PR")) renaming.pin({RegisterFile::predicate, 0});
  if (has(instruction.operands, "UPR")) renaming.pin({RegisterFile::uniform_predicate, 0});
  // On sm_8x the listing hides the uniform register that describes each global access.

  if (arch_number / 10 == 8 && instruction.has_modifier("E")) renaming.pin({RegisterFile::uniform, 0});
}

std::string shape_of(sass::Instruction instruction) {
  // The bits, and the references beside them, settle whether two bank operands agree.
  if (auto constant = instruction.constant()) instruction.operands[constant->operand] = constant->index;
  return sass::mask_registers(instruction.text());
}

}  // namespace

bool is_renaming(const sass::Listing& before, const std::vector<sass::Word>& before_words, const sass::Listing& after,
                 const std::vector<sass::Word>& after_words, int arch_number) {
  if (before.size() != after.size()) return false;
  Renaming renaming;
  for (size_t position = 0; position < before.size(); ++position) {
    auto from = registers_of(before[position]);
    auto to = registers_of(after[position]);
    if (from.size() != to.size() || shape_of(before[position]) != shape_of(after[position])) return false;
    if (!only_register_bits_differ(before_words[position], after_words[position], from, to)) return false;
    pin_hidden_registers(before[position], arch_number, renaming);
    for (size_t index = 0; index < from.size(); ++index) {
      Register old_first = from[index].first;
      Register new_first = to[index].first;
      if (from[index].width == 0) renaming.pin(std::min(old_first, new_first));
      for (int step = 0; step < std::max({from[index].width, to[index].width, 1}); ++step)
        if (!renaming.add({old_first.file, old_first.number + step}, {new_first.file, new_first.number + step}))
          return false;
    }
  }
  return renaming.respects_pins();
}

}  // namespace ptxlab::diff
