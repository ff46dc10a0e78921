#include "sass/instruction.hpp"

namespace ptxlab::sass {

std::string Instruction::mnemonic() const { return modifiers.empty() ? opcode : opcode + "." + join(modifiers, "."); }

std::string Instruction::text() const {
  return (guard.empty() ? "" : "@" + guard + " ") + mnemonic() + (operands.empty() ? "" : " " + join(operands, ", "));
}

int Instruction::access_bytes() const {
  for (const auto& modifier : modifiers) {
    if (one_of(modifier, {"U8", "S8"})) return 1;
    if (one_of(modifier, {"U16", "S16"})) return 2;
    if (one_of(modifier, {"64", "U64", "S64", "F64"})) return 8;
    if (modifier == "128") return 16;
    if (modifier == "256") return 32;
  }
  return 4;
}

std::optional<ConstantOperand> Instruction::constant() const {
  for (size_t position = 0; position < operands.size(); ++position) {
    std::string_view text = operands[position];
    size_t start = text.find("c[0x");
    if (start == std::string_view::npos) continue;
    size_t bank_end = text.find(']', start);
    size_t open = text.find('[', bank_end);
    size_t close = text.find(']', open);
    if (close == std::string_view::npos) continue;
    auto bank = parse_integer(text.substr(start + 2, bank_end - start - 2));
    if (!bank) continue;
    ConstantOperand result{position, static_cast<uint32_t>(*bank)};
    for (const auto& term : split(text.substr(open + 1, close - open - 1), '+')) {
      if (auto number = parse_integer(term))
        result.offset = static_cast<int32_t>(*number);
      else if (term != "RZ" && term != "URZ")
        result.index = term;
    }
    // An arithmetic instruction may read a 64-bit operand without saying so.
    bool is_load = one_of(opcode, {"LDC", "ULDC", "LDCU"});
    bool is_wide = opcode.starts_with('D') || access_bytes() == 8 || one_of(opcode, {"CALL", "JMP", "JMX"}) ||
                   (opcode == "IMAD" && (has_modifier("WIDE") || has_modifier("HI")) && word.field(9, 3) == 3);
    result.size = is_load ? access_bytes() : is_wide && opcode != "SHF" ? 8 : 4;
    return result;
  }
  return std::nullopt;
}

}  // namespace ptxlab::sass
