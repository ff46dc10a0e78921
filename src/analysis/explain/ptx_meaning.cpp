#include <bit>

#include "analysis/explain/analysis.hpp"
#include "base/error.hpp"
#include "code/ptx/module.hpp"

namespace ptxlab::explain {
namespace {

std::string operand_text(const ptx::Operand& operand, const Glossary& names) {
  if (operand.kind == ptx::Operand::Kind::real && operand.text.size() > 2 && operand.text[0] == '0') {
    auto bits = static_cast<uint64_t>(parse_integer("0x" + operand.text.substr(2)).value_or(0));
    if (lower(operand.text)[1] == 'f') return sformat("{}", std::bit_cast<float>(static_cast<uint32_t>(bits)));
    if (lower(operand.text)[1] == 'd') return sformat("{}", std::bit_cast<double>(bits));
  }
  std::string text = print(operand, [&](const std::string& name) {
    if (auto known = names.find(name); known != names.end()) return known->second;
    for (auto [special, word] :
         {std::pair{"%tid", "threadIdx"}, {"%ntid", "blockDim"}, {"%ctaid", "blockIdx"}, {"%nctaid", "gridDim"}})
      if (name.starts_with(special)) return replace_all(name, special, word);
    return ptx::original_name(name).substr(name.starts_with('%') ? 1 : 0);
  });
  return operand.kind == ptx::Operand::Kind::address ? text.substr(1, text.size() - 2) : text;
}

std::string type_words(std::string_view type) {
  if (type == "f32" || type == "f64" || type == "f16" || type == "bf16")
    return type == "f32" ? "float" : type == "f64" ? "double" : type == "f16" ? "half" : "bfloat16";
  if (type.size() > 3 || ptx::type_bits(type) == 0) return std::string(type);
  return sformat("{}{}-bit integer",
                 type.starts_with('s')   ? "signed "
                 : type.starts_with('u') ? "unsigned "
                                         : "",
                 ptx::type_bits(type));
}

std::string memory_words(const ptx::Instruction& instruction) {
  for (const char* space : {"global", "shared", "local", "const"})
    if (instruction.has_modifier(space))
      return sformat("{} memory", space == std::string("const") ? "constant" : space);
  return "memory";
}

std::string comparison_pattern(const ptx::Instruction& instruction) {
  static const std::map<std::string, std::string> signs = {{"eq", "=="}, {"ne", "!="}, {"lt", "<"}, {"le", "<="},
                                                           {"gt", ">"},  {"ge", ">="}, {"lo", "<"}, {"ls", "<="},
                                                           {"hi", ">"},  {"hs", ">="}};
  const std::string& relation = instruction.modifiers[0];
  if (relation == "nan" || relation == "num")
    return sformat("$0 = whether {} of $1 and $2 is NaN", relation == "nan" ? "either" : "neither");
  auto sign = signs.find(relation.substr(0, 2));
  if (sign == signs.end()) return {};
  std::string pattern =
      sformat("$0 = whether $1 {} $2{}", sign->second, relation.size() > 2 ? ", or either is NaN" : "");
  for (const char* word : {"and", "or", "xor"})
    if (instruction.has_modifier(word)) pattern += sformat(", {} $3", word);
  return pattern;
}

std::string memory_pattern(const ptx::Instruction& instruction) {
  const std::string& opcode = instruction.opcode;
  std::string bytes = counted(ptx::access_bytes(instruction), "byte");
  if (instruction.has_modifier("param")) return opcode == "ld" ? "$0 = the parameter $1" : "pass $1 as $0";
  if (opcode == "ld")
    return sformat("$0 = {} of {} at $1{}", bytes, memory_words(instruction),
                   instruction.has_modifier("nc") ? ", through the read-only cache" : "");
  if (opcode == "st") return sformat("store $1 to {} of {} at $0", bytes, memory_words(instruction));
  auto operation = std::ranges::find_if(instruction.modifiers, [](const std::string& word) {
    return one_of(word, {"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"});
  });
  if (operation == instruction.modifiers.end()) return {};
  if (*operation == "cas")
    return sformat("if {} at $1 holds $2, store $3 there, atomically; $0 = what was there", memory_words(instruction));
  return opcode == "red"
             ? sformat("atomic {} of $1 into {} at $0", *operation, memory_words(instruction))
             : sformat("atomic {} of $2 into {} at $1; $0 = what was there", *operation, memory_words(instruction));
}

std::string pattern_for(const ptx::Instruction& instruction) {
  static const std::map<std::string, std::string> plain = {
      {"mov", "$0 = $1"},
      {"add", "$0 = $1 + $2"},
      {"sub", "$0 = $1 - $2"},
      {"div", "$0 = $1 / $2"},
      {"rem", "$0 = the remainder of $1 / $2"},
      {"addc", "$0 = $1 + $2 + the carry"},
      {"subc", "$0 = $1 - $2 - the borrow"},
      {"fma", "$0 = $1 * $2 + $3, rounded once"},
      {"neg", "$0 = -$1"},
      {"abs", "$0 = the magnitude of $1"},
      {"min", "$0 = the smaller of $1 and $2"},
      {"max", "$0 = the larger of $1 and $2"},
      {"and", "$0 = $1 & $2"},
      {"or", "$0 = $1 | $2"},
      {"xor", "$0 = $1 ^ $2"},
      {"not", "$0 = $1 with every bit flipped"},
      {"shl", "$0 = $1 shifted left by $2"},
      {"selp", "$0 = $1 if $3, else $2"},
      {"sqrt", "$0 = the square root of $1"},
      {"rsqrt", "$0 = 1 / the square root of $1"},
      {"rcp", "$0 = 1 / $1"},
      {"ex2", "$0 = 2 to the power $1"},
      {"lg2", "$0 = log2 of $1"},
      {"sin", "$0 = sin $1"},
      {"cos", "$0 = cos $1"},
      {"tanh", "$0 = tanh $1"},
      {"popc", "$0 = the number of set bits in $1"},
      {"clz", "$0 = the number of leading zeros in $1"},
      {"brev", "$0 = $1 with its bits reversed"},
      {"bfe", "$0 = $3 bits of $1, from bit $2"},
      {"bfi", "$0 = $2 with $4 bits of $1 put in at bit $3"},
      {"prmt", "$0 = the bytes of $1 and $2 that $3 picks"},
      {"copysign", "$0 = $2 with the sign of $1"},
      {"cvta", "$0 = the address $1, converted between generic and one kind of memory"},
      {"bra", "go to $0"},
      {"brx", "go to entry $0 of the table $1"},
      {"ret", "return"},
      {"exit", "end this thread"},
      {"trap", "stop the kernel with an error"},
      {"call", "call a function"},
      {"membar", "make earlier stores visible before later ones"},
      {"fence", "order memory accesses"},
      {"shfl", "$0 = $1 from another thread of the warp, chosen by $2"},
      {"vote", "$0 = a vote of the warp on $1"},
      {"redux", "$0 = $1 combined over the warp"},
      {"activemask", "$0 = the threads of the warp that are here"},
      {"mma", "a matrix multiply-add by the whole warp, on tensor cores"},
      {"wgmma", "part of a matrix multiply-add by four warps, on tensor cores"},
      {"ldmatrix", "the warp loads matrix tiles from shared memory"},
      {"cp", "part of an asynchronous copy"}};
  const std::string& opcode = instruction.opcode;
  if (auto found = plain.find(opcode); found != plain.end())
    return found->second + (instruction.has_modifier("approx") ? ", approximately" : "");
  if (instruction.modifiers.empty()) return {};
  const std::string& type = instruction.modifiers.back();
  if (opcode == "shr")
    return type.starts_with('s') ? "$0 = $1 shifted right by $2, keeping the sign"
                                 : "$0 = $1 shifted right by $2, filling with zeros";
  if (opcode == "mul" || opcode == "mad")
    return std::string("$0 = ") + (instruction.has_modifier("hi") ? "the high half of $1 * $2" : "$1 * $2") +
           (opcode == "mad" ? " + $3" : "") + (instruction.has_modifier("wide") ? ", at twice the width" : "");
  if (opcode == "cvt" && instruction.modifiers.size() > 1 && instruction.operands.size() == 2)
    return sformat("$0 = $1 converted from {} to {}", type_words(type),
                   type_words(instruction.modifiers[instruction.modifiers.size() - 2]));
  if (opcode == "setp") return comparison_pattern(instruction);
  if (instruction.has_modifier("red") && opcode.starts_with("bar"))
    return "wait for the other threads at the barrier; $0 = their predicates, combined";
  if (opcode == "bar" || opcode == "barrier")
    return instruction.has_modifier("arrive") ? "tell barrier $0 that this thread is here"
           : instruction.has_modifier("warp") ? "wait for the other threads of the warp"
                                              : "wait for the other threads at the barrier";
  return one_of(opcode, {"ld", "st", "atom", "red"}) ? memory_pattern(instruction) : "";
}

}  // namespace

std::string fill_in(std::string_view pattern, const Strings& operands) {
  std::string text;
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '$') {
      text += pattern[at];
      continue;
    }
    auto index = static_cast<size_t>(pattern[++at] - '0');
    if (index >= operands.size()) return {};
    text += operands[index];
  }
  return text;
}

std::string meaning_of(const ptx::Instruction& instruction, const Glossary& names) {
  Strings operands;
  for (const auto& operand : instruction.operands) operands.push_back(operand_text(operand, names));
  std::string meaning = fill_in(pattern_for(instruction), operands);
  if (meaning.empty()) return meaning;
  for (const auto& modifier : instruction.modifiers) {
    if (modifier.ends_with("x2") && !contains(meaning, "halves")) meaning += ", on each of two halves";
    if (modifier == "sat")
      meaning += instruction.modifiers.back().starts_with('f') && !instruction.has_modifier("rzi")
                     ? ", clamped to [0, 1]"
                     : ", clamped to the type's range";
    if (modifier == "relu") meaning += ", and at least 0";
    if (one_of(modifier, {"rni", "rzi", "rmi", "rpi"})) meaning += ", rounded to a whole number";
  }
  if (instruction.guard.empty()) return meaning;
  return sformat("{} {}: {}", instruction.guard_negated ? "unless" : "if",
                 operand_text({.text = instruction.guard}, names), meaning);
}

}  // namespace ptxlab::explain
