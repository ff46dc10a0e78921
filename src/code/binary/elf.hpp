#pragma once

#include <map>
#include <vector>

#include "base/bytes.hpp"

namespace ptxlab::binary {

struct Section {
  std::string_view name;
  uint32_t type = 0;
  uint64_t flags = 0;
  uint32_t link = 0;
  uint32_t info = 0;
  uint64_t size = 0;
  Bytes data;  // empty for a section that takes no room in the file
};

struct Symbol {
  std::string_view name;
  uint64_t value = 0;
  uint64_t size = 0;
  uint8_t type = 0;
  uint8_t other = 0;
  uint32_t section = 0;  // 0 when it lies in no section of this file
};

struct Relocation {
  uint64_t offset = 0;
  uint32_t type = 0;
  uint32_t symbol = 0;
  int64_t addend = 0;
};

// A little-endian ELF64 file: a cubin, or the host file around one.
class Elf {
 public:
  explicit Elf(Bytes image);
  static bool recognises(std::string_view bytes) { return bytes.starts_with("\177ELF"); }
  static bool is_cubin(const Bytes& image);

  const Bytes& image() const { return image_; }
  const std::vector<Section>& sections() const { return sections_; }
  // 0 when there is no such section; section 0 is empty.
  uint32_t find(std::string_view name) const;

  std::vector<Symbol> read_symbols() const;
  // By the section that they patch, in order of offset.
  std::map<uint32_t, std::vector<Relocation>> read_relocations(size_t symbol_count) const;

 private:
  Bytes image_;
  std::vector<Section> sections_;
  std::map<std::string_view, uint32_t> by_name_;
};

// An ELF file that holds just these sections.
std::string make_elf(const std::map<std::string, std::string>& sections);

}  // namespace ptxlab::binary
