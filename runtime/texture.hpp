// What a texture or surface object points to in the stand-in runtime, and the interpreter reads.
#pragma once

#include <array>
#include <cstdint>

namespace ptxlab::runtime {

struct Texture {
  enum class Number : uint8_t { signed_integer, unsigned_integer, real };
  // What a coordinate outside it gives.
  enum class Edge : uint8_t { wrap, clamp, mirror, zero };
  static constexpr uint64_t own_mark = 0x7465'7874'7572'6521;

  uint64_t mark = own_mark;
  uint64_t data = 0;
  uint64_t row_bytes = 0;
  std::array<uint32_t, 3> lengths{};  // the last counts slices or layers
  std::array<Edge, 3> edges{};
  Number number = Number::real;
  uint8_t channels = 0;
  uint8_t channel_bytes = 0;
  uint8_t is_filtered = 0;
  uint8_t has_normalised_coordinates = 0;
  uint32_t has_normalised_values = 0;
};

}  // namespace ptxlab::runtime
