#include "analysis/tune/race.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "check.hpp"

namespace ptxlab::tune {
namespace {

// A card whose speed drifts from heat to heat by far more than the entrants differ.
class Track {
 public:
  Track(std::vector<double> seconds, uint64_t seed) : seconds_(std::move(seconds)), random_(seed) {}

  bool may_pace = true;
  bool is_shared = false;  // so that single runs may take three times as long
  std::set<size_t> wrong;
  std::set<size_t> faulty;
  std::vector<size_t> vetted;
  std::map<size_t, size_t> rounds;

  std::vector<Standings> run(const std::vector<int64_t>& sizes = {1}) {
    return race({seconds_.size(), sizes, 0.005, may_pace, [&](std::vector<Glance>& glances) { glance(glances); },
                 [&](std::vector<Heat>& heats) { time(heats); },
                 [&](std::vector<size_t> finalists) {
                   std::ranges::copy(finalists, std::back_inserter(vetted));
                   std::erase_if(finalists, [&](size_t entrant) { return !wrong.contains(entrant); });
                   return finalists;
                 }});
  }

 private:
  // At a negative size the order is the other way round.
  double seconds_of(size_t entrant, int64_t n) const { return std::pow(seconds_[entrant], n); }

  // One run in ten waits for the host.
  void glance(std::vector<Glance>& glances) {
    for (Glance& glance : glances) {
      glance.queueing_seconds = random_() % 10 == 0 ? 5 : 0;
      glance.seconds =
          glance.queueing_seconds +
          seconds_of(glance.entrant, glance.n) * std::uniform_real_distribution(0.95, is_shared ? 3 : 1.05)(random_);
    }
  }

  void time(std::vector<Heat>& heats) {
    std::lognormal_distribution noise(0.0, 0.003);
    for (Heat& heat : heats) {
      double drift = std::uniform_real_distribution(0.7, 1.3)(random_);
      heat.has_failed = faulty.contains(heat.entrant) && rounds[heat.entrant] >= 12;
      heat.result.batch = 1;
      heat.result.is_card_shared = is_shared;
      rounds[heat.entrant] += heat.rounds;
      for (size_t round = 0; round < heat.rounds; ++round) {
        heat.result.baseline.push_back(drift * noise(random_) * (heat.pacer ? seconds_of(*heat.pacer, heat.n) : 1));
        heat.result.candidate.push_back(drift * noise(random_) * seconds_of(heat.entrant, heat.n));
      }
    }
  }

  std::vector<double> seconds_;
  std::mt19937_64 random_;
};

TEST(Race, FindsTheBestOfManyAndSpendsLittleOnTheRest) {
  for_seeds(30, [](Random& random) {
    std::vector<double> seconds(200);
    for (double& each : seconds) each = 0.5 + static_cast<double>(random.below(3000)) / 1000;
    double best = std::ranges::min(seconds);
    Track track(seconds, random.next());
    track.may_pace = random.below(2) == 0;
    track.is_shared = random.below(4) == 0;
    Standings standings = track.run().at(0);
    EXPECT_LT(seconds[standings.winner], 1.01 * best);
    EXPECT_LT(track.vetted.size(), 15U);
    EXPECT_LT(std::ranges::count_if(track.rounds, [](const auto& each) { return each.second > 3; }), 30);
    EXPECT_EQ(track.rounds.size() < 40, !track.is_shared);
    ASSERT_EQ(standings.timings.size(), seconds.size());
    for (const auto& [entrant, timing] : standings.timings)
      if (!timing.is_rough) {
        EXPECT_NEAR(timing.ratio.estimate / seconds[entrant], 1, 0.015);
      }
    for (size_t tie : standings.ties) EXPECT_LT(seconds[tie], 1.02 * best);
  });
}

TEST(Race, EqualsTieAndTheWinnersFigureHasNoBias) {
  double total = 0;
  int misses = 0;
  constexpr int races = 200;
  for (int seed = 0; seed < races; ++seed) {
    Standings standings = Track(std::vector(20, 1.0), seed).run().at(0);
    EXPECT_EQ(standings.ties.size(), 19U);
    const stats::Ratio& ratio = standings.winners_timing.ratio;
    total += ratio.estimate;
    misses += ratio.low > 1 || ratio.high < 1 ? 1 : 0;
  }
  // The best of 20 would read 0.17% low.
  EXPECT_NEAR(total / races, 1, 0.0003);
  EXPECT_LT(misses, races / 10);
}

TEST(Race, ThoseThatAWrongOrFaultyEntrantBeatComeBack) {
  Track track({1, 0.1, 0.5, 0.2, 0.7}, 1);
  track.wrong = {1};
  track.faulty = {3};
  Standings standings = track.run().at(0);
  EXPECT_EQ(standings.winner, 2U);
  EXPECT_EQ(track.vetted, (std::vector<size_t>{1, 2}));
  EXPECT_FALSE(standings.timings.contains(1) || standings.timings.contains(3));
  track.wrong = {0, 1, 2, 3, 4};
  EXPECT_TRUE(track.run().empty());
}

TEST(Race, EachSizeHasItsOwnWinner) {
  auto all = Track({1, 0.5, 2}, 1).run({1, -1});
  EXPECT_EQ(all.at(0).winner, 1U);
  EXPECT_EQ(all.at(1).winner, 2U);
}

}  // namespace
}  // namespace ptxlab::tune
