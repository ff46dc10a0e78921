#pragma once

#include <functional>
#include <stdexcept>
#include <utility>

#include "code/ptx/module.hpp"
#include "model/semantics/contraction.hpp"
#include "model/semantics/program.hpp"
#include "model/semantics/symbols.hpp"
#include "model/term/build.hpp"

namespace ptxlab::semantics {

// Thrown for an instruction whose meaning is not written here.
struct Unsupported : std::runtime_error {
  Unsupported() : std::runtime_error("unsupported") {}
};

inline void require(bool holds) {
  if (!holds) throw Unsupported();
}

// An element of a list or a map that the instruction may lack.
template <class Container, class Key>
const auto& required(const Container& container, const Key& key) {
  if constexpr (requires { typename Container::key_type; })
    require(container.contains(key));
  else
    require(std::cmp_less(key, container.size()));
  return container.at(key);
}

struct Type {
  std::string_view name;
  int bits = 0;   // in all
  int count = 1;  // 2 for f16x2
  bool is_signed = false;
  Format format = Format::none;  // of an 8-bit float, the half that it is widened to

  static Type named(std::string_view name);
  bool is_float() const { return format != Format::none; }
  bool is_fp8() const { return is_float() && bits == 8; }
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
  const ptx::Operand& operator[](size_t operand) const { return required(instruction_.operands, operand); }
  const Type& type(size_t index = 0) const { return required(types_, index); }
  bool has_types() const { return !types_.empty(); }

  bool take(std::string_view modifier) { return !take_any({modifier}).empty(); }
  // The first of these that is present, or nothing.
  std::string_view take_any(std::initializer_list<std::string_view> modifiers);
  std::string_view take_starting(std::string_view prefix);
  // rn, rz, rm or rp, followed by the suffix.
  std::optional<Rounding> take_rounding(std::string_view suffix = "");
  Space take_space();
  // The same, for an instruction that can reach the shared memory of other blocks.
  void take_space(Step& step);
  bool is_spent() const { return left_.empty(); }

 private:
  const ptx::Instruction& instruction_;
  std::vector<Type> types_;
  std::vector<std::string_view> left_;
};

using term::Term;
using term::Terms;

// Turns the terms that an instruction is written in into steps, for one function.
class Emitter {
 public:
  using Label = uint32_t;

  Emitter(Program& program, Symbols& symbols, size_t routine, const MachineLines& machine);

  Program& program() { return program_; }
  Symbols& symbols() { return symbols_; }
  bool is_as_meant() const { return program_.arithmetic == Arithmetic::as_meant; }
  bool is_for_bit_proofs() const { return program_.arithmetic == Arithmetic::for_bit_proofs; }
  const ptx::Instruction& instruction() const { return *origin_; }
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
  bool names_shared_variable(const ptx::Operand& address) const;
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
bool lower_fp8(Emitter& emitter, Form& form);
bool lower_video(Emitter& emitter, Form& form);
bool lower_memory(Emitter& emitter, Form& form);
bool lower_cluster(Emitter& emitter, Form& form);
bool lower_collective(Emitter& emitter, Form& form);
bool lower_matrix(Emitter& emitter, Form& form);
bool lower_warpgroup(Emitter& emitter, Form& form);
bool lower_bulk(Emitter& emitter, Form& form);
bool lower_texture(Emitter& emitter, Form& form);
bool lower_control(Emitter& emitter, Form& form);

// Gives a call of the math library its meaning. Returns false for any other function.
bool lower_library_call(Emitter& emitter, const ptx::Function& callee, const std::vector<ptx::Operand>& results,
                        const std::vector<ptx::Operand>& arguments);

// The value of a special register such as %tid.x; nothing if it is not one that we know.
Term special_register(Emitter& emitter, const std::string& name);
Term cluster_register(Emitter& emitter, const std::string& name);
// Whether a shared address lies in the block's own memory.
Term is_in_own_block(Emitter& emitter, Term address);

// The test is as PTX spells it: "lt", "hs".
Term compare_integers(std::string_view test, Term a, Term b, bool is_signed);

// What the families of float instructions share.

// Results that the manual leaves open. Each is a function of its own to the prover.
enum class Unspecified : uint8_t { quotient, remainder, field, matrix_product, contraction, narrowing };

// A variant is any number that tells apart instructions that may give different results.
constexpr uint64_t unspecified_as(Unspecified what, uint64_t variant = 0) {
  return term::unspecified + static_cast<uint64_t>(what) + variant * term::approximation_variant;
}

Term half_of_fp8(const Emitter& emitter, Term byte, const Type& type);

// The rounding, `.ftz`, `.sat` and `.relu` of one instruction.
struct FloatMode : term::FloatOps {
  bool flushes = false;
  bool saturates = false;
  bool is_rectified = false;

  static FloatMode take_from(Form& form, Format format);
  Term number(Term like, double value) const;
  Term in(Term operand) const { return flushes ? exact(term::Op::float_flush, operand) : operand; }
  Term out(Term result) const;
  // A multiplication, a fused one or a division, with its operands and result treated as the modifiers say.
  Term scaled(term::Op op, Term a, Term b, Term c = {}) const;
};

// Applies the rule to each element of the first `count` source operands, and packs the results.
Term by_element(Emitter& emitter, const Form& form, size_t count, const std::function<Term(const Terms&)>& rule);

}  // namespace ptxlab::semantics
