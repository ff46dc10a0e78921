#pragma once

#include "launch/plan.hpp"

namespace ptxlab::launch {

// The launch as the user typed it. Each of grid, block and shared is `VALUE`, or `KERNEL=VALUE` for some kernels only.
struct Options {
  std::vector<int64_t> sizes;
  Strings grid;
  Strings block;
  Strings shared;
  Strings arguments;  // NAME=VALUE or POSITION=VALUE
};

std::vector<int64_t> parse_sizes(const Strings& lists);
// "16,16" or "16x16".
Strings parse_shape(const std::string& text);

// Overrides what `text` states: a scalar's value, or `TYPE[COUNT]:FILL` with each part optional, or `@FILE.npy`.
void apply_argument(Argument& argument, const std::string& text);

}  // namespace ptxlab::launch
