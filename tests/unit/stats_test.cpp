#include <cmath>
#include <numbers>

#include "analysis/bench/speed.hpp"
#include "base/json.hpp"
#include "check.hpp"

namespace ptxlab::stats {
namespace {

constexpr double threshold = 0.005;

// Rounds recorded on a real GPU.
struct Recording {
  std::vector<double> baseline;
  std::vector<double> candidate;

  explicit Recording(const std::string& name) {
    auto pair = json::parse(test_data("timing_samples.json"), "samples")["pairs"][name];
    json::read(pair["baseline"], baseline, name);
    json::read(pair["candidate"], candidate, name);
  }

  // Draws rounds until the rule stops, as a sweep does.
  Ratio sample(Random& random, const StoppingRule& rule) const {
    std::vector<double> first;
    std::vector<double> second;
    for (;;) {
      for (size_t look = StoppingRule::next_look(first.size()); first.size() < look;) {
        size_t round = random.below(baseline.size());
        first.push_back(baseline[round]);
        second.push_back(candidate[round]);
      }
      if (Ratio ratio = rule.interval(first, second); rule.is_settled(ratio) || first.size() > 300) return ratio;
    }
  }
};

TEST(Ratio, MatchesAWorkedInterval) {
  // Logs 0 to 4: the trimmed mean is 2, the winsorised squares sum to 4, and t(2 degrees of freedom) is 4.3027.
  Ratio ratio = estimate_ratio({1, 1, 1, 1, 1}, {1, std::numbers::e, std::exp(2), std::exp(3), std::exp(4)}, 0.05);
  EXPECT_NEAR(std::log(ratio.estimate), 2, 1e-9);
  EXPECT_NEAR(std::log(ratio.high), 2 + 4.3027 * std::sqrt(4.0 / 6), 1e-3);
}

TEST(Ratio, Verdicts) {
  EXPECT_EQ(verdict_of({0.99, 0.98, 0.999}, threshold), SpeedVerdict::faster);
  EXPECT_EQ(verdict_of({1.01, 0.999, 1.02}, threshold), SpeedVerdict::inconclusive);
  EXPECT_EQ(verdict_of({1.004, 1.002, 1.006}, threshold), SpeedVerdict::inconclusive);
  EXPECT_EQ(verdict_of({1.002, 1.001, 1.003}, threshold), SpeedVerdict::no_difference);
}

TEST(RecordedSamples, IdenticalCodeIsNeverFasterOrSlower) {
  Recording same("same_chain");
  for_seeds(300, [&](Random& random) {
    EXPECT_EQ(verdict_of(same.sample(random, {threshold, 7}), threshold), SpeedVerdict::no_difference);
  });
}

TEST(RecordedSamples, OnePercentIsAlwaysFound) {
  Recording longer("one_percent_longer");
  for_seeds(300, [&](Random& random) {
    EXPECT_EQ(verdict_of(longer.sample(random, {threshold, 7}), threshold), SpeedVerdict::slower);
  });
}

TEST(RecordedSamples, IntervalsHoldWhereverSamplingStops) {
  Recording longer("same_chain");
  for (double& seconds : longer.candidate) seconds *= 1.005;
  double truth = estimate_ratio(longer.baseline, longer.candidate, 0.05).estimate;
  int misses = 0;
  // With the threshold on the truth, the rule looks as often as it ever does.
  for_seeds(600, [&](Random& random) {
    Ratio ratio = longer.sample(random, {truth - 1, 1});
    misses += truth < ratio.low || truth > ratio.high ? 1 : 0;
  });
  EXPECT_LE(misses, 30);
}

TEST(Sweep, OppositeVerdictsAreInconclusive) {
  bench::Speed speed{.points = {{256, SpeedVerdict::slower}, {1024, SpeedVerdict::faster}}};
  conclude(speed);
  EXPECT_EQ(speed.verdict, SpeedVerdict::inconclusive);
  EXPECT_TRUE(contains(speed.reason, "faster at n = 1K, slower at n = 256"));
}

}  // namespace
}  // namespace ptxlab::stats
