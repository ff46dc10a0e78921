#include "infer/address_program.hpp"

#include <unordered_map>

namespace ptxlab::infer {
namespace {

using Code = AddressProgram::Code;
using Step = AddressProgram::Step;
using ptx::Instruction;

bool is_integer_type(std::string_view type) {
  return ptx::type_bits(type) > 0 && ptx::type_bits(type) <= 64 && !type.starts_with('f') && !type.starts_with("bf") &&
         !type.ends_with("x2") && type != "tf32";
}

class Translator {
 public:
  Translator(const Subject& subject, AddressProgram& program) : subject_(subject), program_(program) {
    program_.initial.resize(AddressProgram::lane + 1);
    uint32_t number = AddressProgram::first_special;
    for (std::string name : {"%tid", "%ntid", "%ctaid", "%nctaid"})
      for (const char* axis : {".x", ".y", ".z"}) registers_[name + axis] = number++;
    registers_["%laneid"] = AddressProgram::lane;
    registers_["WARP_SZ"] = constant(32);
  }

  void translate() {
    for (const auto& instruction : subject_.body->body) {
      for (const auto& label : instruction.labels) labels_[label] = program_.steps.size();
      if (!instruction.is_directive()) translate(instruction);
    }
    drop_unneeded_steps();
  }

 private:
  uint32_t fresh(AddressProgram::Value value = {}) {
    program_.initial.push_back(value);
    return static_cast<uint32_t>(program_.initial.size() - 1);
  }
  uint32_t constant(int64_t value) { return fresh({static_cast<uint64_t>(value), true}); }

  uint32_t named(const std::string& name) {
    program_.reads_block_size |= name.starts_with("%ntid");
    auto [found, is_new] = registers_.try_emplace(name);
    if (!is_new) return found->second;
    const ptx::Variable* variable = subject_.body->find(name);
    if (!variable) variable = subject_.ptx->find_variable(name);
    const auto& parameters = subject_.body->parameters;
    auto parameter =
        static_cast<size_t>(std::ranges::find(parameters, name, &ptx::Variable::name) - parameters.begin());
    if (parameter < std::min(parameters.size(), subject_.parameters.size()))
      return found->second = constant(subject_.parameters[parameter].offset);
    if (!variable || variable->space != "shared") return found->second = fresh();
    program_.shared_sizes.push_back(variable->size());
    return found->second = constant(static_cast<int64_t>(program_.shared_sizes.size()) << AddressProgram::shared_shift);
  }

  uint32_t input(const ptx::Operand& operand) {
    if (operand.kind == ptx::Operand::Kind::integer) return constant(operand.value);
    if (operand.text == "!") return emit(Code::bit_xor, {input(operand.parts[0]), constant(1)});
    return operand.kind == ptx::Operand::Kind::name ? named(operand.text) : fresh();
  }

  uint32_t emit(Code code, std::array<uint32_t, 4> inputs, uint32_t result = 0) {
    Step step = shared_;
    step.code = code;
    step.inputs = inputs;
    step.result = result != 0 ? result : fresh();
    program_.steps.push_back(step);
    return step.result;
  }

  void translate(const Instruction& instruction) {
    std::string type = instruction.modifiers.empty() ? "" : instruction.modifiers.back();
    shared_ = {.guard = instruction.guard.empty() ? 0 : named(instruction.guard),
               .guard_negated = instruction.guard_negated,
               .bits = is_integer_type(type) ? ptx::type_bits(type) : 64,
               .is_signed = type.starts_with('s')};
    for (const auto& memory : memory_operands(instruction)) {
      const ptx::Operand& address = instruction.operands[memory.position];
      emit(Code::access, {input(address.parts[0])});
      Step& step = program_.steps.back();
      step.offset = address.value;
      step.bytes = std::max(ptx::access_bytes(instruction), 1);
      step.is_read = memory.is_read;
      step.is_written = memory.is_written;
    }
    if (instruction.opcode == "bra" && !instruction.operands.empty()) {
      emit(Code::branch, {});
      targets_[program_.steps.size() - 1] = instruction.operands[0].text;
    } else if (one_of(instruction.opcode, {"ret", "exit", "trap", "brx"})) {
      emit(Code::stop, {});
    } else if (instruction.writes_first_operand() && !(is_integer_type(type) && compute(instruction))) {
      instruction.operands[0].each_name([&](const std::string& name) { emit(Code::forget, {}, named(name)); });
    }
  }

  bool load_parameter(const Instruction& instruction) {
    const ptx::Operand& address = instruction.operands[1];
    if (!instruction.has_modifier("param") || address.parts.empty()) return false;
    int64_t offset = address.value;
    instruction.operands[0].each_name([&](const std::string& name) {
      emit(Code::parameter, {input(address.parts[0])}, named(name));
      program_.steps.back().offset = std::exchange(offset, offset + shared_.bits / 8);
    });
    return true;
  }

  void compare(const Instruction& instruction, std::array<uint32_t, 4> in, uint32_t result) {
    const std::string& relation = instruction.modifiers[0];
    if (one_of(relation, {"gt", "le", "hi", "ls"})) std::swap(in[0], in[1]);
    uint32_t truth = emit(one_of(relation, {"eq", "ne"}) ? Code::equal : Code::less, in);
    truth = emit(Code::bit_xor, {truth, constant(one_of(relation, {"ne", "le", "ge", "ls", "hs"}) ? 1 : 0)});
    Code join = instruction.has_modifier("and")   ? Code::bit_and
                : instruction.has_modifier("or")  ? Code::bit_or
                : instruction.has_modifier("xor") ? Code::bit_xor
                                                  : Code::move;
    emit(join, {truth, in[2]}, result);
  }

  void multiply(const Instruction& instruction, std::array<uint32_t, 4> in, uint32_t result) {
    bool is_wide = instruction.has_modifier("wide");
    uint32_t product = emit(is_wide                          ? Code::multiply_wide
                            : instruction.has_modifier("hi") ? Code::multiply_high
                                                             : Code::multiply,
                            {in[0], in[1]});
    if (is_wide) shared_.bits = std::min(2 * shared_.bits, 64);
    emit(instruction.opcode.starts_with("mad") ? Code::add : Code::move, {product, in[2]}, result);
  }

  bool compute(const Instruction& instruction) {
    static const std::unordered_map<std::string, Code> direct = {
        {"mov", Code::move},       {"cvta", Code::move},       {"add", Code::add},     {"sub", Code::subtract},
        {"div", Code::divide},     {"rem", Code::remainder},   {"min", Code::minimum}, {"max", Code::maximum},
        {"shl", Code::shift_left}, {"shr", Code::shift_right}, {"and", Code::bit_and}, {"or", Code::bit_or},
        {"xor", Code::bit_xor},    {"bfe", Code::extract},     {"bfi", Code::insert},  {"selp", Code::select}};
    const auto& operands = instruction.operands;
    const std::string& opcode = instruction.opcode;
    if (operands.size() < 2 || operands.size() > 5) return false;
    if (opcode == "ld") return load_parameter(instruction);
    if (operands[0].kind != ptx::Operand::Kind::name) return false;
    std::array<uint32_t, 4> in{};
    for (size_t i = 1; i < operands.size(); ++i) in.at(i - 1) = input(operands[i]);
    uint32_t result = named(operands[0].text);
    if (auto found = direct.find(opcode); found != direct.end()) {
      emit(found->second, in, result);
    } else if (one_of(opcode, {"mul", "mad", "mul24", "mad24"})) {
      multiply(instruction, in, result);
    } else if (opcode == "setp") {
      compare(instruction, in, result);
    } else if (opcode == "not") {
      emit(Code::bit_xor, {in[0], constant(-1)}, result);
    } else if (opcode == "neg" || opcode == "abs") {
      emit(opcode == "neg" ? Code::move : Code::maximum, {emit(Code::subtract, {constant(0), in[0]}), in[0]}, result);
    } else if (opcode == "cvt" && instruction.modifiers.size() == 2 && is_integer_type(instruction.modifiers[0])) {
      emit(Code::convert, in, result);
    } else {
      return false;
    }
    return true;
  }

  void drop_unneeded_steps() {
    auto& steps = program_.steps;
    std::vector<bool> needed(program_.initial.size());
    auto is_kept = [&](const Step& step) { return step.code >= Code::access || needed[step.result]; };
    for (bool changed = true; std::exchange(changed, false);) {
      for (size_t index = steps.size(); index-- > 0;) {
        if (!is_kept(steps[index])) continue;
        const auto& in = steps[index].inputs;
        for (uint32_t source : {in[0], in[1], in[2], in[3], steps[index].guard}) {
          changed |= !needed[source];
          needed[source] = true;
        }
      }
    }
    std::vector<int64_t> new_index(steps.size() + 1);
    for (size_t index = 0; index < steps.size(); ++index)
      new_index[index + 1] = new_index[index] + (is_kept(steps[index]) ? 1 : 0);
    for (const auto& [index, label] : targets_)
      steps[index].offset = new_index[labels_.contains(label) ? labels_[label] : steps.size()];
    std::erase_if(steps, [&](const Step& step) { return !is_kept(step); });
  }

  const Subject& subject_;
  AddressProgram& program_;
  Step shared_;  // what the steps of the current instruction have in common
  std::unordered_map<std::string, uint32_t> registers_;
  std::map<std::string, size_t> labels_;
  std::map<size_t, std::string> targets_;
};

}  // namespace

AddressProgram::AddressProgram(const Subject& subject) {
  if (subject.body) Translator(subject, *this).translate();
}

}  // namespace ptxlab::infer
