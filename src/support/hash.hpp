#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace ptxlab {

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
