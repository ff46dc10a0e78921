#pragma once

#include <cstdint>
#include <string>

namespace ptxlab {

// From PTXLAB_CACHE_LIMIT, in bytes.
uint64_t cache_limit();

// Call after adding this many bytes. Removes what was used longest ago until the folder is within the limit, but never
// a file that is not the cache's.
void keep_within_limit(const std::string& folder, uint64_t added_bytes);

}  // namespace ptxlab
