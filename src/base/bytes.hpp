#pragma once

#include <compare>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

namespace ptxlab {

// A view of untrusted bytes that keeps them alive and knows where they came from. Every read is checked, and a
// failed one names the file and the offset in it.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::string name, std::string content);
  static Bytes map_file(const std::string& path);

  std::string_view view() const { return data_; }
  uint64_t size() const { return data_.size(); }
  bool empty() const { return data_.empty(); }
  // "libfoo.so at offset 0x40"
  std::string place(uint64_t offset = 0) const;

  bool holds(uint64_t offset, uint64_t length) const { return offset <= size() && length <= size() - offset; }
  Bytes slice(uint64_t offset, uint64_t length, std::string_view what) const;
  std::string_view c_string(uint64_t offset) const;

  template <class T>
  T read(uint64_t offset) const {
    require(offset, sizeof(T), "a field");
    T value;
    std::memcpy(&value, data_.data() + offset, sizeof(T));
    return value;
  }

  [[noreturn]] void fail(uint64_t offset, std::string_view problem) const;

 private:
  struct Storage;
  void require(uint64_t offset, uint64_t length, std::string_view what) const {
    if (!holds(offset, length)) fail_short(offset, length, what);
  }
  [[noreturn]] void fail_short(uint64_t offset, uint64_t length, std::string_view what) const;

  std::shared_ptr<const Storage> storage_;
  std::string_view data_;
};

// Reads fields one after another.
class Cursor {
 public:
  explicit Cursor(Bytes bytes) : bytes_(std::move(bytes)) {}

  bool at_end() const { return offset_ >= bytes_.size(); }
  uint64_t offset() const { return offset_; }
  template <class T>
  T read() {
    offset_ += sizeof(T);
    return bytes_.read<T>(offset_ - sizeof(T));
  }
  Bytes take(uint64_t length, std::string_view what);
  std::string_view c_string();
  uint64_t unsigned_leb128() { return leb128(false); }
  int64_t signed_leb128() { return static_cast<int64_t>(leb128(true)); }

 private:
  uint64_t leb128(bool is_signed);

  Bytes bytes_;
  uint64_t offset_ = 0;
};

template <class T>
void append_raw(std::string& out, const T& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

constexpr uint64_t round_up(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }
constexpr uint64_t low_bits(int count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }
constexpr int64_t sign_extend(uint64_t value, int bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

// 128 bits of XXH3: chance collisions are out of reach, deliberate ones are not.
struct Digest {
  uint64_t high = 0;
  uint64_t low = 0;

  auto operator<=>(const Digest&) const = default;
  std::string hex() const;
};

Digest digest_of(std::string_view bytes);

// Digests a sequence of fields, so that ("ab", "c") and ("a", "bc") differ.
class Hasher {
 public:
  Hasher& add(std::string_view bytes) { return add(digest_of(bytes)); }
  Hasher& add(const Digest& digest) { return add(digest.high).add(digest.low); }
  Hasher& add(uint64_t number);
  Digest digest() const { return digest_of(fields_); }

 private:
  std::string fields_;
};

}  // namespace ptxlab
