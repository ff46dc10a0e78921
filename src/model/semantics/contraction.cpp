#include "model/semantics/contraction.hpp"

#include "model/semantics/emitter.hpp"

namespace ptxlab::semantics {
namespace {

using ptx::Instruction;

bool is_float_arithmetic(const Instruction& instruction) {
  return one_of(instruction.opcode, {"add", "sub", "mul", "fma", "mad", "div"}) && !instruction.modifiers.empty() &&
         ptx::type_bits(instruction.modifiers.back()) > 0 && Type::named(instruction.modifiers.back()).is_float();
}

bool is_unpinned(const Instruction& instruction, std::initializer_list<std::string_view> opcodes) {
  return one_of(instruction.opcode, opcodes) && instruction.operands.size() == 3 && is_float_arithmetic(instruction) &&
         !Form(instruction).take_rounding();
}

bool passes_value_on(const Instruction& instruction) { return one_of(instruction.opcode, {"mov", "neg"}); }

}  // namespace

Contractions::Contractions(const ptx::Function& function, const MachineLines& machine)
    : function_(function), machine_(machine) {
  index_definitions();
  for (const auto& instruction : function.body) {
    if (!is_unpinned(instruction, {"add", "sub"})) continue;
    for (const Product& product : (fusions_[&instruction] = work_out(instruction)).products)
      fused_.insert(product.multiplication);
  }
}

void Contractions::index_definitions() {
  for (const auto& instruction : function_.body) {
    if (is_float_arithmetic(instruction)) ++arithmetic_by_line_[instruction.ptx_line];
    if (!instruction.writes_first_operand()) continue;
    instruction.operands[0].each_name([&](const std::string& name) {
      definitions_[name].push_back(&instruction);
      // An approximate division ends in a multiplication.
      if (is_unpinned(instruction, {"mul", "div"})) may_hold_product_.insert(name);
    });
  }
  for (size_t known = 0; known != may_hold_product_.size();) {
    known = may_hold_product_.size();
    for (const auto& instruction : function_.body) {
      if (!passes_value_on(instruction) && !one_of(instruction.opcode, {"selp", "abs"})) continue;
      bool passes_product = false;
      for (const auto& operand : instruction.operands)
        operand.each_name([&](const std::string& name) {
          passes_product |= &operand != instruction.operands.data() && may_hold_product_.contains(name);
        });
      if (passes_product)
        instruction.operands[0].each_name([&](const std::string& name) { may_hold_product_.insert(name); });
    }
  }
}

// The only one, or else the last one in the straight code before the use.
const Instruction* Contractions::definition_of(const std::string& name, const Instruction& use) const {
  auto found = definitions_.find(name);
  if (found == definitions_.end()) return nullptr;
  const auto& all = found->second;
  auto after = std::ranges::lower_bound(all, &use);
  if (after == all.begin() || !(*std::prev(after))->guard.empty()) return nullptr;
  const Instruction* last = *std::prev(after);
  bool is_straight = all.size() == 1 ||
                     std::all_of(last + 1, &use + 1, [](const Instruction& between) { return between.labels.empty(); });
  return is_straight ? last : nullptr;
}

std::optional<Contractions::Product> Contractions::product_in(const Instruction& addition, size_t operand) const {
  Product product{definition_of(addition.operands[operand].text, addition), operand};
  for (const Instruction*& source = product.multiplication; source;) {
    if (is_unpinned(*source, {"mul"})) {
      bool fits = source->modifiers.back() == addition.modifiers.back() && !source->has_modifier("sat") &&
                  source->has_modifier("ftz") == addition.has_modifier("ftz");
      return fits ? std::optional(product) : std::nullopt;
    }
    if (!passes_value_on(*source) || source->operands.size() != 2 || !source->operands[0].parts.empty() ||
        (source->opcode == "neg" && source->modifiers.back() != addition.modifiers.back()))
      break;
    product.is_negated ^= source->opcode == "neg";
    source = definition_of(source->operands[1].text, *source);
  }
  return std::nullopt;
}

std::optional<MachineArithmetic> Contractions::machine_code_of(const Instruction& instruction) const {
  if (machine_.empty() || arithmetic_by_line_.at(instruction.ptx_line) > 1) return std::nullopt;
  auto found = machine_.find(instruction.ptx_line);
  return found == machine_.end() ? MachineArithmetic{} : found->second;
}

Contractions::Fusion Contractions::work_out(const Instruction& addition) const {
  MachineArithmetic code = machine_code_of(addition).value_or(MachineArithmetic{});
  if (code.adds && !code.fuses) return {};
  Fusion fusion{.is_certain = false};
  for (size_t operand : {1, 2}) {
    if (auto product = product_in(addition, operand))
      fusion.products.push_back(*product);
    else
      fusion.is_unknown |= may_hold_product_.contains(addition.operands[operand].text);
  }
  if (!code.fuses || code.adds) {
    fusion.is_certain = fusion.products.empty() && !fusion.is_unknown && !code.fuses;
    return fusion;
  }
  // A multiplication that has left no trace of its own is the one that was fused, provided that nothing else uses it.
  std::vector<Product> vanished;
  for (const Product& product : fusion.products)
    if (auto made = machine_code_of(*product.multiplication); made && !made->multiplies && !made->fuses)
      vanished.push_back(product);
  if (vanished.size() == 1) return {vanished};
  fusion.is_unknown |= fusion.products.empty();
  fusion.is_certain = fusion.products.size() == 1 && !fusion.is_unknown;
  return fusion;
}

Contractions::Fusion Contractions::fusion_of(const Instruction& addition) const {
  auto found = fusions_.find(&addition);
  return found == fusions_.end() ? Fusion{} : found->second;
}

bool Contractions::is_rescaled(const Instruction& multiplication) const {
  auto found = machine_.find(multiplication.ptx_line);
  return found != machine_.end() && found->second.scales;
}

}  // namespace ptxlab::semantics
