#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ptxlab::infer {

struct Formula {
  std::string text;  // in terms of n
  int degree = 0;
  bool is_exact = true;
};

constexpr int64_t formula_samples = 5;

// From the values at n = step, 2 * step, ... 5 * step: the polynomial of degree 3 or less through them, rounded up; or,
// if there is none, a round multiple of a power of n that is at least as large.
Formula fit_formula(int64_t step, const std::vector<int64_t>& values);

}  // namespace ptxlab::infer
