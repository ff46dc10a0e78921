#include "code/ptx/module.hpp"

#include "base/error.hpp"

namespace ptxlab::ptx {
namespace {

int vector_length(const Strings& words) {
  for (int length : {2, 4, 8})
    if (has(words, "v" + std::to_string(length))) return length;
  return 1;
}

}  // namespace

bool Instruction::writes_first_operand() const {
  if (operands.empty() || is_directive() || operands[0].kind == Operand::Kind::address) return false;
  if (opcode == "call") return operands[0].kind == Operand::Kind::list;
  if (opcode == "bar" || opcode == "barrier") return has_modifier("red");
  return operands[0].kind != Operand::Kind::integer && !one_of(opcode, {"bra", "brx", "nanosleep", "stackrestore"});
}

int64_t Variable::size() const {
  auto bytes = static_cast<uint64_t>(type_bits(type) / 8) * vector_length(qualifiers);
  for (int64_t dimension : dimensions) bytes *= static_cast<uint64_t>(dimension);
  return static_cast<int64_t>(bytes);
}

const Variable* Function::find(std::string_view wanted) const {
  if (auto found = variable_index.find(wanted); found != variable_index.end()) return &variables[found->second];
  // %r12 may be one of %r<20>, and %r12#3 one of %r<20> in a nested block.
  size_t end = std::min(wanted.find('#'), wanted.size());
  for (size_t stem = end; stem > 0 && is_digit(wanted[stem - 1]);) {
    --stem;
    auto found = variable_index.find(std::string(wanted.substr(0, stem)) + "<>" + std::string(wanted.substr(end)));
    if (found != variable_index.end() &&
        parse_integer(wanted.substr(stem, end - stem)) < variables[found->second].count)
      return &variables[found->second];
  }
  for (const auto* list : {&parameters, &results})
    if (auto found = std::ranges::find(*list, wanted, &Variable::name); found != list->end()) return &*found;
  return nullptr;
}

const Function* Module::find_function(std::string_view name) const {
  auto found = function_index.find(name);
  return found == function_index.end() ? nullptr : &functions[found->second];
}

const Variable* Module::find_variable(std::string_view name) const {
  auto found = variables.find(name);
  return found == variables.end() ? nullptr : &found->second;
}

SourceLine Module::source_of(const Instruction& instruction) const {
  auto file = files.find(instruction.source_file);
  return file == files.end() ? SourceLine{} : SourceLine{file->second, instruction.source_line};
}

int type_bits(std::string_view type) {
  if (type == "pred") return 1;
  if (one_of(type, {"f16x2", "bf16x2", "tf32", "s16x2", "u16x2"})) return 32;
  if (type == "f32x2") return 64;
  if (type == "bf16") return 16;
  if (type.size() < 2 || !contains("bsuf", type.substr(0, 1))) return 0;
  std::string_view bits = type.substr(1);
  return one_of(bits, {"8", "16", "32", "64", "128"}) ? static_cast<int>(*parse_integer(bits)) : 0;
}

int access_bytes(const Instruction& instruction) {
  if (instruction.opcode == "cp" && instruction.operands.size() > 2 &&
      instruction.operands[2].kind == Operand::Kind::integer)
    return static_cast<int>(instruction.operands[2].value & 0xfffff);
  for (const auto& modifier : instruction.modifiers)
    if (int bits = type_bits(modifier); bits > 1) return bits / 8 * vector_length(instruction.modifiers);
  return 0;
}

namespace {

Strings print_each(const std::vector<Operand>& operands, const Renamer& rename) {
  Strings texts;
  for (const auto& operand : operands) texts.push_back(print(operand, rename));
  return texts;
}

std::string print_expression(const Operand& operand, Strings parts) {
  for (size_t i = 0; i < parts.size(); ++i)
    if (operand.parts[i].kind == Operand::Kind::expression) parts[i] = "(" + parts[i] + ")";
  if (parts.size() == 1) return operand.text + parts[0];
  if (parts.size() == 3) return sformat("{} ? {} : {}", parts[0], parts[1], parts[2]);
  return join(parts, operand.text == "index" ? "" : operand.text);
}

}  // namespace

std::string original_name(const std::string& name) {
  size_t mark = name.find('#');
  if (mark == std::string::npos) return name;
  return name.substr(0, mark) + name.substr(std::min(name.find('.', mark), name.size()));
}

std::string print(const Operand& operand, const Renamer& rename) {
  Strings parts = print_each(operand.parts, rename);
  switch (operand.kind) {
    case Operand::Kind::name: return rename(operand.text);
    case Operand::Kind::integer: return std::to_string(operand.value);
    case Operand::Kind::real: return operand.text;
    case Operand::Kind::vector: return "{" + join(parts, ", ") + "}";
    case Operand::Kind::list:
    case Operand::Kind::call: return operand.text + "(" + join(parts, ", ") + ")";
    case Operand::Kind::expression: return print_expression(operand, std::move(parts));
    case Operand::Kind::address: break;
  }
  if (operand.value != 0) parts[0] += sformat("+{}", operand.value);
  return "[" + join(parts, ", ") + "]";
}

std::string print(const Instruction& instruction, const Renamer& rename) {
  std::string text;
  if (!instruction.guard.empty()) text = (instruction.guard_negated ? "@!" : "@") + rename(instruction.guard) + " ";
  text += instruction.opcode;
  for (const auto& modifier : instruction.modifiers) text += "." + modifier;
  if (!instruction.operands.empty()) text += " " + join(print_each(instruction.operands, rename), ", ");
  return text;
}

std::string print_declaration(const Variable& variable, const std::string& name) {
  std::string text = "." + variable.space;
  for (const auto& qualifier : variable.qualifiers) text += " ." + qualifier;
  text += sformat(" .{} {}", variable.type, name);
  for (int64_t dimension : variable.dimensions) text += dimension == 0 ? "[]" : sformat("[{}]", dimension);
  return text;
}

}  // namespace ptxlab::ptx
