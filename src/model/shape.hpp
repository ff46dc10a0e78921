#pragma once

#include <array>
#include <cstdint>

namespace ptxlab {

using Shape = std::array<int64_t, 3>;

inline int64_t volume(const Shape& shape) { return shape[0] * shape[1] * shape[2]; }

inline Shape divided(const Shape& whole, const Shape& part) {
  return {whole[0] / part[0], whole[1] / part[1], whole[2] / part[2]};
}

// Of the thread or block with this number.
inline Shape position_in(const Shape& shape, int64_t index) {
  return {index % shape[0], index / shape[0] % shape[1], index / (shape[0] * shape[1])};
}

}  // namespace ptxlab
