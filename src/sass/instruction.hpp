#pragma once

#include <optional>

#include "sass/word.hpp"
#include "support/text.hpp"

namespace ptxlab::sass {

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
