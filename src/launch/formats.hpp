#pragma once

#include "launch/scalar.hpp"
#include "term/primitive.hpp"

namespace ptxlab::launch {

inline term::Format format_of(Scalar type) {
  return is_float(type) ? static_cast<term::Format>(static_cast<int>(type) - static_cast<int>(Scalar::f16) + 1)
                        : term::Format::none;
}

}  // namespace ptxlab::launch
