// NVIDIA names SASS's instructions but does not define them. Where a form's exact meaning is not certain, the words
// stay general.
#include "analysis/explain/analysis.hpp"
#include "base/error.hpp"
#include "code/sass/registers.hpp"

namespace ptxlab::explain {
namespace {

using sass::Instruction;

bool is_predicate(const std::string& operand) {
  return one_of(sass::mask_registers(operand), {"P", "!P", "UP", "!UP", "PT", "!PT", "UPT", "!UPT"});
}

std::string operand_words(std::string operand, const Glossary& constants) {
  if (operand.starts_with('-') && operand.size() > 1)
    return one_of(operand, {"-RZ", "-URZ"}) ? "-0" : "-" + operand_words(operand.substr(1), constants);
  if (auto known = constants.find(operand); known != constants.end()) return known->second;
  if (one_of(operand, {"RZ", "URZ", "SRZ"})) return "0";
  if (auto number = operand.starts_with("0x") ? parse_integer(operand) : std::nullopt; number >= 0 && number < 65536)
    return std::to_string(*number);
  for (auto [special, word] : {std::pair{"SR_TID.", "threadIdx."}, {"SR_CTAID.", "blockIdx."}})
    if (operand.starts_with(special)) return word + lower(operand.substr(operand.size() - 1));
  if (operand.starts_with("desc[")) operand.erase(0, operand.find(']') + 1);
  return operand.starts_with('[') ? replace_all(operand.substr(1, operand.size() - 2), ".64", "") : operand;
}

// "$1 + $2", without the terms that are zero.
std::string sum_of(const Strings& values, size_t first) {
  Strings terms;
  for (size_t index = first; index < values.size(); ++index)
    if (values[index] != "0" && values[index] != "-0") terms.push_back(sformat("${}", index));
  return terms.empty() ? "0" : join(terms, " + ");
}

std::string multiply_pattern(const Instruction& instruction, const Strings& values) {
  if (values.size() != 4) return {};
  std::string product = values[1] == "0" || values[2] == "0" ? "" : values[2] == "1" ? "$1" : "$1 * $2";
  std::string sum = product.empty() ? "$3" : values[3] == "0" ? product : product + " + $3";
  if (instruction.has_modifier("X")) sum += " + the carry";
  if (instruction.has_modifier("HI")) return "$0 = the high half of " + sum;
  return "$0 = " + sum + (instruction.has_modifier("WIDE") ? ", in 64 bits" : "");
}

// A funnel shift works on the 64 bits $3:$1, and keeps one half.
std::string shift_pattern(const Instruction& instruction, const Strings& values) {
  if (values.size() != 4) return {};
  bool is_left = instruction.has_modifier("L");
  bool is_high = instruction.has_modifier("HI");
  if (is_left && !is_high) return "$0 = $1 shifted left by $2";
  if (!is_left && is_high)
    return instruction.has_modifier("S32") || instruction.has_modifier("S64")
               ? "$0 = $3 shifted right by $2, keeping the sign"
               : "$0 = $3 shifted right by $2, filling with zeros";
  return is_left ? "$0 = the high half of the 64 bits $3:$1 shifted left by $2"
                 : "$0 = the low half of the 64 bits $3:$1 shifted right by $2";
}

std::string scaled_add_pattern(const Instruction& instruction, const Strings& values) {
  if (!instruction.has_modifier("HI")) return "$0 = ($1 shifted left by $3) + $2";
  std::string carry = instruction.has_modifier("X") ? " + the carry" : "";
  if (instruction.has_modifier("SX32"))
    return "$0 = $2 + the signed bits that leave $1 when it is shifted left by $3" + carry;
  if (values.size() == 5 && values[3] == "0")
    return (values[4] == "1" ? "$0 = $2 + the sign bit of $1" : "$0 = $2 + the top $4 bits of $1") + carry;
  return "$0 = $2 + the high half of the 64 bits $3:$1 shifted left by $4" + carry;
}

std::string logic_pattern(const Instruction& instruction, const Strings& values) {
  static const std::map<std::string, std::string> tables = {
      {"192", "$1 & $2"}, {"252", "$1 | $2"},      {"60", "$1 ^ $2"},         {"51", "~$2"},
      {"15", "~$1"},      {"128", "$1 & $2 & $3"}, {"254", "$1 | $2 | $3"},   {"150", "$1 ^ $2 ^ $3"},
      {"48", "$1 & ~$2"}, {"12", "~$1 & $2"},      {"248", "$1 | ($2 & $3)"}, {"234", "($1 & $2) | $3"}};
  if (values.size() != 5) return {};
  auto known = tables.find(values[4]);
  std::string logic = known == tables.end() ? "a bitwise function (table $4) of $1, $2 and $3" : known->second;
  if (!is_predicate(instruction.operands[0])) return "$0 = " + logic;
  return (values[0] == "0" ? "" : "$0 = " + logic + "; ") + instruction.operands[0] + " = whether " + logic +
         " is not 0";
}

std::string comparison_pattern(const Instruction& instruction) {
  static const std::map<std::string, std::string> signs = {{"EQ", "=="}, {"NE", "!="}, {"LT", "<"},
                                                           {"LE", "<="}, {"GT", ">"},  {"GE", ">="}};
  const Strings& operands = instruction.operands;
  auto sign = instruction.modifiers.empty() ? signs.end() : signs.find(instruction.modifiers[0].substr(0, 2));
  if (sign == signs.end() || operands.size() < 5) return {};
  std::string pattern = sformat("{} = whether $0 {} $1{}", operands[0], sign->second,
                                instruction.modifiers[0].size() > 2 ? ", or either is NaN" : "");
  if (instruction.has_modifier("EX")) return pattern + ", as the high halves of a 64-bit comparison";
  if (instruction.has_modifier("U32")) pattern += ", unsigned";
  bool joins = !(operands[4].ends_with("PT") && !operands[4].starts_with('!') && instruction.has_modifier("AND"));
  return joins ? sformat("{}, {} {}", pattern,
                         instruction.has_modifier("AND")  ? "and"
                         : instruction.has_modifier("OR") ? "or"
                                                          : "xor",
                         operands[4])
               : pattern;
}

std::string memory_pattern(const Instruction& instruction, const std::string& opcode) {
  static const std::map<char, std::string> spaces = {
      {'G', "global memory"}, {'S', "shared memory"}, {'L', "the stack"}};
  auto space = spaces.find(opcode.back());
  std::string place = sformat("{} of {}", counted(instruction.access_bytes(), "byte"),
                              space == spaces.end() ? "memory" : space->second);
  if (opcode.starts_with("LD"))
    return "$0 = " + place + " at $1" + (instruction.has_modifier("CONSTANT") ? ", through the read-only cache" : "");
  if (opcode.starts_with("ST")) return "store $1 to " + place + " at $0";
  return opcode.starts_with("RED") ? "update " + place + " at $0 with $1, atomically"
                                   : "update " + place + " at $1 atomically; $0 = what was there";
}

std::string pattern_for(const Instruction& instruction, const std::string& opcode, const Strings& values) {
  static const std::map<std::string, std::string> plain = {
      {"MOV", "$0 = $1"},
      {"S2R", "$0 = $1"},
      {"S2UR", "$0 = $1"},
      {"CS2R", "$0 = $1"},
      {"R2UR", "$0 = $1, the same in the whole warp"},
      {"LDC", "$0 = $1"},
      {"LDCU", "$0 = $1"},
      {"FADD", "$0 = $1 + $2, as floats"},
      {"FMUL", "$0 = $1 * $2, as floats"},
      {"FFMA", "$0 = $1 * $2 + $3, as floats, rounded once"},
      {"DADD", "$0 = $1 + $2, as doubles"},
      {"DMUL", "$0 = $1 * $2, as doubles"},
      {"DFMA", "$0 = $1 * $2 + $3, as doubles, rounded once"},
      {"HADD2", "$0 = $1 + $2, on 16-bit floats"},
      {"HMUL2", "$0 = $1 * $2, on pairs of 16-bit floats"},
      {"HFMA2", "a multiply-add on pairs of 16-bit floats, into $0; with -0 * 0 it just sets a constant"},
      {"IABS", "$0 = the magnitude of $1"},
      {"POPC", "$0 = the number of set bits in $1"},
      {"FLO", "$0 = the position of the highest set bit of $1"},
      {"BREV", "$0 = $1 with its bits reversed"},
      {"PRMT", "$0 = the bytes of $1 and $3 that $2 picks"},
      {"I2F", "$0 = the integer $1 as floating point"},
      {"I2FP", "$0 = the integer $1 as a float"},
      {"F2I", "$0 = $1 as an integer"},
      {"F2F", "$0 = $1 in another precision"},
      {"F2FP", "$0 = $1 and $2 as a pair of narrow floats"},
      {"FRND", "$0 = $1 rounded to a whole number"},
      {"FCHK", "check whether $0 / $1 needs the slow path"},
      {"PLOP3", "combine predicates"},
      {"P2R", "$0 = the predicates, as bits"},
      {"R2P", "set the predicates from bits"},
      {"SHFL", "$0 = $1 from another thread of the warp, chosen by $2"},
      {"VOTE", "a vote of the warp"},
      {"VOTEU", "a vote of the warp"},
      {"REDUX", "$0 = $1 combined over the warp"},
      {"BRX", "go to a computed address"},
      {"BRXU", "go to a computed address"},
      {"CALL", "call a function"},
      {"RET", "return"},
      {"EXIT", "end this thread"},
      {"NOP", "do nothing"},
      {"BSSY", "note that the warp may split here and join again at $1"},
      {"BSYNC", "wait here until the warp has joined again"},
      {"WARPSYNC", "wait for the other threads of the warp"},
      {"BAR", "meet the other threads of the block at barrier $0"},
      {"MEMBAR", "make earlier stores visible before later ones"},
      {"LEPC", "$0 = the address to return to"},
      {"HMMA", "a matrix multiply-add by the whole warp, on tensor cores"},
      {"IMMA", "an integer matrix multiply-add, on tensor cores"},
      {"HGMMA", "a matrix multiply-add by four warps, on tensor cores"},
      {"LDSM", "the warp loads matrix tiles from shared memory"},
      {"LDGSTS", "copy from global to shared memory, asynchronously"},
      {"DEPBAR", "wait for earlier asynchronous work"}};
  static const std::map<std::string, std::string> special = {{"RCP", "1 / $1"},
                                                             {"RSQ", "1 / the square root of $1"},
                                                             {"SQRT", "the square root of $1"},
                                                             {"EX2", "2 to the power $1"},
                                                             {"LG2", "log2 of $1"},
                                                             {"SIN", "the sine of $1 turns"},
                                                             {"COS", "the cosine of $1 turns"},
                                                             {"TANH", "tanh $1"}};
  if (auto found = plain.find(opcode); found != plain.end()) return found->second;
  if (instruction.operands.empty()) return {};
  const std::string& last = instruction.operands.back();
  if (opcode == "BRA")
    return sformat("{}go to {}",
                   instruction.operands.size() > 1 ? "depending on " + instruction.operands[0] + ", " : "", last);
  if (one_of(opcode, {"IADD3", "IADD", "VIADD"}))
    return "$0 = " + sum_of(values, 1) + (instruction.has_modifier("X") ? " + the carry" : "");
  if (opcode == "IMAD") return multiply_pattern(instruction, values);
  if (opcode == "SHF") return shift_pattern(instruction, values);
  if (opcode == "LEA") return scaled_add_pattern(instruction, values);
  if (opcode == "LOP3") return logic_pattern(instruction, values);
  if (opcode == "SEL" || opcode == "FSEL") return "$0 = $1 if " + last + ", else $2";
  if (opcode.ends_with("MNMX") && values.size() == 3 && last.ends_with("PT"))
    return last.starts_with('!') ? "$0 = the larger of $1 and $2" : "$0 = the smaller of $1 and $2";
  if (one_of(opcode, {"ISETP", "FSETP", "DSETP"})) return comparison_pattern(instruction);
  if (opcode == "MUFU" && !instruction.modifiers.empty() && special.contains(instruction.modifiers[0]))
    return "$0 = " + special.at(instruction.modifiers[0]) + ", approximately";
  return one_of(opcode, {"LD", "LDG", "LDS", "LDL", "ST", "STG", "STS", "STL", "ATOM", "ATOMG", "ATOMS", "RED", "REDG"})
             ? memory_pattern(instruction, opcode)
             : "";
}

}  // namespace

std::string meaning_of(const Instruction& instruction, const Glossary& constants) {
  // Predicates are left out of the numbering, since most forms can be written with or without them.
  Strings values;
  for (const auto& operand : instruction.operands)
    if (!is_predicate(operand)) values.push_back(operand_words(operand, constants));
  if (instruction.opcode == "BSSY" && instruction.operands.size() == 2) values = instruction.operands;
  // An instruction on uniform registers is its ordinary twin, done once for the warp.
  std::string pattern =
      pattern_for(instruction, instruction.opcode.substr(instruction.opcode.starts_with('U') ? 1 : 0), values);
  std::string meaning = replace_all(fill_in(pattern, values), "+ -", "- ");
  if (meaning.empty() || (instruction.opcode.ends_with("FLO") && instruction.has_modifier("SH"))) return {};
  for (const auto& modifier : instruction.modifiers) {
    if (modifier == "SAT") meaning += ", clamped";
    if (modifier == "RELU") meaning += ", and at least 0";
    if (modifier.ends_with("16x2")) meaning += ", on each of two halves";
    if (instruction.opcode == "FMUL" && one_of(modifier, {"D2", "D4", "D8", "M2", "M4", "M8"}))
      meaning += (modifier[0] == 'D' ? ", divided by " : ", times ") + modifier.substr(1);
  }
  if (instruction.guard.empty()) return meaning;
  return (instruction.guard.starts_with('!') ? "unless " + instruction.guard.substr(1) : "if " + instruction.guard) +
         ": " + meaning;
}

}  // namespace ptxlab::explain
