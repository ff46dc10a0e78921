#pragma once

#include "base/bytes.hpp"
#include "base/layout.hpp"

namespace ptxlab {

struct NpyArray {
  Scalar type = Scalar::u8;
  std::string content;  // little-endian, in C order
};

NpyArray read_npy(const Bytes& file);

// A file of these elements. NumPy has no bfloat16, so those are saved as their bits, and a mixed struct as its bytes.
std::string npy_of(const Layout& element, std::string_view content);

}  // namespace ptxlab
