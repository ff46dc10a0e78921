#include "support/hash.hpp"

#include <xxhash.h>

#include "support/bytes.hpp"
#include "support/format.hpp"

namespace ptxlab {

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
