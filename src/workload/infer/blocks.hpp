#pragma once

#include "workload/infer/inference.hpp"

namespace ptxlab::infer {

// Of a block or a grid.
struct Guess {
  Strings value;
  std::string reason;
  bool fits_poorly = false;
  bool checks_some_index = false;
  bool fits_any_size = true;
  bool is_capped = false;
};

Guess guess_block(const Inference& inference, size_t kernel);

}  // namespace ptxlab::infer
