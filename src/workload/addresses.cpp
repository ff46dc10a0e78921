#include "workload/addresses.hpp"

#include "base/bytes.hpp"

namespace ptxlab {

std::vector<Pointer> find_pointers(std::string_view bytes, const Locate& locate, uint64_t first) {
  std::vector<Pointer> pointers;
  for (uint64_t at = round_up(first, sizeof(uint64_t)) - first; at + sizeof(uint64_t) <= bytes.size();
       at += sizeof(uint64_t)) {
    uint64_t value = 0;
    std::memcpy(&value, bytes.data() + at, sizeof value);
    if (auto target = value >> 32 == 0 ? std::nullopt : locate(value)) pointers.push_back({at, *target});
  }
  return pointers;
}

}  // namespace ptxlab
