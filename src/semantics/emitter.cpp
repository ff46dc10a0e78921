#include "semantics/emitter.hpp"

#include "support/format.hpp"

namespace ptxlab::semantics {

using Kind = ptx::Operand::Kind;

Emitter::Emitter(Program& program, Symbols& symbols, size_t routine, const MachineLines& machine)
    : program_(program), symbols_(symbols), routine_(routine), contractions_(symbols.function_of(routine), machine) {}

Term Emitter::value_in(Slot slot) {
  Term variable = graph_.variable(std::to_string(slot), program_.slot_bits[slot]);
  variables_[variable] = slot;
  return variable;
}

Term Emitter::value_of_name(const std::string& name) {
  if (auto slot = symbols_.find_register(routine_, name)) return value_in(*slot);
  if (auto place = symbols_.find_variable(routine_, name)) return value_in(place->base) + place->offset;
  if (const ptx::Function* function = program_.module->find_function(name))
    return number(64, symbols_.address_of_function(*function));
  Term special = special_register(*this, name);
  require(static_cast<bool>(special));
  return special;
}

Term Emitter::read(const ptx::Operand& operand, int bits) {
  if (operand.kind == Kind::name) return resize(value_of_name(operand.text), bits);
  if (operand.kind == Kind::expression && operand.text == "!") return ~read(operand.parts[0], 1);
  if (operand.kind == Kind::expression && operand.text == "+")
    return read(operand.parts[0], bits) + read(operand.parts[1], bits);
  if (operand.kind != Kind::vector) return number(bits, literal_bits(operand, bits));
  require(!operand.parts.empty() && bits % operand.parts.size() == 0);
  Term packed;
  for (const auto& part : operand.parts) {
    Term element = read(part, bits / static_cast<int>(operand.parts.size()));
    packed = packed ? concatenate(element, packed) : element;
  }
  return packed;
}

Term Emitter::address(const ptx::Operand& operand) {
  require(operand.kind == Kind::address && operand.parts.size() == 1);
  const ptx::Operand& base = operand.parts[0];
  Term value = base.kind == Kind::name ? value_of_name(base.text) : read(base, 64);
  // A 32-bit address wraps at 32 bits, offset included.
  return resize(value + static_cast<uint64_t>(operand.value), 64);
}

std::optional<uint64_t> Emitter::parameter_offset(const ptx::Operand& address) {
  const ptx::Variable* variable = address.parts.size() == 1 ? function().find(address.parts[0].text) : nullptr;
  if (!variable || variable->space != "param") return std::nullopt;
  auto place = symbols_.find_variable(routine_, address.parts[0].text);
  if (!symbols_.is_kernel_parameter(*place)) return std::nullopt;
  return place->offset + static_cast<uint64_t>(address.value);
}

Slot Emitter::register_of(const ptx::Operand& operand) {
  auto slot = operand.kind == Kind::name ? symbols_.find_register(routine_, operand.text) : std::nullopt;
  require(slot.has_value());
  return *slot;
}

void Emitter::write(const ptx::Operand& operand, Term value, bool is_signed) {
  if (operand.text == "_") return;
  if (operand.kind == Kind::vector) {
    require(!operand.parts.empty());
    int bits = value.bits() / static_cast<int>(operand.parts.size());
    for (int index = 0; index < std::ssize(operand.parts); ++index)
      write(operand.parts[index], extract(value, index * bits, bits));
    return;
  }
  Slot slot = register_of(operand);
  require(program_.slot_bits[slot] >= value.bits());
  write(slot, resize(value, program_.slot_bits[slot], is_signed));
}

Slot Emitter::temporary() {
  if (temporaries_used_ == temporaries_.size()) temporaries_.push_back(symbols_.fresh(0));
  return temporaries_[temporaries_used_++];
}

Slot Emitter::slot_of(Term value) {
  if (!value) return slots::none;
  if (value.is_constant()) return symbols_.constant(value.bits(), value->value);
  if (value.is(term::Op::variable)) return variables_.at(value);
  if (auto known = computed_.find(value); known != computed_.end()) return known->second;
  Step step{.primitive = *value, .origin = origin_};
  for (int i = 0; i < operand_count(value->op); ++i) step.operands.at(i) = slot_of(value[i]);
  step.result = computed_[value] = temporary();
  steps_.push_back(step);
  return step.result;
}

Term Emitter::effect(Step step, const Terms& operands, int result_bits) {
  for (size_t i = 0; i < operands.size(); ++i) step.operands.at(i) = slot_of(operands[i]);
  step.origin = origin_;
  if (result_bits > 0) step.result = temporary();
  steps_.push_back(step);
  if (result_bits == 0) return {};
  Term result = graph_.variable(sformat("{}/{}", step.result, result_bits), result_bits);
  variables_[result] = step.result;
  return result;
}

Emitter::Label Emitter::new_label() {
  positions_.push_back(UINT32_MAX);
  return static_cast<Label>(positions_.size() - 1);
}

Emitter::Label Emitter::label(const std::string& name) {
  if (!labels_.contains(name)) labels_[name] = new_label();
  return labels_[name];
}

void Emitter::branch(Label label, Term condition) {
  effect({.kind = Step::Kind::branch, .target = label}, {condition});
}

void Emitter::begin(const ptx::Instruction& instruction) {
  origin_ = &instruction;
  temporaries_used_ = 0;
  computed_.clear();
}

void Emitter::end() {
  auto copy = [&](Slot to, Slot from, int bits) {
    auto width = static_cast<uint8_t>(bits);
    effect({.result = to, .operands = {from}, .primitive = {term::Op::zero_extend, width, width}});
  };
  std::vector<Slot> sources;
  for (auto [slot, value] : writes_) {
    sources.push_back(slot_of(value));
    bool is_overwritten = std::ranges::count(writes_, sources.back(), &std::pair<Slot, Term>::first) > 0;
    if (!is_overwritten || writes_.size() == 1) continue;
    Slot saved = temporary();
    copy(saved, std::exchange(sources.back(), saved), value.bits());
  }
  // Most instructions end in the step that makes their one result.
  if (sources.size() == 1 && program_.slot_bits[sources[0]] == 0 && steps_.back().result == sources[0])
    steps_.back().result = writes_[0].first;
  else
    for (size_t i = 0; i < sources.size(); ++i) copy(writes_[i].first, sources[i], writes_[i].second.bits());
  writes_.clear();
}

void Emitter::discard_from(size_t first) {
  steps_.resize(first);
  writes_.clear();
}

std::vector<Step> Emitter::finish() {
  for (Step& step : steps_) {
    if (step.kind != Step::Kind::branch) continue;
    step.target = positions_.at(step.target);
    if (step.target >= steps_.size()) step = {.kind = Step::Kind::unsupported, .origin = step.origin};
  }
  return std::move(steps_);
}

}  // namespace ptxlab::semantics
