#include "base/statistics.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>

namespace ptxlab::stats {

Ratio estimate_ratio(const std::vector<double>& baseline, const std::vector<double>& candidate, double alpha) {
  std::vector<double> logs(baseline.size());
  std::ranges::transform(baseline, candidate, logs.begin(), [](double a, double b) { return std::log(b / a); });
  std::ranges::sort(logs);
  size_t cut = logs.size() / 5;
  auto count = static_cast<double>(logs.size());
  auto kept = static_cast<double>(logs.size() - 2 * cut);

  double trimmed_mean = 0;
  for (size_t i = cut; i + cut < logs.size(); ++i) trimmed_mean += logs[i] / kept;
  double lowest = logs[cut];
  double highest = logs[logs.size() - 1 - cut];
  double winsorised_mean = 0;
  for (double value : logs) winsorised_mean += std::clamp(value, lowest, highest) / count;
  double squares = 0;
  for (double value : logs) squares += std::pow(std::clamp(value, lowest, highest) - winsorised_mean, 2);

  double t = quantile(complement(boost::math::students_t(kept - 1), alpha / 2));
  double half_width = t * std::sqrt(squares / (kept * (kept - 1)));
  return {std::exp(trimmed_mean), std::exp(trimmed_mean - half_width), std::exp(trimmed_mean + half_width)};
}

SpeedVerdict verdict_of(const Ratio& ratio, double threshold) {
  if (ratio.high < 1 && ratio.estimate < 1 - threshold) return SpeedVerdict::faster;
  if (ratio.low > 1 && ratio.estimate > 1 + threshold) return SpeedVerdict::slower;
  if (ratio.low >= 1 - threshold && ratio.high <= 1 + threshold) return SpeedVerdict::no_difference;
  return SpeedVerdict::inconclusive;
}

double median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

size_t StoppingRule::next_look(size_t rounds) {
  size_t look = first_look;
  while (look <= rounds) look *= 2;
  return look;
}

Ratio StoppingRule::interval(const std::vector<double>& baseline, const std::vector<double>& candidate) const {
  double share = static_cast<double>(first_look) / static_cast<double>(2 * next_look(baseline.size() - 1) * sizes_);
  return estimate_ratio(baseline, candidate, alpha * share);
}

bool StoppingRule::is_settled(const Ratio& ratio) const {
  bool beyond = ratio.low > 1 + threshold_ || ratio.high < 1 - threshold_;
  // A ratio that sits on the threshold never clears it; it is settled once it is known to a tenth of the threshold.
  bool precise = (ratio.high - ratio.low) / 2 < threshold_ / 10;
  return beyond || precise || verdict_of(ratio, threshold_) == SpeedVerdict::no_difference;
}

}  // namespace ptxlab::stats
