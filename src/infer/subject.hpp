#pragma once

#include "binary/cubin.hpp"
#include "binary/names.hpp"
#include "launch/layout.hpp"
#include "semantics/program.hpp"

namespace ptxlab::infer {

struct ModuleVariable {
  std::string name;
  std::string symbol;
  launch::Layout element;
  uint64_t size = 0;
  bool is_constant = false;
  bool is_initialised = false;
};

// What is known of a kernel that is to be launched.
struct Subject {
  std::string label;
  std::string origin;  // its variant or file
  binary::KernelName name;
  const binary::Function* function = nullptr;
  std::vector<launch::Parameter> parameters;
  const ptx::Module* ptx = nullptr;  // null for a bare cubin
  const ptx::Function* body = nullptr;
  std::shared_ptr<const semantics::Program> program;  // needed only for a plan
  std::array<bool, 3> reads_thread{};                 // by axis, from the machine code
  std::array<bool, 3> reads_block{};
  std::vector<ModuleVariable> variables;  // all of its module's
  Strings used_variables;                 // the symbols of those that it may touch
};

// One field of one parameter.
struct Slot {
  std::string name;
  size_t parameter = 0;
  uint32_t offset = 0;  // from the first parameter
  launch::Field field;
};

std::vector<Slot> slots_of(const Subject& subject);

// The slot that `[name+offset]` reads, if `name` is a parameter of the kernel.
std::optional<size_t> slot_at(const Subject& subject, const std::vector<Slot>& slots, const ptx::Operand& address);

// The positions of the operands that address memory, and whether each is written.
struct MemoryOperand {
  size_t position = 0;
  bool is_read = false;
  bool is_written = false;
};
std::vector<MemoryOperand> memory_operands(const ptx::Instruction& instruction);

}  // namespace ptxlab::infer
