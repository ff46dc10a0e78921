#include "code/sass/listing.hpp"

#include "base/error.hpp"

namespace ptxlab::sass {
namespace {

constexpr auto npos = std::string_view::npos;

std::string_view take_word(std::string_view& text) {
  size_t end = std::min(text.find_first_of(" \t"), text.size());
  std::string_view word = text.substr(0, end);
  text = trim(text.substr(end));
  return word;
}

bool has_relative_target(const Instruction& instruction) {
  return one_of(instruction.opcode, {"BRA", "BSSY", "LEPC"}) || instruction.has_modifier("COLLECTIVE") ||
         (one_of(instruction.opcode, {"CALL", "RET"}) && instruction.has_modifier("REL"));
}

// The address is the last word, as in `RET.REL.NODEC R20 0x0`.
void rebase_target(Instruction& instruction, uint32_t base) {
  if (instruction.operands.empty() || !has_relative_target(instruction)) return;
  std::string& last = instruction.operands.back();
  size_t start = last.rfind(' ') + 1;
  auto address = parse_integer(std::string_view(last).substr(start));
  if (!address) return;
  instruction.target = static_cast<uint32_t>(*address) - base;
  last = last.substr(0, start) + sformat("{:#x}", *instruction.target);
}

}  // namespace

std::optional<Instruction> parse_line(std::string_view line) {
  line = trim(line);
  size_t address_end = line.find("*/");
  size_t end = line.find(';');
  if (!line.starts_with("/*") || address_end == npos || address_end < 3 || end == npos || end < address_end)
    return std::nullopt;
  auto address = parse_integer("0x" + std::string(line.substr(2, address_end - 2)));
  std::string_view rest = trim(line.substr(address_end + 2, end - address_end - 2));
  if (!address || rest.empty()) return std::nullopt;
  Instruction instruction{.offset = static_cast<uint32_t>(*address)};
  if (rest.starts_with('@')) instruction.guard = take_word(rest).substr(1);
  instruction.modifiers = split(take_word(rest), '.');
  instruction.opcode = std::move(instruction.modifiers.front());
  instruction.modifiers.erase(instruction.modifiers.begin());
  instruction.operands = split_outside_brackets(rest, ',');
  // The reuse flag is a scheduling bit, and is shown with those.
  for (auto& operand : instruction.operands)
    if (contains(operand, ".reuse")) operand = replace_all(operand, ".reuse", "");
  return instruction;
}

Listing parse_listing(std::string_view text, std::string_view code, uint32_t base) {
  std::vector<Word> words = words_of(code);
  Listing listing;
  listing.reserve(words.size());
  for (std::string_view line : lines_of(text)) {
    auto instruction = listing.size() < words.size() ? parse_line(line) : std::nullopt;
    if (!instruction) continue;
    instruction->offset -= base;
    if (instruction->offset != listing.size() * instruction_bytes) break;
    instruction->word = words[listing.size()];
    rebase_target(*instruction, base);
    listing.push_back(std::move(*instruction));
  }
  if (listing.size() != words.size())
    throw Error("nvdisasm printed no instruction for offset {:#x}", listing.size() * instruction_bytes);
  return listing;
}

namespace {

// The first column of the table in the line's comment, which is that of the general registers.
std::string_view first_cell(std::string_view line) {
  size_t start = line.rfind("// |");
  if (start == npos) return {};
  line.remove_prefix(start + 4);
  return line.substr(0, line.find('|'));
}

}  // namespace

std::map<std::string, Liveness> parse_liveness(std::string_view text) {
  std::map<std::string, Liveness> sections;
  Liveness* current = nullptr;
  // The header spells each column's register number downwards, one digit a row. Its last row has the `#`.
  std::vector<size_t> register_at;
  size_t count_end = 0;
  for (std::string_view line : lines_of(text)) {
    std::string_view cell = first_cell(line);
    if (std::string_view start = trim(line);
        start.starts_with(".section") && !start.starts_with(".sectioninfo") && !start.starts_with(".sectionflags")) {
      current = &sections[std::string(trim(start.substr(8, start.find(',') - 8)))];
      register_at.clear();
      count_end = 0;
    } else if (current && count_end == 0) {
      register_at.resize(std::max(register_at.size(), cell.size()));
      for (size_t column = 0; column < cell.size(); ++column)
        if (is_digit(cell[column])) register_at[column] = (register_at[column] * 10 + (cell[column] - '0')) % 1000;
      count_end = cell.find('#') + 1;
    } else if (auto instruction = current ? parse_line(line) : std::nullopt;
               instruction && instruction->offset / instruction_bytes == current->size()) {
      LiveRegisters& live = current->emplace_back();
      live.count = static_cast<int>(parse_integer(trim(cell.substr(0, count_end))).value_or(0));
      for (size_t column = count_end; column < std::min(cell.size(), register_at.size()); ++column) {
        if (cell[column] == ' ') continue;
        live.marks.resize(std::max(live.marks.size(), register_at[column] + 1), ' ');
        live.marks[register_at[column]] = cell[column];
      }
    }
  }
  return sections;
}

}  // namespace ptxlab::sass
