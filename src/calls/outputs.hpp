// Holding two sides' arrays against each other, and against precise ones.
#pragma once

#include "analysis/floats/errors.hpp"
#include "calls/arrays.hpp"

namespace ptxlab::calls {

struct BitDifference {
  prove::Mismatches mismatches;
  int64_t worst = -1;                        // the element with the widest gap
  std::array<int64_t, 2> unwritten{-1, -1};  // an element that only this side left as it was poisoned
  bool needed_tolerance = false;
};

// Of arrays of one type and shape. NaNs count as one. `found` has the byte that free memory held for each side.
BitDifference compare_bits(const Values& baseline, const Values& candidate, const std::array<uint8_t, 2>& found,
                           const Tolerance& tolerance);

// The relative gap that no rounding of this array's type is likely to make, where the error of neither side is known.
double rounding_limit(const Values& values);

// Adds some thousand elements, from all over the array. Returns the baseline's usual worst relative error among them.
double sample_errors(const Values& baseline, const Values& candidate, const Values& precise, size_t output, size_t run,
                     floats::ErrorPool& pool);

// The mean relative error, with its sign; 0 if there are too few elements to tell.
double bias_of(const Values& values, const Values& precise);

// An element at which the candidate is far from the precise value, and the baseline is not.
struct Outlier {
  int64_t index = 0;
  double error = 0;
  double relative = 0;  // to the precise value, or to the array's mean size if that is more; 1 for an integer
};

struct Outliers {
  std::vector<Outlier> worst;       // first
  std::array<int64_t, 2> counts{};  // of each side
};

double mean_size(const Values& precise, Scalar as_type);
// Of a relative error past `limit`. `least_size` stands for the mean size if that is less.
Outliers find_outliers(const Values& baseline, const Values& candidate, const Values& precise, double limit,
                       double least_size);

}  // namespace ptxlab::calls
