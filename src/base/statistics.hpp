#pragma once

#include <optional>
#include <vector>

#include "ptxlab/result.hpp"

namespace ptxlab::stats {

// The candidate's time over the baseline's.
struct Ratio {
  double estimate = 1;
  double low = 1;
  double high = 1;
};

// From paired rounds: the 20% trimmed mean of the log ratios with its Tukey-McLaughlin interval, which misses with
// chance `alpha`. Trimming keeps a round that was interrupted from moving the answer. Needs three rounds.
Ratio estimate_ratio(const std::vector<double>& baseline, const std::vector<double>& candidate, double alpha);

SpeedVerdict verdict_of(const Ratio& ratio, double threshold);
double median(std::vector<double> values);

// When to look at the samples, and when to stop. Looks come at 12, 24, 48, ... rounds. Look k may err with chance
// alpha / 2^k, and alpha is shared equally among the sizes of a sweep, so all the intervals of a sweep hold together
// with chance 1 - alpha, wherever the sampling stopped.
class StoppingRule {
 public:
  static constexpr double alpha = 0.05;
  static constexpr size_t first_look = 12;
  static constexpr size_t fewest_rounds = 3;

  StoppingRule(double threshold, size_t sizes) : threshold_(threshold), sizes_(sizes) {}

  static size_t next_look(size_t rounds);
  // Sampling that a time limit ends between two looks is charged as the later one.
  Ratio interval(const std::vector<double>& baseline, const std::vector<double>& candidate) const;
  bool is_settled(const Ratio& ratio) const;

 private:
  double threshold_;
  size_t sizes_;
};

}  // namespace ptxlab::stats
