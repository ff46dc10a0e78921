// How the fastest of many is found.
//
// Every entrant is timed against the baseline, in the interleaved rounds of any comparison, so that the card's drift
// cancels and all ratios are of one scale. Three rounds drop the clear losers, and nine more the close ones. Those left
// are vetted, and if one is out, those that it had beaten come back.
//
// The best of many noisy figures is too good. So the finalists start again with no samples, and the one that wins is
// measured a third time for the figure that is reported.
#include "analysis/tune/race.hpp"

#include <cmath>
#include <numeric>
#include <set>

namespace ptxlab::tune {
namespace {

constexpr std::array<size_t, 2> looks = {3, 12};
constexpr size_t final_rounds = 24;
// An entrant is dropped when its interval lies this far above the leader's. Heats may differ in their batch, which
// moves the time of a short kernel by up to about half of that.
constexpr double clear_margin = 0.02;
constexpr double alpha_of_a_look = 0.01;

Timing timing_of(int64_t n, const TimingResult& samples, double alpha) {
  return {n, stats::estimate_ratio(samples.baseline, samples.candidate, alpha), stats::median(samples.candidate),
          stats::median(samples.baseline)};
}

class Race {
 public:
  explicit Race(const RaceRules& rules) : rules_(rules) {}

  std::vector<Standings> run() {
    while (out_.size() < rules_.entrants) {
      size_t were_out = out_.size();
      for (size_t rounds : looks)
        while (top_up(rounds)) continue;
      vet_finalists();
      std::vector<Standings> all;
      for (int64_t n : rules_.sizes)
        if (out_.size() == were_out) all.push_back(final_at(n));
      if (out_.size() == were_out) return all;
    }
    return {};
  }

 private:
  using Samples = std::map<size_t, TimingResult>;  // by entrant

  std::vector<size_t> contenders(int64_t n) {
    std::vector<size_t> left(rules_.entrants);
    std::iota(left.begin(), left.end(), 0);
    std::erase_if(left, [&](size_t entrant) { return out_.contains(entrant); });
    std::map<size_t, stats::Ratio> ratios;
    double best = HUGE_VAL;
    for (const auto& [entrant, samples] : heats_[n])
      if (!out_.contains(entrant))
        best = std::min(best, (ratios[entrant] = timing_of(n, samples, alpha_of_a_look).ratio).high);
    double limit = best * (1 + std::max(clear_margin, rules_.threshold));
    std::erase_if(left, [&](size_t entrant) { return ratios.contains(entrant) && ratios[entrant].low > limit; });
    return left;
  }

  // Drops the heats that failed.
  void run_heats(std::vector<Heat>& heats) {
    rules_.time(heats);
    for (const Heat& heat : heats)
      if (heat.has_failed) out_.insert(heat.entrant);
    std::erase_if(heats, std::mem_fn(&Heat::has_failed));
  }

  // Returns whether any contender had fewer rounds.
  bool top_up(size_t rounds) {
    std::vector<Heat> heats;
    for (int64_t n : rules_.sizes) {
      for (size_t entrant : contenders(n)) {
        size_t done = std::exchange(rounds_asked_[{n, entrant}], std::max(rounds, rounds_asked_[{n, entrant}]));
        if (done < rounds) heats.push_back({entrant, n, rounds - done, done == 0 ? 0 : heats_[n].at(entrant).batch});
      }
    }
    if (heats.empty()) return false;
    run_heats(heats);
    for (const Heat& heat : heats) {
      TimingResult& samples = heats_[heat.n][heat.entrant];
      samples.batch = heat.result.batch;
      std::ranges::copy(heat.result.baseline, std::back_inserter(samples.baseline));
      std::ranges::copy(heat.result.candidate, std::back_inserter(samples.candidate));
    }
    return true;
  }

  void vet_finalists() {
    std::vector<size_t> fresh;
    for (int64_t n : rules_.sizes)
      for (size_t entrant : contenders(n))
        if (vetted_.insert(entrant).second) fresh.push_back(entrant);
    std::ranges::copy(rules_.vet(fresh), std::inserter(out_, out_.end()));
  }

  // Its intervals hold together, for all finalists and sizes.
  std::map<size_t, Timing> time_afresh(const std::vector<size_t>& entrants, int64_t n, size_t batch) {
    std::vector<Heat> heats;
    heats.reserve(entrants.size());
    for (size_t entrant : entrants) heats.push_back({entrant, n, final_rounds, batch});
    run_heats(heats);
    double alpha = stats::StoppingRule::alpha / static_cast<double>(entrants.size() * rules_.sizes.size());
    std::map<size_t, Timing> timings;
    for (const Heat& heat : heats) (timings[heat.entrant] = timing_of(n, heat.result, alpha)).is_finalist = true;
    return timings;
  }

  // It means nothing if an entrant fails meanwhile.
  Standings final_at(int64_t n) {
    std::vector<size_t> finalists = contenders(n);
    size_t batch = SIZE_MAX;
    for (size_t entrant : finalists) batch = std::min(batch, heats_[n].at(entrant).batch);
    Standings standings{time_afresh(finalists, n, batch)};
    if (standings.timings.empty()) return {};
    auto [winner, best] =
        *std::ranges::min_element(standings.timings, {}, [](const auto& each) { return each.second.ratio.estimate; });
    for (const auto& [entrant, own] : standings.timings) {
      bool is_slower =
          own.ratio.low > best.ratio.high && own.ratio.estimate > best.ratio.estimate * (1 + rules_.threshold);
      if (entrant != winner && !is_slower) standings.ties.push_back(entrant);
    }
    standings.winner = winner;
    standings.winners_timing = time_afresh({winner}, n, batch)[winner];
    for (const auto& [entrant, samples] : heats_[n])
      if (!out_.contains(entrant)) standings.timings.try_emplace(entrant, timing_of(n, samples, alpha_of_a_look));
    return standings;
  }

  const RaceRules& rules_;
  std::map<int64_t, Samples> heats_;  // by size
  std::map<std::pair<int64_t, size_t>, size_t> rounds_asked_;
  std::set<size_t> vetted_;
  std::set<size_t> out_;
};

}  // namespace

std::vector<Standings> race(const RaceRules& rules) { return Race(rules).run(); }

}  // namespace ptxlab::tune
