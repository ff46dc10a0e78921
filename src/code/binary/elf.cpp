#include "code/binary/elf.hpp"

#include <elf.h>

#include <algorithm>

namespace ptxlab::binary {
namespace {

constexpr uint16_t cuda_machine = 190;

// Relocatable cubins give these their own section types, and like .bss they store nothing.
bool takes_no_room(const Elf64_Shdr& header, std::string_view name) {
  return header.sh_type == SHT_NOBITS || header.sh_type == SHT_NULL || name == ".nv.global" ||
         name.starts_with(".nv.shared") || name.starts_with(".nv.local") || name.starts_with(".nv.merc.nv.shared") ||
         name == ".nv_debug.shared";
}

}  // namespace

bool Elf::is_cubin(const Bytes& image) {
  return recognises(image.view()) && image.read<uint16_t>(offsetof(Elf64_Ehdr, e_machine)) == cuda_machine;
}

Elf::Elf(Bytes image) : image_(std::move(image)) {
  if (!recognises(image_.view())) image_.fail(0, "not an ELF file");
  auto file = image_.slice(0, sizeof(Elf64_Ehdr), "the ELF header").read<Elf64_Ehdr>(0);
  if (file.e_ident[EI_CLASS] != ELFCLASS64 || file.e_ident[EI_DATA] != ELFDATA2LSB)
    image_.fail(EI_CLASS, "only little-endian 64-bit ELF is supported");
  if (file.e_shoff == 0) {
    sections_.emplace_back();
    return;
  }
  // Counts that do not fit the file header are kept in the header of section 0.
  auto first = image_.slice(file.e_shoff, sizeof(Elf64_Shdr), "the section table").read<Elf64_Shdr>(0);
  uint64_t count = file.e_shnum != 0 ? file.e_shnum : std::min(first.sh_size, image_.size());
  uint64_t names_index = file.e_shstrndx != SHN_XINDEX ? file.e_shstrndx : first.sh_link;
  Bytes table = image_.slice(file.e_shoff, count * sizeof(Elf64_Shdr), "the section table");
  auto names_header = table.read<Elf64_Shdr>(names_index * sizeof(Elf64_Shdr));
  Bytes names = image_.slice(names_header.sh_offset, names_header.sh_size, "the section names");
  sections_.resize(count);
  for (uint32_t index = 1; index < count; ++index) {
    auto header = table.read<Elf64_Shdr>(index * sizeof(Elf64_Shdr));
    Section& section = sections_[index];
    section = {names.c_string(header.sh_name),
               header.sh_type,
               header.sh_flags,
               header.sh_link,
               header.sh_info,
               header.sh_size};
    if (!takes_no_room(header, section.name))
      section.data = image_.slice(header.sh_offset, header.sh_size, section.name);
    by_name_.emplace(section.name, index);
  }
}

uint32_t Elf::find(std::string_view name) const {
  auto found = by_name_.find(name);
  return found == by_name_.end() ? 0 : found->second;
}

std::vector<Symbol> Elf::read_symbols() const {
  const Section& table = sections_[find(".symtab")];
  if (table.data.empty()) return {};
  if (table.link >= sections_.size()) table.data.fail(0, "the symbol table has no names");
  const Bytes& large_indices = sections_[find(".symtab_shndx")].data;
  std::vector<Symbol> symbols(table.size / sizeof(Elf64_Sym));
  for (size_t index = 0; index < symbols.size(); ++index) {
    auto entry = table.data.read<Elf64_Sym>(index * sizeof(Elf64_Sym));
    uint32_t section = entry.st_shndx < SHN_LORESERVE ? entry.st_shndx : 0;
    if (entry.st_shndx == SHN_XINDEX) section = large_indices.read<uint32_t>(index * sizeof(uint32_t));
    if (section >= sections_.size()) table.data.fail(index * sizeof(Elf64_Sym), "a symbol lies in no section");
    symbols[index] = {sections_[table.link].data.c_string(entry.st_name), entry.st_value, entry.st_size,
                      static_cast<uint8_t>(ELF64_ST_TYPE(entry.st_info)), entry.st_other, section};
  }
  return symbols;
}

std::map<uint32_t, std::vector<Relocation>> Elf::read_relocations(size_t symbol_count) const {
  std::map<uint32_t, std::vector<Relocation>> relocations;
  for (const Section& section : sections_) {
    if (section.type != SHT_REL && section.type != SHT_RELA) continue;
    for (Cursor cursor(section.data); !cursor.at_end();) {
      uint64_t start = cursor.offset();
      auto entry = cursor.read<Elf64_Rel>();
      int64_t addend = section.type == SHT_RELA ? cursor.read<int64_t>() : 0;
      if (ELF64_R_SYM(entry.r_info) >= symbol_count || section.info >= sections_.size())
        section.data.fail(start, "a relocation refers to nothing");
      relocations[section.info].push_back({entry.r_offset, static_cast<uint32_t>(ELF64_R_TYPE(entry.r_info)),
                                           static_cast<uint32_t>(ELF64_R_SYM(entry.r_info)), addend});
    }
  }
  for (auto& [section, list] : relocations) std::ranges::stable_sort(list, {}, &Relocation::offset);
  return relocations;
}

std::string make_elf(const std::map<std::string, std::string>& sections) {
  std::string names("\0.shstrtab\0", 11);
  std::string body;
  std::string table(sizeof(Elf64_Shdr), '\0');
  auto add = [&](size_t name, uint32_t type, const std::string& content) {
    append_raw(table, Elf64_Shdr{.sh_name = static_cast<uint32_t>(name),
                                 .sh_type = type,
                                 .sh_offset = sizeof(Elf64_Ehdr) + body.size(),
                                 .sh_size = content.size(),
                                 .sh_addralign = 1});
    body += content;
    body.resize(round_up(body.size(), 8));
  };
  for (const auto& [name, content] : sections) {
    add(names.size(), SHT_PROGBITS, content);
    names += name + '\0';
  }
  add(1, SHT_STRTAB, names);
  std::string image;
  append_raw(image, Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                               .e_type = ET_EXEC,
                               .e_machine = EM_X86_64,
                               .e_version = EV_CURRENT,
                               .e_shoff = sizeof(Elf64_Ehdr) + body.size(),
                               .e_ehsize = sizeof(Elf64_Ehdr),
                               .e_shentsize = sizeof(Elf64_Shdr),
                               .e_shnum = static_cast<uint16_t>(sections.size() + 2),
                               .e_shstrndx = static_cast<uint16_t>(sections.size() + 1)});
  return image + body + table;
}

}  // namespace ptxlab::binary
