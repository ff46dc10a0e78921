#include "ptx/print.hpp"

#include "support/format.hpp"

namespace ptxlab::ptx {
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
