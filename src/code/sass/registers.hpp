#pragma once

#include <functional>

#include "code/sass/instruction.hpp"

namespace ptxlab::sass {

enum class RegisterFile { general, uniform, predicate, uniform_predicate };

struct Register {
  RegisterFile file = RegisterFile::general;
  int number = 0;

  auto operator<=>(const Register&) const = default;
  std::string name() const;
};

struct RegisterUse {
  Register first;
  // An upper bound on how many consecutive registers the operand covers; 0 if we know none.
  int width = 1;
  bool is_written = false;
  int exact_width = 0;  // of a general register, if we know it
};

// In the order of the text, guard first. RZ, URZ, PT and UPT are constants and left out.
std::vector<RegisterUse> registers_of(const Instruction& instruction);

// The text with each register replaced by the name of its file: `IADD3 R, R, 0x1, RZ`.
std::string mask_registers(std::string_view text);

// How many leading operands are destinations.
size_t destination_count(const Instruction& instruction);

// What the straight-line code before an instruction shows of the value of its index register.
struct IndexRange {
  int64_t lowest = 0;
  int64_t highest = 0;
  // The `MOV` that sets it, if it is a constant that serves this instruction alone.
  std::optional<size_t> private_move;
};

std::optional<IndexRange> index_range(const Listing& listing, size_t position, const std::string& index);

}  // namespace ptxlab::sass
