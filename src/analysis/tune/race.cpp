// How the fastest of many is found.
//
// One run of each drops those that are far behind, and a second run those that are well behind. The quickest then sets
// the pace: the rest are timed against it, in the interleaved rounds of any comparison, so that the card's drift
// cancels and all ratios are of one scale. Three rounds drop the clear losers, and nine more the close ones.
//
// The best of many noisy figures is too good. So the finalists start again with no samples, and the one that wins is
// measured a third time, against the baseline, for the figure that is reported. It and those that tie are then vetted.
// If one is out, those that it had beaten come back.
#include "analysis/tune/race.hpp"

#include <cmath>
#include <numeric>
#include <set>

namespace ptxlab::tune {
namespace {

// How many times as long as the quickest an entrant may take, after one run and after two.
constexpr std::array glance_margins = {2.0, 1.15};
// One run finds cold caches, and pays for its own launch.
constexpr double glance_slack_seconds = 100e-6;
constexpr std::array<size_t, 2> looks = {3, 12};
constexpr size_t final_rounds = 24;
constexpr size_t fewest_final_rounds = 6;
// An entrant is dropped when its interval lies this far above the leader's. Heats may differ in their batch, which
// moves the time of a short kernel by up to about half of that.
constexpr double clear_margin = 0.02;
constexpr double alpha_of_a_look = 0.01;

Timing timing_of(int64_t n, const TimingResult& samples, double alpha) {
  return {n, stats::estimate_ratio(samples.baseline, samples.candidate, alpha), stats::median(samples.candidate),
          stats::median(samples.baseline)};
}

void set_against_baseline(Timing& against_pacer, const Timing& pace) {
  stats::Ratio& ratio = against_pacer.ratio;
  ratio = {ratio.estimate * pace.ratio.estimate, ratio.low * pace.ratio.low, ratio.high * pace.ratio.high};
  against_pacer.baseline_seconds /= pace.ratio.estimate;
}

class Race {
 public:
  explicit Race(const RaceRules& rules) : rules_(rules) {}

  std::vector<Standings> run() {
    while (out_.size() < rules_.entrants) {
      size_t were_out = out_.size();
      bool was_shared = is_card_shared_;
      while (take_glances() || choose_pacers() || std::ranges::any_of(looks, std::bind_front(&Race::top_up, this)))
        continue;
      std::vector<Standings> all;
      auto stands = [&] { return out_.size() == were_out && is_card_shared_ == was_shared; };
      for (int64_t n : rules_.sizes)
        if (stands()) all.push_back(final_at(n));
      if (stands()) vet_winners(all);
      if (stands()) return all;
    }
    return {};
  }

 private:
  // The least of an entrant's single runs.
  struct RoughTime {
    size_t runs = 0;
    double seconds = HUGE_VAL;
    double least_seconds = HUGE_VAL;
  };
  // At one size.
  struct Course {
    std::map<size_t, RoughTime> rough;  // by entrant, as the next two are
    std::map<size_t, TimingResult> samples;
    std::map<size_t, size_t> rounds_asked;
    std::optional<size_t> pacer;
    std::optional<Timing> pace;  // the pacer's, against the baseline
  };

  // Those that single runs leave in the race, the quickest first.
  std::vector<size_t> hopefuls(int64_t n) {
    auto& rough = courses_[n].rough;
    std::vector<size_t> left(rules_.entrants);
    std::iota(left.begin(), left.end(), 0);
    std::erase_if(left, [&](size_t entrant) { return out_.contains(entrant); });
    std::ranges::stable_sort(left, {}, [&](size_t entrant) { return rough[entrant].seconds; });
    // Another process may have taken the card in the middle of a run.
    if (left.empty() || is_card_shared_) return left;
    double best = rough[left[0]].seconds;
    std::erase_if(left, [&](size_t entrant) {
      const RoughTime& own = rough[entrant];
      return own.runs > 0 && own.least_seconds > best * (glance_margins.at(own.runs - 1) + rules_.threshold);
    });
    return left;
  }

  std::vector<size_t> contenders(int64_t n) {
    std::vector<size_t> left = hopefuls(n);
    std::map<size_t, stats::Ratio> ratios;
    double best = HUGE_VAL;
    for (const auto& [entrant, samples] : courses_[n].samples)
      if (std::ranges::count(left, entrant) > 0)
        best = std::min(best, (ratios[entrant] = timing_of(n, samples, alpha_of_a_look).ratio).high);
    double limit = best * (1 + std::max(clear_margin, rules_.threshold));
    std::erase_if(left, [&](size_t entrant) { return ratios.contains(entrant) && ratios[entrant].low > limit; });
    std::ranges::sort(left);
    return left;
  }

  // This and the next two return whether there was anything to do.
  bool take_glances() {
    std::vector<Glance> glances;
    for (int64_t n : rules_.sizes)
      for (size_t entrant : hopefuls(n))
        if (courses_[n].rough[entrant].runs < glance_margins.size()) glances.push_back({entrant, n});
    if (glances.empty()) return false;
    rules_.glance(glances);
    for (const Glance& glance : glances) {
      if (glance.has_failed) out_.insert(glance.entrant);
      RoughTime& own = courses_[glance.n].rough[glance.entrant];
      own = {own.runs + 1, std::min(own.seconds, glance.seconds),
             std::min(own.least_seconds, glance.seconds - glance.queueing_seconds - glance_slack_seconds)};
    }
    return true;
  }

  // A pacer stays one if it is out later, since it serves only as a clock.
  bool choose_pacers() {
    std::vector<Heat> heats;
    for (int64_t n : rules_.sizes)
      if (auto left = hopefuls(n); rules_.may_pace && !courses_[n].pacer && !left.empty())
        heats.push_back({left[0], std::nullopt, n, looks.back(), looks.front()});
    if (heats.empty()) return false;
    run_heats(heats);
    for (const Heat& heat : heats) {
      courses_[heat.n].pacer = heat.entrant;
      courses_[heat.n].pace = timing_of(heat.n, heat.result, alpha_of_a_look);
    }
    return true;
  }

  bool top_up(size_t rounds) {
    std::vector<Heat> heats;
    for (int64_t n : rules_.sizes) {
      Course& course = courses_[n];
      for (size_t entrant : contenders(n)) {
        size_t done = std::exchange(course.rounds_asked[entrant], std::max(rounds, course.rounds_asked[entrant]));
        if (done < rounds)
          heats.push_back({entrant, course.pacer, n, rounds - done, looks.front(),
                           done == 0 ? 0 : course.samples.at(entrant).batch});
      }
    }
    if (heats.empty()) return false;
    run_heats(heats);
    for (const Heat& heat : heats) {
      TimingResult& samples = courses_[heat.n].samples[heat.entrant];
      samples.batch = heat.result.batch;
      std::ranges::copy(heat.result.baseline, std::back_inserter(samples.baseline));
      std::ranges::copy(heat.result.candidate, std::back_inserter(samples.candidate));
    }
    return true;
  }

  // Drops the heats that failed.
  void run_heats(std::vector<Heat>& heats) {
    rules_.time(heats);
    for (const Heat& heat : heats) {
      if (heat.has_failed) out_.insert(heat.entrant);
      is_card_shared_ |= heat.result.is_card_shared;
      // A single run that flattered it must not keep others out.
      double& rough = courses_[heat.n].rough[heat.entrant].seconds;
      if (!heat.has_failed) rough = std::max(rough, stats::median(heat.result.candidate));
    }
    std::erase_if(heats, std::mem_fn(&Heat::has_failed));
  }

  void vet_winners(const std::vector<Standings>& all) {
    std::vector<size_t> fresh;
    for (const Standings& standings : all) {
      if (vetted_.insert(standings.winner).second) fresh.push_back(standings.winner);
      for (size_t tie : standings.ties)
        if (vetted_.insert(tie).second) fresh.push_back(tie);
    }
    std::ranges::copy(rules_.vet(fresh), std::inserter(out_, out_.end()));
  }

  // Its intervals hold together, for all finalists and sizes.
  std::map<size_t, Timing> time_afresh(const std::vector<size_t>& entrants, std::optional<size_t> pacer, int64_t n,
                                       size_t batch) {
    std::vector<Heat> heats;
    heats.reserve(entrants.size());
    for (size_t entrant : entrants) heats.push_back({entrant, pacer, n, final_rounds, fewest_final_rounds, batch});
    run_heats(heats);
    double alpha = stats::StoppingRule::alpha / static_cast<double>(entrants.size() * rules_.sizes.size());
    std::map<size_t, Timing> timings;
    for (const Heat& heat : heats) (timings[heat.entrant] = timing_of(n, heat.result, alpha)).is_finalist = true;
    return timings;
  }

  // It means nothing if an entrant fails meanwhile.
  Standings final_at(int64_t n) {
    Course& course = courses_[n];
    std::vector<size_t> finalists = contenders(n);
    size_t batch = SIZE_MAX;
    for (size_t entrant : finalists) batch = std::min(batch, course.samples.at(entrant).batch);
    Standings standings{time_afresh(finalists, course.pacer, n, batch)};
    if (standings.timings.empty()) return {};
    auto [winner, best] =
        *std::ranges::min_element(standings.timings, {}, [](const auto& each) { return each.second.ratio.estimate; });
    for (const auto& [entrant, own] : standings.timings) {
      bool is_slower =
          own.ratio.low > best.ratio.high && own.ratio.estimate > best.ratio.estimate * (1 + rules_.threshold);
      if (entrant != winner && !is_slower) standings.ties.push_back(entrant);
    }
    standings.winner = winner;
    standings.winners_timing = time_afresh({winner}, std::nullopt, n, course.pacer ? 0 : batch)[winner];
    for (const auto& [entrant, samples] : course.samples)
      if (!out_.contains(entrant)) standings.timings.try_emplace(entrant, timing_of(n, samples, alpha_of_a_look));
    for (auto& [entrant, timing] : standings.timings)
      if (course.pace) set_against_baseline(timing, *course.pace);
    double baseline = standings.winners_timing.baseline_seconds;
    for (const auto& [entrant, own] : course.rough)
      if (!out_.contains(entrant))
        standings.timings.try_emplace(entrant, Timing{n, {own.seconds / baseline}, own.seconds, baseline, false, true});
    return standings;
  }

  const RaceRules& rules_;
  std::map<int64_t, Course> courses_;  // by size
  bool is_card_shared_ = false;
  std::set<size_t> vetted_;
  std::set<size_t> out_;
};

}  // namespace

std::vector<Standings> race(const RaceRules& rules) { return Race(rules).run(); }

}  // namespace ptxlab::tune
