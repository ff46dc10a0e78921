#pragma once

#include <vector>

#include "base/bytes.hpp"
#include "code/binary/arch.hpp"

namespace ptxlab::binary {

// No entry may unpack to more. The largest in NVIDIA's own libraries is 134 MB.
constexpr uint64_t largest_image = uint64_t{1} << 30;

// One piece of device code, still as it is stored.
struct Image {
  enum class Kind { cubin, ptx, unreadable };  // the last is LTO IR, or a kind that we do not know
  enum class Packing { none, lz4, zstd };

  Kind kind = Kind::cubin;
  Arch arch;
  Bytes stored;
  Packing packing = Packing::none;
  uint64_t size = 0;
  bool has_cubin_beside = false;  // in its fatbin, for this architecture
  bool is_linker_input = false;   // kept in a file that may also hold its linked copy

  std::shared_ptr<const std::vector<Image>> ptx_beside;  // of a cubin: the PTX in its fatbin, if there is any

  Bytes unpack() const;
};

bool is_fatbin(std::string_view bytes);
// Reads the fatbin at this offset, and returns its length.
uint64_t read_fatbin(const Bytes& bytes, uint64_t offset, std::vector<Image>& images);
// Reads fatbins that lie back to back.
void read_fatbins(const Bytes& bytes, std::vector<Image>& images);
// Finds those that a program keeps among its other data.
void search_for_fatbins(const Bytes& bytes, std::vector<Image>& images);

// A cubin, a fatbin, an object file, a library, an executable or an archive.
bool is_container(std::string_view bytes);

// All the device code in it. Nothing is unpacked.
std::vector<Image> images_in(const Bytes& file);

}  // namespace ptxlab::binary
