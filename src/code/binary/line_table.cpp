// Runs the DWARF 2 line program that ptxas writes. libdw cannot: it neither applies a cubin's relocations nor knows
// NVIDIA's extended opcode 0x90, which names the earlier row at which the following rows were inlined.
#include "code/binary/line_table.hpp"

#include <dwarf.h>

#include <algorithm>
#include <utility>

#include "base/encoding.hpp"

namespace ptxlab::binary {
namespace {

// ptxas divides a path at its last slash or backslash, even if that belongs to an escape.
std::string joined(const std::string& folder, const std::string& name) {
  if (folder.empty()) return recorded_path(name);
  std::string at_slash = recorded_path(folder + "/" + name);
  std::string at_backslash = recorded_path(folder + "\\" + name);
  return folder.ends_with('\\') || (!is_utf8(at_slash) && is_utf8(at_backslash)) ? at_backslash : at_slash;
}

using Row = LineTable::Row;

class LineProgram {
 public:
  LineProgram(const Cubin& cubin, uint32_t section, std::vector<std::string>& files,
              std::map<uint32_t, std::vector<Row>>& rows)
      : cubin_(cubin), section_(section), files_(files), rows_(rows) {}

  void run(const Bytes& unit, uint64_t unit_offset) {
    Cursor cursor(unit);
    if (cursor.read<uint16_t>() > 3) return;
    read_header(cursor.take(cursor.read<uint32_t>(), "a line table header"));
    while (!cursor.at_end()) {
      auto opcode = cursor.read<uint8_t>();
      if (std::cmp_greater_equal(opcode, opcode_base_)) {
        int step = opcode - opcode_base_;
        address_ += static_cast<uint64_t>(step / line_range_) * instruction_length_;
        line_ += static_cast<uint64_t>(line_base_ + step % line_range_);
        emit();
      } else if (opcode == 0) {
        uint64_t length = cursor.unsigned_leb128();
        uint64_t operand_offset = unit_offset + cursor.offset() + 1;
        extended(cursor.take(length, "a line opcode"), operand_offset);
      } else {
        standard(opcode, cursor);
      }
    }
  }

 private:
  void read_header(const Bytes& header) {
    Cursor cursor(header);
    instruction_length_ = cursor.read<uint8_t>();
    cursor.read<uint8_t>();
    line_base_ = static_cast<int>(sign_extend(cursor.read<uint8_t>(), 8));
    line_range_ = cursor.read<uint8_t>();
    opcode_base_ = cursor.read<uint8_t>();
    if (line_range_ == 0 || opcode_base_ == 0) header.fail(0, "a line table header is corrupt");
    operand_counts_ = cursor.take(opcode_base_ - 1, "a line table header");
    std::vector<std::string> folders{""};
    for (auto name = cursor.c_string(); !name.empty(); name = cursor.c_string()) folders.emplace_back(name);
    first_file_ = files_.size();
    for (auto name = cursor.c_string(); !name.empty(); name = cursor.c_string()) {
      uint64_t folder = cursor.unsigned_leb128();
      cursor.unsigned_leb128();
      cursor.unsigned_leb128();
      files_.push_back(
          joined(folder < folders.size() && !name.starts_with('/') ? folders[folder] : "", std::string(name)));
      is_system_.push_back(is_system_header(files_.back()));
    }
  }

  void standard(uint8_t opcode, Cursor& cursor) {
    switch (opcode) {
      case DW_LNS_copy: emit(); break;
      case DW_LNS_advance_pc: address_ += cursor.unsigned_leb128() * instruction_length_; break;
      case DW_LNS_advance_line: line_ += static_cast<uint64_t>(cursor.signed_leb128()); break;
      case DW_LNS_set_file: file_ = cursor.unsigned_leb128(); break;
      case DW_LNS_fixed_advance_pc: address_ += cursor.read<uint16_t>(); break;
      case DW_LNS_const_add_pc:
        address_ += static_cast<uint64_t>((255 - opcode_base_) / line_range_) * instruction_length_;
        break;
      default:
        for (auto count = operand_counts_.read<uint8_t>(opcode - 1); count > 0; --count) cursor.unsigned_leb128();
    }
  }

  void extended(const Bytes& operation, uint64_t operand_offset) {
    constexpr uint8_t inlined_at = 0x90;
    Cursor cursor(operation);
    auto opcode = cursor.read<uint8_t>();
    if (opcode == inlined_at) {
      context_ = cursor.unsigned_leb128();
    } else if (opcode == DW_LNE_end_sequence) {
      sequence_.clear();
      address_ = context_ = code_section_ = 0;
      file_ = line_ = 1;
    } else if (opcode == DW_LNE_set_address) {
      address_ = cursor.read<uint64_t>();
      const auto& relocations = cubin_.relocations(section_);
      auto found = std::ranges::lower_bound(relocations, operand_offset, {}, &Relocation::offset);
      if (found == relocations.end() || found->offset != operand_offset) return;
      const Symbol& symbol = cubin_.symbols()[found->symbol];
      code_section_ = symbol.section;
      address_ += symbol.value + static_cast<uint64_t>(found->addend);
    }
  }

  void emit() {
    bool known = file_ >= 1 && file_ <= is_system_.size();
    Row row{address_, known ? static_cast<uint32_t>(first_file_ + file_ - 1) : 0, static_cast<int>(line_ & INT32_MAX)};
    if (known && is_system_[file_ - 1] && context_ >= 1 && context_ <= sequence_.size())
      row = {address_, sequence_[context_ - 1].file, sequence_[context_ - 1].line};
    sequence_.push_back(row);
    rows_[code_section_].push_back(row);
  }

  const Cubin& cubin_;
  uint32_t section_;
  std::vector<std::string>& files_;
  std::map<uint32_t, std::vector<Row>>& rows_;

  uint64_t instruction_length_ = 1;
  int line_base_ = 0;
  int line_range_ = 1;
  int opcode_base_ = 1;
  Bytes operand_counts_;
  size_t first_file_ = 0;
  std::vector<bool> is_system_;

  std::vector<Row> sequence_;
  uint32_t code_section_ = 0;
  uint64_t address_ = 0;
  uint64_t file_ = 1;
  uint64_t line_ = 1;
  uint64_t context_ = 0;
};

}  // namespace

LineTable::LineTable(const Cubin& cubin, Of lines) {
  uint32_t section = cubin.elf().find(lines == Of::source ? ".debug_line" : ".nv_debug_line_sass");
  for (Cursor cursor(cubin.section(section).data); !cursor.at_end();) {
    auto length = cursor.read<uint32_t>();
    uint64_t offset = cursor.offset();
    if (length > 0) LineProgram(cubin, section, files_, rows_).run(cursor.take(length, "a line table"), offset);
  }
  for (auto& [code, rows] : rows_) std::ranges::stable_sort(rows, {}, &Row::offset);
}

SourceLine LineTable::find(uint32_t code_section, uint64_t offset) const {
  auto rows = rows_.find(code_section);
  if (rows == rows_.end()) return {};
  auto after = std::ranges::upper_bound(rows->second, offset, {}, &Row::offset);
  if (after == rows->second.begin()) return {};
  return {files_[std::prev(after)->file], std::prev(after)->line};
}

}  // namespace ptxlab::binary
