#pragma once

#include "launch/scalar.hpp"
#include "support/bytes.hpp"

namespace ptxlab::launch {

struct NpyArray {
  Scalar type = Scalar::u8;
  std::string content;  // little-endian, in C order
};

NpyArray read_npy(const Bytes& file);

}  // namespace ptxlab::launch
