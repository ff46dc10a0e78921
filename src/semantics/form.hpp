#pragma once

#include <stdexcept>

#include "ptx/module.hpp"
#include "semantics/program.hpp"

namespace ptxlab::semantics {

// Thrown for an instruction whose meaning is not written here.
struct Unsupported : std::invalid_argument {
  Unsupported() : std::invalid_argument("unsupported") {}
};

inline void require(bool holds) {
  if (!holds) throw Unsupported();
}

struct Type {
  std::string_view name;
  int bits = 0;   // in all
  int count = 1;  // 2 for f16x2
  bool is_signed = false;
  term::Format format = term::Format::none;

  static Type named(std::string_view name);
  bool is_float() const { return format != term::Format::none; }
  int element_bits() const { return bits / count; }
};

// An instruction's modifiers. Whoever gives it a meaning takes each one that it accounts for; one that is left over
// makes the instruction unsupported, so a modifier that we have never heard of cannot be ignored by accident.
class Form {
 public:
  explicit Form(const ptx::Instruction& instruction);

  const ptx::Instruction& instruction() const { return instruction_; }
  const std::string& opcode() const { return instruction_.opcode; }
  size_t operand_count() const { return instruction_.operands.size(); }
  const ptx::Operand& operator[](size_t operand) const { return instruction_.operands.at(operand); }
  const Type& type(size_t index = 0) const { return types_.at(index); }
  bool has_types() const { return !types_.empty(); }

  bool take(std::string_view modifier) { return !take_any({modifier}).empty(); }
  // The first of these that is present, or nothing.
  std::string_view take_any(std::initializer_list<std::string_view> modifiers);
  std::string_view take_starting(std::string_view prefix);
  // rn, rz, rm or rp, followed by the suffix.
  std::optional<term::Rounding> take_rounding(std::string_view suffix = "");
  Space take_space();
  bool is_spent() const { return left_.empty(); }

 private:
  const ptx::Instruction& instruction_;
  std::vector<Type> types_;
  std::vector<std::string_view> left_;
};

}  // namespace ptxlab::semantics
