#include "model/semantics/emitter.hpp"

#include "base/error.hpp"

namespace ptxlab::semantics {

Type Type::named(std::string_view name) {
  if (one_of(name, {"e4m3", "e5m2"})) return {.name = name, .bits = 8, .format = Format::f16};
  Type type{name, ptx::type_bits(name), name.ends_with("x2") ? 2 : 1, name.starts_with('s')};
  if (name.starts_with("bf16"))
    type.format = Format::bf16;
  else if (name.starts_with('f') || name == "tf32")
    type.format = type.element_bits() == 16 ? Format::f16 : type.element_bits() == 32 ? Format::f32 : Format::f64;
  return type;
}

Form::Form(const ptx::Instruction& instruction) : instruction_(instruction) {
  for (const auto& modifier : instruction.modifiers) {
    if (Type type = Type::named(modifier); type.bits > 0 && type.bits <= 64)
      types_.push_back(type);
    else
      left_.emplace_back(modifier);
  }
}

std::string_view Form::take_any(std::initializer_list<std::string_view> modifiers) {
  auto found = std::ranges::find_first_of(left_, modifiers);
  if (found == left_.end()) return {};
  std::string_view taken = *found;
  left_.erase(found);
  return taken;
}

std::string_view Form::take_starting(std::string_view prefix) {
  auto found = std::ranges::find_if(left_, [&](std::string_view modifier) { return modifier.starts_with(prefix); });
  return found == left_.end() ? std::string_view() : take_any({*found});
}

std::optional<Rounding> Form::take_rounding(std::string_view suffix) {
  using enum Rounding;
  for (auto [name, mode] : {std::pair{"rn", nearest}, {"rz", zero}, {"rm", down}, {"rp", up}})
    if (take(name + std::string(suffix))) return mode;
  return std::nullopt;
}

Space Form::take_space() {
  std::string_view name = take_any({"global", "shared", "shared::cta", "local", "const"});
  if (name.empty()) {
    // A function's parameters are local and a kernel's are constant; the address tells which.
    take_any({"param", "param::entry", "param::func"});
    return Space::generic;
  }
  return name == "global"  ? Space::global
         : name == "local" ? Space::local
         : name == "const" ? Space::constant
                           : Space::shared;
}

void Form::take_space(Step& step) {
  step.reaches_cluster = take("shared::cluster");
  step.space = step.reaches_cluster ? Space::shared : take_space();
}

using OperandKind = ptx::Operand::Kind;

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
  if (operand.kind == OperandKind::name) return resize(value_of_name(operand.text), bits);
  if (operand.kind == OperandKind::expression && operand.text == "!") return ~read(operand.parts[0], 1);
  if (operand.kind == OperandKind::expression && operand.text == "+")
    return read(operand.parts[0], bits) + read(operand.parts[1], bits);
  if (operand.kind != OperandKind::vector) return number(bits, literal_bits(operand, bits));
  require(!operand.parts.empty() && bits % operand.parts.size() == 0);
  Term packed;
  for (const auto& part : operand.parts) {
    Term element = read(part, bits / static_cast<int>(operand.parts.size()));
    packed = packed ? concatenate(element, packed) : element;
  }
  return packed;
}

Term Emitter::address(const ptx::Operand& operand) {
  require(operand.kind == OperandKind::address && operand.parts.size() == 1);
  const ptx::Operand& base = operand.parts[0];
  Term value = base.kind == OperandKind::name ? value_of_name(base.text) : read(base, 64);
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

bool Emitter::names_shared_variable(const ptx::Operand& address) const {
  if (address.parts.size() != 1) return false;
  const ptx::Variable* variable = function().find(address.parts[0].text);
  if (!variable) variable = program_.module->find_variable(address.parts[0].text);
  return variable && variable->space == "shared";
}

Slot Emitter::register_of(const ptx::Operand& operand) {
  auto slot = operand.kind == OperandKind::name ? symbols_.find_register(routine_, operand.text) : std::nullopt;
  require(slot.has_value());
  return *slot;
}

void Emitter::write(const ptx::Operand& operand, Term value, bool is_signed) {
  if (operand.text == "_") return;
  if (operand.kind == OperandKind::vector) {
    require(!operand.parts.empty() && value.bits() % operand.parts.size() == 0);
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
  for (int i = 0; i < operand_count(value->op); ++i) step.operands.set(i, slot_of(value[i]));
  step.result = computed_[value] = temporary();
  steps_.push_back(step);
  return step.result;
}

Term Emitter::effect(Step step, const Terms& operands, int result_bits) {
  for (size_t i = 0; i < operands.size(); ++i) step.operands.set(i, slot_of(operands[i]));
  PTXLAB_ASSERT(step.effects().accesses_memory() == (step.bytes > 0));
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

Term special_register(Emitter& emitter, const std::string& name) {
  static const std::map<std::string, Slot> with_axes = {
      {"%tid", slots::thread}, {"%ntid", slots::block_size}, {"%ctaid", slots::block}, {"%nctaid", slots::grid_size}};
  size_t dot = name.find('.');
  if (auto first = with_axes.find(name.substr(0, dot)); first != with_axes.end() && dot + 2 == name.size())
    return name.back() >= 'x' && name.back() <= 'z' ? emitter.value_in(first->second + name.back() - 'x') : Term();
  if (name == "WARP_SZ") return emitter.number(32, 32);
  // Cooperative groups keep their own state there.
  if (name == "%reserved_smem_offset_1") return resize(emitter.value_in(emitter.symbols().reserved_shared()), 32);
  // The standard library notes the time before it waits, to know when to sleep. Any other kernel would act on it.
  if (name == "%globaltimer" && std::ranges::count(emitter.function().body, "mbarrier", &ptx::Instruction::opcode) > 0)
    return emitter.effect({.kind = Step::Kind::timer}, {}, 64);
  if (name == "%laneid") return emitter.lane();
  if (name == "%dynamic_smem_size") return emitter.value_in(slots::dynamic_shared_bytes);
  if (!name.starts_with("%lanemask_")) return cluster_register(emitter, name);
  Term own = emitter.number(32, 1) << emitter.lane();
  Term below = own + UINT64_MAX;
  std::map<std::string, Term> masks = {
      {"eq", own}, {"lt", below}, {"le", below | own}, {"ge", ~below}, {"gt", ~(below | own)}};
  return masks[name.substr(name.find('_') + 1)];
}

}  // namespace ptxlab::semantics
