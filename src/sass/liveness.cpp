#include "sass/liveness.hpp"

#include "sass/listing.hpp"

namespace ptxlab::sass {
namespace {

constexpr auto npos = std::string_view::npos;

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
