#pragma once

#include "analysis/floats/exact_pair.hpp"

namespace ptxlab::floats {

// One float output of one run.
struct ErrorSample {
  size_t run = 0;
  Place place;
  cpu::Exact exact;
  std::array<uint64_t, 2> bits{};        // of each side
  std::array<long double, 2> unknown{};  // the likely error of approximate instructions, where no GPU ran them

  long double error(size_t side) const;
};

// How the two sides' errors compare on one buffer.
struct ErrorSummary {
  std::array<double, 2> errors{};  // the root mean square, relative to the size of the outputs
  std::array<double, 2> worst_ulp{};
  std::array<double, 2> ratio{};    // of each side's error to the other's, or to one rounding if that is more
  std::array<bool, 2> is_steady{};  // whether this side had the larger error in most runs
  ErrorSample worst;                // for the candidate
  bool has_failed = false;          // there it gave a NaN or an infinity
};

// The errors of both sides over several runs on one family of inputs.
class ErrorPool {
 public:
  void add(const ErrorSample& sample) { samples_[{sample.place.buffer, sample.place.type}].push_back(sample); }
  // One for each buffer and type on which the baseline does not fail.
  std::vector<ErrorSummary> summaries(bool counts_unknown) const;
  // Of the buffer that has fewest.
  size_t fewest_samples() const;

 private:
  std::map<std::pair<size_t, Scalar>, std::vector<ErrorSample>> samples_;
};

}  // namespace ptxlab::floats
