#include "base/bytes.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/error.hpp"
#include "base/files.hpp"

namespace ptxlab {

struct Bytes::Storage {
  std::string name;
  std::string owned;
  std::shared_ptr<void> mapping;
  const char* start = nullptr;
};

Bytes::Bytes(std::string name, std::string content) {
  auto storage = std::make_shared<Storage>(Storage{std::move(name), std::move(content)});
  storage->start = storage->owned.data();
  data_ = storage->owned;
  storage_ = std::move(storage);
}

Bytes Bytes::map_file(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.get() < 0 || ::fstat(file.get(), &status) != 0) throw Error("{}: {}", path, last_system_error());
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return {path, read_all(file.get(), path, most_text_bytes)};
  auto size = static_cast<size_t>(status.st_size);
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) throw Error("{}: {}", path, last_system_error());
  Bytes bytes;
  bytes.data_ = {static_cast<const char*>(start), size};
  std::shared_ptr<void> mapping(start, [size](void* mapped) { ::munmap(mapped, size); });
  bytes.storage_ = std::make_shared<Storage>(Storage{path, {}, std::move(mapping), static_cast<const char*>(start)});
  return bytes;
}

std::string Bytes::place(uint64_t offset) const {
  if (!storage_) return "empty data";
  offset += static_cast<uint64_t>(data_.data() - storage_->start);
  return sformat("{} at offset {:#x}", storage_->name, offset);
}

Bytes Bytes::slice(uint64_t offset, uint64_t length, std::string_view what) const {
  require(offset, length, what);
  Bytes part = *this;
  part.data_ = data_.substr(offset, length);
  return part;
}

std::string_view Bytes::c_string(uint64_t offset) const {
  require(offset, 1, "a name");
  size_t end = data_.find('\0', offset);
  if (end == std::string_view::npos) fail(offset, "a name has no end");
  return data_.substr(offset, end - offset);
}

void Bytes::fail(uint64_t offset, std::string_view problem) const { throw Error("{}: {}", place(offset), problem); }

void Bytes::fail_short(uint64_t offset, uint64_t length, std::string_view what) const {
  fail(offset, sformat("truncated or corrupt: {} needs {} bytes, but {} are left", what, length,
                       offset < size() ? size() - offset : 0));
}

Bytes Cursor::take(uint64_t length, std::string_view what) {
  Bytes part = bytes_.slice(offset_, length, what);
  offset_ += length;
  return part;
}

std::string_view Cursor::c_string() {
  std::string_view text = bytes_.c_string(offset_);
  offset_ += text.size() + 1;
  return text;
}

uint64_t Cursor::leb128(bool is_signed) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    auto byte = read<uint8_t>();
    value |= static_cast<uint64_t>(byte & 0x7f) << shift;
    if ((byte & 0x80) != 0) continue;
    return is_signed && shift < 57 ? static_cast<uint64_t>(sign_extend(value, shift + 7)) : value;
  }
  bytes_.fail(offset_, "a number is too long");
}

std::string Digest::hex() const { return sformat("{:016x}{:016x}", high, low); }

Digest digest_of(std::string_view bytes) {
  XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

Hasher& Hasher::add(uint64_t number) {
  append_raw(fields_, number);
  return *this;
}

}  // namespace ptxlab
