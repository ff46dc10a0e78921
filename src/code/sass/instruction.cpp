#include "code/sass/instruction.hpp"

#include <cstring>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace ptxlab::sass {
namespace {

constexpr int schedule_start = 105;
constexpr int schedule_bits = 21;

Word word_at(std::string_view code, size_t index) {
  Word word;
  std::memcpy(&word, code.data() + index * instruction_bytes, sizeof word);
  return word;
}

bool is_nop(Word word) { return word.low == 0x7918 && word.without_schedule().high == 0; }

// Its two encodings: up to sm_89, and from sm_90.
bool is_self_branch(Word word) {
  return (word.low == 0xfffffff000007947 || word.low == 0xfffffffc00fc7947) &&
         word.without_schedule().high == 0x383ffff;
}

}  // namespace

std::string Schedule::text() const {
  std::string text = sformat("stall {}{}", stall, yields ? ", yield" : "");
  if (write_barrier >= 0) text += sformat(", write barrier {}", write_barrier);
  if (read_barrier >= 0) text += sformat(", read barrier {}", read_barrier);
  for (auto [name, mask] : {std::pair{"wait", wait_mask}, {"reuse", reuse_mask}}) {
    if (mask != 0) text += sformat(", {}", name);
    for (int bit = 0; mask >> bit != 0; ++bit)
      if ((mask >> bit & 1) != 0) text += sformat(" {}", bit);
  }
  return text;
}

uint32_t Word::field(int first, int count) const {
  return static_cast<uint32_t>(((first < 64 ? low : high) >> (first % 64)) & low_bits(count));
}

void Word::clear(int first, int count) { (first < 64 ? low : high) &= ~(low_bits(count) << (first % 64)); }

Schedule Word::schedule() const {
  auto number = [&](int first, int count) { return static_cast<int>(field(schedule_start + first, count)); };
  auto barrier = [&](int first) { return number(first, 3) == 7 ? -1 : number(first, 3); };
  return {number(0, 4), number(4, 1) == 0, barrier(5), barrier(8), number(11, 6), number(17, 4)};
}

Word Word::without_schedule() const {
  Word word = *this;
  word.clear(schedule_start, schedule_bits);
  return word;
}

Word Word::without_constant_offset() const {
  Word word = *this;
  word.clear(constant_offset_start(), 54 - constant_offset_start());
  return word;
}

Word Word::outline() const {
  constexpr uint32_t move_immediate = 0x802;
  constexpr uint32_t uniform_move_immediate = 0x882;
  Word word = without_schedule();
  word.clear(12, 28);
  word.clear(64, 27);
  // A move may set the index of a bank read.
  if (may_read_bank(3) || may_read_bank(4) || opcode() == move_immediate || opcode() == uniform_move_immediate)
    word.clear(32, 32);
  return word;
}

int Word::local_access_bytes() const {
  uint32_t size = field(73, 3);
  return size < 4 ? 1 << (size / 2) : 4 << (size - 4);
}

size_t instruction_count(std::string_view code) {
  size_t all = code.size() / instruction_bytes;
  size_t count = all;
  while (count > 0 && is_nop(word_at(code, count - 1))) --count;
  return count > 1 && is_self_branch(word_at(code, count - 1)) ? count - 1 : all;
}

std::vector<Word> words_of(std::string_view code) {
  std::vector<Word> words(instruction_count(code));
  for (size_t index = 0; index < words.size(); ++index) words[index] = word_at(code, index);
  return words;
}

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
