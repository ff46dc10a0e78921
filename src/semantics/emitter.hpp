#pragma once

#include "semantics/contraction.hpp"
#include "semantics/form.hpp"
#include "semantics/symbols.hpp"
#include "term/build.hpp"

namespace ptxlab::semantics {

using term::Term;
using term::Terms;

// Turns the terms that an instruction is written in into steps, for one function.
class Emitter {
 public:
  using Label = uint32_t;

  Emitter(Program& program, Symbols& symbols, size_t routine, const MachineLines& machine);

  Program& program() { return program_; }
  Symbols& symbols() { return symbols_; }
  const ptx::Function& function() const { return symbols_.function_of(routine_); }
  const Contractions& contractions() const { return contractions_; }

  Term number(int bits, uint64_t value) { return graph_.constant(bits, value); }
  Term value_in(Slot slot);
  Term lane() { return value_in(slots::lane); }
  // A register that no PTX names.
  Slot hidden(const std::string& name, int bits) { return symbols_.own(routine_, name, bits); }
  // Whatever is cut off a wider register is ignored.
  Term read(const ptx::Operand& operand, int bits);
  Term address(const ptx::Operand& operand);
  // Where among the kernel's parameters the address points, if it names one.
  std::optional<uint64_t> parameter_offset(const ptx::Operand& address);
  Slot register_of(const ptx::Operand& operand);

  // Registers change together, when the instruction ends. A wider one is given the extended value.
  void write(const ptx::Operand& operand, Term value, bool is_signed = false);
  void write(Slot slot, Term value) { writes_.emplace_back(slot, value); }
  Slot slot_of(Term value);
  // Adds the step, and returns its result if it has any bits.
  Term effect(Step step, const Terms& operands = {}, int result_bits = 0);
  Step& step(size_t index) { return steps_.at(index); }
  size_t step_count() const { return steps_.size(); }

  Label label(const std::string& name);
  Label new_label();
  void place(Label label) { positions_.at(label) = static_cast<uint32_t>(steps_.size()); }
  void branch(Label label, Term condition = {});

  void begin(const ptx::Instruction& instruction);
  void end();
  // Takes back the steps from this one on, with the writes that are waiting.
  void discard_from(size_t first);
  // With branch targets counted from the first step.
  std::vector<Step> finish();

 private:
  Slot temporary();
  Term value_of_name(const std::string& name);

  Program& program_;
  Symbols& symbols_;
  size_t routine_;
  Contractions contractions_;
  term::Graph graph_{term::Graph::Form::literal};
  std::vector<Step> steps_;
  const ptx::Instruction* origin_ = nullptr;
  std::vector<Slot> temporaries_;
  size_t temporaries_used_ = 0;
  term::TermMap<Slot> variables_;
  term::TermMap<Slot> computed_;
  std::vector<std::pair<Slot, Term>> writes_;
  std::map<std::string, Label> labels_;
  std::vector<uint32_t> positions_;
};

// The meanings, by family. Each returns false for an opcode that is not its own.
bool lower_integer(Emitter& emitter, Form& form);
bool lower_bits(Emitter& emitter, Form& form);
bool lower_float(Emitter& emitter, Form& form);
bool lower_approximation(Emitter& emitter, Form& form);
bool lower_comparison(Emitter& emitter, Form& form);
bool lower_conversion(Emitter& emitter, Form& form);
bool lower_memory(Emitter& emitter, Form& form);
bool lower_collective(Emitter& emitter, Form& form);
bool lower_matrix(Emitter& emitter, Form& form);
bool lower_control(Emitter& emitter, Form& form);

// The value of a special register such as %tid.x; nothing if it is not one that we know.
Term special_register(Emitter& emitter, const std::string& name);

}  // namespace ptxlab::semantics
