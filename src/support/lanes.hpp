#pragma once

#include <bit>
#include <cstdint>

namespace ptxlab {

// The lanes in a mask, lowest first: `for (int lane : Members(mask))`.
class Members {
 public:
  explicit Members(uint32_t mask) : mask_(mask) {}

  Members begin() const { return *this; }
  static Members end() { return Members(0); }
  bool operator==(const Members&) const = default;
  int operator*() const { return std::countr_zero(mask_); }
  void operator++() { mask_ &= mask_ - 1; }

 private:
  uint32_t mask_;
};

constexpr bool has_lane(uint32_t lanes, uint64_t lane) { return (lanes >> lane & 1) != 0; }

}  // namespace ptxlab
