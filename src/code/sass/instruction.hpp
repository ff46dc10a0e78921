#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace ptxlab::sass {

constexpr uint32_t instruction_bytes = 16;

// What ptxas tells the warp scheduler about one instruction.
struct Schedule {
  int stall = 0;  // cycles before the next instruction may issue
  bool yields = false;
  int write_barrier = -1;  // signalled when the result is ready
  int read_barrier = -1;   // signalled when the operands have been read
  int wait_mask = 0;       // barriers to wait for
  int reuse_mask = 0;

  // "stall 4, yield, set 0, wait 1 2"
  std::string text() const;
};

// The 128 bits of an instruction, from sm_70 on. NVIDIA does not document them; the tests hold each field that is
// read here against nvdisasm.
struct Word {
  uint64_t low = 0;
  uint64_t high = 0;

  bool operator==(const Word&) const = default;
  // A field must not straddle bit 64.
  uint32_t field(int first, int count) const;
  void clear(int first, int count);

  uint32_t opcode() const { return field(0, 12); }
  // The opcode without the bits that say whether an operand is a register, a constant or an immediate.
  uint32_t operation() const { return field(0, 9); }
  Schedule schedule() const;
  Word without_schedule() const;
  // These two make sense only for an instruction with a constant operand.
  uint32_t constant_offset() const { return field(constant_offset_start(), 54 - constant_offset_start()); }
  Word without_constant_offset() const;
  // Without all that a renaming of registers, another schedule or another bank layout could change.
  Word outline() const;
  // False only if the instruction certainly does not name this constant bank.
  bool may_read_bank(uint32_t bank) const { return field(54, 5) == bank && (field(9, 3) == 3 || field(9, 3) == 5); }
  bool is_indirect_call() const { return opcode() == 0x343 || opcode() == 0x344; }
  bool is_local_store() const { return operation() == 0x187; }
  int local_access_bytes() const;

 private:
  // LDCU has one bit more than the others.
  int constant_offset_start() const { return operation() == 0x1ac ? 37 : 38; }
};

// The instructions of a code section, without the self-branch and NOPs that pad it.
std::vector<Word> words_of(std::string_view code);
size_t instruction_count(std::string_view code);

// c[bank][index + offset]
struct ConstantOperand {
  size_t operand = 0;
  uint32_t bank = 0;
  int64_t offset = 0;
  std::string index;  // a register, or empty
  int size = 4;
};

struct Instruction {
  uint32_t offset = 0;  // in its code section
  Word word;
  std::string guard;  // "P0", "!P0" or empty
  std::string opcode;
  Strings modifiers;
  Strings operands;
  std::optional<uint32_t> target;  // where a branch, call or convergence barrier points; the last operand shows it

  bool has_modifier(std::string_view modifier) const { return has(modifiers, modifier); }
  // "IMAD.WIDE"
  std::string mnemonic() const;
  std::string text() const;
  std::optional<ConstantOperand> constant() const;
  // The bytes that a load or store moves, by its modifiers.
  int access_bytes() const;
};

using Listing = std::vector<Instruction>;

}  // namespace ptxlab::sass
