// An output's error is taken relative to its exact value, or to the mean size of its buffer if that is more: a sum that
// happens to cancel is no reason to count its rounding a thousand times. The largest hundredth of each side's errors is
// left out, since near a threshold one rounding can send either side down another branch.
#include "analysis/floats/errors.hpp"

#include <cmath>
#include <numeric>

namespace ptxlab::floats {
namespace {

// Beyond this relative error the baseline has no answer to hold the candidate to.
constexpr long double failing_error = 0.25;

double root_mean_square(std::vector<double> errors) {
  auto kept = errors.begin() + std::ssize(errors) - std::ssize(errors) / 100;
  std::ranges::nth_element(errors, kept);
  return std::sqrt(std::inner_product(errors.begin(), kept, errors.begin(), 0.0) /
                   static_cast<double>(kept - errors.begin()));
}

std::optional<ErrorSummary> summarise(const std::vector<ErrorSample>& samples, bool counts_unknown) {
  Scalar type = samples[0].place.type;
  long double largest = decode(type, infinity(format_of(type)) - 1);
  long double smallest = decode(type, smallest_normal(format_of(type)));
  auto counts = [&](const ErrorSample& sample) { return std::fabs(sample.exact.high) < largest / 2; };
  long double mean = 0;
  for (int64_t count = 0; const ErrorSample& sample : samples)
    if (counts(sample)) mean += (std::fabs(sample.exact.high) - mean) / static_cast<long double>(++count);
  // To flush a subnormal float is to make one rounding at this size.
  mean = std::max(mean, type == Scalar::f16 ? smallest : std::ldexp(smallest, fraction_bits(type)));

  ErrorSummary summary;
  std::array<std::vector<double>, 2> all;
  std::map<size_t, std::array<std::vector<double>, 2>> by_run;
  long double worst_excess = -HUGE_VALL;
  size_t baseline_failures = 0;
  for (const ErrorSample& sample : samples) {
    if (!counts(sample)) continue;
    long double size = std::max(std::fabs(sample.exact.high), mean);
    std::array errors = {sample.error(0), sample.error(1)};
    if (errors[0] > failing_error * size) {
      ++baseline_failures;
      continue;
    }
    if (long double excess = (errors[1] - errors[0]) / size; excess > worst_excess) {
      worst_excess = excess;
      summary.worst = sample;
    }
    summary.has_failed |= std::isinf(errors[1]);
    long double step =
        std::ldexp(1.0L, std::ilogb(std::max(std::fabs(sample.exact.high), smallest)) - fraction_bits(type));
    for (size_t side : {0, 1}) {
      summary.worst_ulp.at(side) = std::max(summary.worst_ulp.at(side), static_cast<double>(errors.at(side) / step));
      auto relative =
          static_cast<double>(std::hypot(errors.at(side), counts_unknown ? sample.unknown.at(side) : 0) / size);
      all.at(side).push_back(std::min(relative, 1e100));
      by_run[sample.run].at(side).push_back(all.at(side).back());
    }
  }
  // Where it fails often, the outputs that it gets right are luck.
  if (all[0].empty() || 10 * baseline_failures > all[0].size()) return std::nullopt;
  summary.errors = {root_mean_square(all[0]), summary.has_failed ? HUGE_VAL : root_mean_square(all[1])};
  for (size_t side : {0, 1}) {
    summary.ratio.at(side) =
        summary.errors.at(side) / std::max(summary.errors.at(1 - side), std::ldexp(0.5, -fraction_bits(type)));
    auto losses = std::ranges::count_if(by_run, [&](const auto& run) {
      return root_mean_square(run.second.at(side)) > root_mean_square(run.second.at(1 - side));
    });
    summary.is_steady.at(side) = by_run.size() > 1 && 4 * losses >= 3 * std::ssize(by_run);
  }
  return summary;
}

}  // namespace

long double ErrorSample::error(size_t side) const {
  long double value = decode(place.type, bits.at(side));
  return std::isfinite(value) ? std::fabs(cpu::Exact{value} - exact) : HUGE_VALL;
}

std::vector<ErrorSummary> ErrorPool::summaries(bool counts_unknown) const {
  std::vector<ErrorSummary> all;
  for (const auto& [key, samples] : samples_)
    if (auto summary = summarise(samples, counts_unknown)) all.push_back(*summary);
  return all;
}

size_t ErrorPool::fewest_samples() const {
  size_t fewest = SIZE_MAX;
  for (const auto& [key, samples] : samples_) fewest = std::min(fewest, samples.size());
  return fewest;
}

}  // namespace ptxlab::floats
