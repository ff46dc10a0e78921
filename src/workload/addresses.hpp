// The pointers among a program's parameters and in its memory are found by their values alone, which needs no
// knowledge of any struct. So that no number passes for one, the stand-in runtime hands out addresses that data is
// most unlikely to hold.
#pragma once

#include <functional>
#include <map>

#include "model/workload.hpp"

namespace ptxlab {

// The byte of a buffer that a value is the address of, if any.
using Locate = std::function<std::optional<Address>(uint64_t)>;

// A pointer may lie this far outside its allocation, as `data - 1` does.
constexpr uint64_t pointer_slack = 4096;

inline bool points_near(uint64_t value, uint64_t start, uint64_t size) {
  return value - (start - pointer_slack) <= size + 2 * pointer_slack;
}

// The buffers of a workload, by the addresses that a program had them at. They may touch.
class AddressMap {
 public:
  void add(size_t buffer, uint64_t start, uint64_t size) { buffers_[start] = {buffer, size}; }
  std::optional<Address> locate(uint64_t value) const;
  std::vector<Pointer> pointers_in(std::string_view bytes) const;

 private:
  std::map<uint64_t, std::pair<size_t, uint64_t>> buffers_;
};

// `first` is the position of the first byte in whatever holds it.
std::vector<Pointer> find_pointers(std::string_view bytes, const Locate& locate, uint64_t first = 0);

}  // namespace ptxlab
