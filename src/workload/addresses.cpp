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

std::optional<Address> AddressMap::locate(uint64_t value) const {
  auto within = [&](auto found) { return Address{found->second.first, static_cast<int64_t>(value - found->first)}; };
  auto after = buffers_.upper_bound(value);
  auto before = after == buffers_.begin() ? buffers_.end() : std::prev(after);
  if (before != buffers_.end() && value - before->first <= before->second.second) return within(before);
  for (auto found : {after, before})
    if (found != buffers_.end() && points_near(value, found->first, found->second.second)) return within(found);
  return std::nullopt;
}

std::vector<Pointer> AddressMap::pointers_in(std::string_view bytes) const {
  if (buffers_.empty()) return {};
  uint64_t lowest = buffers_.begin()->first;
  uint64_t span = buffers_.rbegin()->first + buffers_.rbegin()->second.second - lowest;
  return find_pointers(bytes,
                       [&](uint64_t value) { return points_near(value, lowest, span) ? locate(value) : std::nullopt; });
}

}  // namespace ptxlab
