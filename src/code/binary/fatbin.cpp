#include "code/binary/fatbin.hpp"

#include <elf.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>

#include <set>
#include "base/error.hpp"
#include "base/text.hpp"
#include "code/binary/cubin.hpp"

namespace ptxlab::binary {
namespace {

// The magic number, version 1 and a header size of 16.
constexpr std::string_view signature("\x50\xed\x55\xba\x01\x00\x10\x00", 8);
constexpr uint64_t header_bytes = 16;

struct EntryHeader {
  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t padded_size;
  uint32_t packed_size;
  uint32_t options_offset;
  uint32_t isa_version;
  uint32_t arch;
  uint64_t source_name;
  uint64_t flags;
  uint64_t unused;
  uint64_t unpacked_size;
};

enum Flag : uint64_t {
  lz4 = 0x2000,
  zstd = 0x8000,
  scrambled = 0x10000,
  specific_target = 0x100000,
  family_target = 0x200000
};

Image read_entry(Cursor& cursor, const Bytes& entries) {
  uint64_t start = cursor.offset();
  auto header = cursor.take(sizeof(EntryHeader), "a fatbin entry").read<EntryHeader>(0);
  if (header.header_size < sizeof(EntryHeader) || header.arch > 999) entries.fail(start, "a fatbin entry is corrupt");
  cursor.take(header.header_size - sizeof(EntryHeader), "a fatbin entry");
  Image image{.stored = cursor.take(header.padded_size, "a fatbin entry's code"), .size = header.padded_size};
  image.kind = (header.flags & scrambled) != 0 || (header.kind != 1 && header.kind != 2) ? Image::Kind::unreadable
               : header.kind == 1                                                        ? Image::Kind::ptx
                                                                                         : Image::Kind::cubin;
  image.arch = {static_cast<int>(header.arch),
                (header.flags & specific_target) != 0 ? 'a'
                : (header.flags & family_target) != 0 ? 'f'
                                                      : '\0',
                image.kind == Image::Kind::ptx};
  if ((header.flags & (lz4 | zstd)) == 0 || image.kind == Image::Kind::unreadable) return image;
  if (header.unpacked_size > largest_image)
    entries.fail(start, sformat("a fatbin entry claims to unpack to {} bytes, past the limit of {}",
                                header.unpacked_size, largest_image));
  image.packing = (header.flags & zstd) != 0 ? Image::Packing::zstd : Image::Packing::lz4;
  image.stored = image.stored.slice(0, header.packed_size, "a fatbin entry's packed code");
  image.size = header.unpacked_size;
  return image;
}

}  // namespace

Bytes Image::unpack() const {
  if (packing == Packing::none) return stored;
  std::string_view packed = stored.view();
  // A false size is refused before any memory is taken for it. LZ4 shrinks nothing more than 255 times.
  uint64_t stated = packing == Packing::zstd ? ZSTD_getFrameContentSize(packed.data(), packed.size()) : size;
  bool is_plausible = packing == Packing::zstd
                          ? (stated == size || stated == ZSTD_CONTENTSIZE_UNKNOWN) && size / 32768 <= packed.size()
                          : size / 256 <= packed.size() && packed.size() <= largest_image;
  std::string content(is_plausible ? size : 0, '\0');
  bool is_whole =
      is_plausible &&
      (packing == Packing::zstd ? ZSTD_decompress(content.data(), size, packed.data(), packed.size()) == size
                                : LZ4_decompress_safe(packed.data(), content.data(), static_cast<int>(packed.size()),
                                                      static_cast<int>(size)) == static_cast<int>(size));
  if (!is_whole) stored.fail(0, "a fatbin entry is corrupt: it does not unpack to its stated size");
  return {stored.place() + ", unpacked,", std::move(content)};
}

bool is_fatbin(std::string_view bytes) { return bytes.starts_with(signature.substr(0, 4)); }

uint64_t read_fatbin(const Bytes& bytes, uint64_t offset, std::vector<Image>& images) {
  Bytes header = bytes.slice(offset, header_bytes, "a fatbin header");
  if (!header.view().starts_with(signature)) header.fail(0, "expected a fatbin of version 1");
  Bytes entries = bytes.slice(offset + header_bytes, header.read<uint64_t>(8), "a fatbin");
  std::vector<Image> found;
  for (Cursor cursor(entries); !cursor.at_end();) found.push_back(read_entry(cursor, entries));
  std::set<int> cubins;
  for (const Image& image : found)
    if (image.kind == Image::Kind::cubin) cubins.insert(image.arch.number);
  auto ptx = std::make_shared<std::vector<Image>>();
  std::ranges::copy_if(found, std::back_inserter(*ptx),
                       [](const Image& image) { return image.kind == Image::Kind::ptx; });
  for (Image& image : found) {
    if (image.kind == Image::Kind::cubin && !ptx->empty()) image.ptx_beside = ptx;
    image.has_cubin_beside = cubins.contains(image.arch.number);
    images.push_back(std::move(image));
  }
  return header_bytes + entries.size();
}

void read_fatbins(const Bytes& bytes, std::vector<Image>& images) {
  // The linker pads between them.
  for (size_t offset = bytes.view().find_first_not_of('\0'); offset < bytes.size();
       offset = bytes.view().find_first_not_of('\0', offset))
    offset += read_fatbin(bytes, offset, images);
}

void search_for_fatbins(const Bytes& bytes, std::vector<Image>& images) {
  std::string_view all = bytes.view();
  for (size_t offset = 0; offset < all.size();) {
    const void* hit = ::memmem(all.substr(offset).data(), all.size() - offset, signature.data(), signature.size());
    if (!hit) return;
    offset = static_cast<size_t>(static_cast<const char*>(hit) - all.data());
    // Code that handles fatbins holds the signature too, but no entry after it.
    bool has_entry = bytes.holds(offset, header_bytes + sizeof(EntryHeader)) &&
                     bytes.read<uint16_t>(offset + header_bytes + 2) == 0x0101;
    offset += has_entry ? read_fatbin(bytes, offset, images) : signature.size();
  }
}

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
  constexpr uint64_t member_header_bytes = 60;
  Cursor cursor(archive);
  cursor.take(archive_signature.size(), "the signature");
  while (!cursor.at_end()) {
    Bytes header = cursor.take(member_header_bytes, "an archive member's header");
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
