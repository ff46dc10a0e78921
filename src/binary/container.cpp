#include "binary/container.hpp"

#include <elf.h>

#include "binary/cubin.hpp"
#include "support/text.hpp"

namespace ptxlab::binary {
namespace {

constexpr std::string_view archive_signature = "!<arch>\n";
constexpr std::string_view thin_archive_signature = "!<thin>\n";

void read_host_file(const Elf& elf, std::vector<Image>& images) {
  if (elf.sections().size() <= 1) search_for_fatbins(elf.image(), images);
  bool is_linked = elf.image().read<uint16_t>(offsetof(Elf64_Ehdr, e_type)) != ET_REL && elf.find(".nv_fatbin") != 0;
  for (const Section& section : elf.sections()) {
    size_t first = images.size();
    if (section.name == ".nv_fatbin" || section.name == "__nv_relfatbin")
      read_fatbins(section.data, images);
    else if ((section.flags & SHF_EXECINSTR) == 0 && !section.name.starts_with(".debug"))
      search_for_fatbins(section.data, images);
    for (size_t index = first; index < images.size(); ++index)
      images[index].is_linker_input = is_linked && section.name == "__nv_relfatbin";
  }
}

void read_file_or_member(const Bytes& bytes, std::vector<Image>& images) {
  if (is_fatbin(bytes.view()))
    read_fatbins(bytes, images);
  else if (Elf::is_cubin(bytes))
    images.push_back({.arch = Cubin(bytes).arch(), .stored = bytes, .size = bytes.size()});
  else
    read_host_file(Elf(bytes), images);
}

void read_archive(const Bytes& archive, std::vector<Image>& images) {
  constexpr uint64_t header_bytes = 60;
  Cursor cursor(archive);
  cursor.take(archive_signature.size(), "the signature");
  while (!cursor.at_end()) {
    Bytes header = cursor.take(header_bytes, "an archive member's header");
    auto size = parse_integer(trim(header.view().substr(48, 10)));
    if (!size || !header.view().ends_with("`\n")) header.fail(0, "an archive member's header is corrupt");
    Bytes member = cursor.take(static_cast<uint64_t>(*size), "an archive member");
    if (*size % 2 != 0 && !cursor.at_end()) cursor.take(1, "padding");
    // BSD's long names come before the content.
    auto name_size = static_cast<uint64_t>(
        header.view().starts_with("#1/") ? parse_integer(trim(header.view().substr(3, 13))).value_or(0) : 0);
    member = member.slice(name_size, member.size() - std::min(name_size, member.size()), "an archive member");
    if (Elf::recognises(member.view()) || is_fatbin(member.view())) read_file_or_member(member, images);
  }
}

}  // namespace

bool is_container(std::string_view bytes) {
  return Elf::recognises(bytes) || is_fatbin(bytes) || bytes.starts_with(archive_signature) ||
         bytes.starts_with(thin_archive_signature);
}

std::vector<Image> images_in(const Bytes& file) {
  std::vector<Image> images;
  if (file.view().starts_with(thin_archive_signature))
    file.fail(0, "a thin archive holds no code itself; give the folder of its objects");
  if (!is_container(file.view())) file.fail(0, "not a cubin, a fatbin, an ELF file or an archive");
  if (file.view().starts_with(archive_signature))
    read_archive(file, images);
  else
    read_file_or_member(file, images);
  return images;
}

}  // namespace ptxlab::binary
