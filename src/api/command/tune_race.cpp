// The part of `tune` that needs a GPU. All the verdicts on a point take seconds, and timing it takes milliseconds. So
// each is only screened by one run before the race, and gets them if it fails that or may win.
#include <numeric>

#include "analysis/faults.hpp"
#include "analysis/floats/real_runs.hpp"
#include "analysis/tune/race.hpp"
#include "api/command/tune.hpp"
#include "base/error.hpp"

namespace ptxlab::command {
namespace {

// Those that were given, or else one of a million elements, in whole tiles of every point.
std::vector<int64_t> sizes_to_race(const std::vector<Entrant*>& entrants) {
  const InputSpace& first = entrants.at(0)->pair.source->space();
  if (!first.sizes.empty()) return first.sizes;
  int64_t usual = first.degree == 1 ? 1 << 20 : first.degree == 2 ? 1 << 10 : 1 << 7;
  int64_t step = 1;
  for (const Entrant* entrant : entrants)
    step = std::min(std::lcm(step, entrant->pair.source->space().size_step), 16 * usual);
  return {(usual + step - 1) / step * step};
}

bool have_one_baseline(const Workload& first, const Workload& second) {
  return std::ranges::equal(
      first.sides[0].launches(), second.sides[0].launches(), [](const Launch* a, const Launch* b) {
        return std::tie(a->grid, a->block, a->shared_bytes) == std::tie(b->grid, b->block, b->shared_bytes);
      });
}

class RaceOnGpus {
 public:
  explicit RaceOnGpus(Search& search)
      : search_(search), options_(search.settings.comparison), entrants_(search.kept()) {}

  void run() {
    tune::Tuning& tuning = search_.tuning();
    tuning.reason = "no point could be timed";
    if (entrants_.empty()) return;
    sizes_ = sizes_to_race(entrants_);
    tuning.card = entrants_[0]->pair.gpus.at(0)->info().name;
    screen();
    for (int64_t n : sizes_) references_[n] = bench::workload_to_time(*entrants_[0]->pair.source, n, options_.seed);
    auto all = tune::race({entrants_.size(), sizes_, options_.timing.threshold,
                           [&](std::vector<tune::Heat>& heats) { time(heats); },
                           [&](const std::vector<size_t>& finalists) { return vet(finalists); }});
    for (const tune::Standings& standings : all) report_on(standings);
    if (all.empty()) {
      if (!obstacles_.empty()) tuning.reason = obstacles_.begin()->second;
      return;
    }
    tuning.reason.clear();
    for (size_t number = 0; number < entrants_.size(); ++number) {
      tune::Point& point = *entrants_[number]->point;
      if (!point.results && entrants_[number]->is_kept())
        point.reason = "agrees in one run, and was not checked further";
      if (entrants_[number]->is_kept() && obstacles_.contains(number))
        point.reason += "; not raced: " + obstacles_[number];
    }
  }

 private:
  // Ratios from cards of two models cannot be ranked together.
  std::vector<Device*> cards_for(const Entrant& entrant) const {
    std::vector<Device*> cards = entrant.pair.gpus;
    std::erase_if(cards, [&](const Device* card) { return card->info().name != search_.tuning().card; });
    return cards;
  }

  void run_jobs(std::vector<exec::Job>& jobs) const {
    run_numbered(search_.context, jobs);
    for (const exec::Job& job : jobs)
      if (!job.loss.empty()) throw DeviceLost(job.loss);
  }

  void screen() {
    std::vector<exec::Job> jobs;
    std::vector<prove::Math> findings(entrants_.size(), {MathVerdict::tested});
    for (size_t number = 0; number < entrants_.size(); ++number) {
      const Entrant& entrant = *entrants_[number];
      if (cards_for(entrant).empty()) entrant.reject("does not launch on the " + search_.tuning().card);
      if (!entrant.is_kept() || &entrant == search_.baseline) continue;
      jobs.push_back({"screening " + entrant.point->name, cards_for(entrant), [&, number](Device& device) {
                        smt::Solver solver(search_.context.tools());
                        prove::Assumed assumed(entrant.pair.source->space(), options_.results.assumed, solver);
                        findings[number] =
                            floats::math_from_real_runs({.device = device, .seed = options_.seed, .assumed = &assumed},
                                                        *entrant.pair.source, sizes_[0], true);
                      }});
    }
    run_jobs(jobs);
    std::vector<Entrant*> suspects;
    for (size_t number = 0; number < entrants_.size(); ++number)
      if (findings[number].verdict != MathVerdict::tested) suspects.push_back(entrants_[number]);
    check_points(search_, suspects);
    // The tests may not reach the size of the race, so their agreement does not clear a suspect.
    for (size_t number = 0; number < entrants_.size(); ++number) {
      const Entrant& entrant = *entrants_[number];
      if (findings[number].verdict == MathVerdict::tested || !entrant.is_kept()) continue;
      const prove::Results& results = *entrant.point->results;
      if (results.math->verdict == MathVerdict::unknown || std::ranges::count(results.sizes, sizes_[0]) > 0) continue;
      if (findings[number].verdict == MathVerdict::differ)
        entrant.reject("other mathematics: " + findings[number].reason);
      else if (results.math->follows_bits)
        obstacles_[number] = findings[number].reason;
    }
  }

  // Returns why a time would say nothing of it, if so.
  std::string run_heat(tune::Heat& heat, Device& device, uint64_t seed) const {
    constexpr size_t most_rounds_in_any_time = 12;
    const Entrant& entrant = *entrants_[heat.entrant];
    const InputSpace& space = entrant.pair.source->space();
    heat.has_failed = true;
    if (!entrant.is_kept() || obstacles_.contains(heat.entrant)) return "no point could be timed";
    if (space.does_unlike_work) return space.unlike_guesses;
    if (!space.unfair_guess.empty()) return space.unfair_guess;
    if (std::string lack = memory_shortfall(space, heat.n, device.info().memory_bytes / 2); !lack.empty()) return lack;
    Workload workload = bench::workload_to_time(*entrant.pair.source, heat.n, options_.seed);
    if (std::string obstacle = bench::host_obstacle(workload); !obstacle.empty()) return obstacle;
    if (!have_one_baseline(workload, references_.at(heat.n)))
      return "beside it the baseline's launch is guessed otherwise; give --grid and --block";
    auto outcome =
        device.time(workload, {options_.timing.method, heat.rounds, std::min(heat.rounds, most_rounds_in_any_time),
                               options_.timing.seconds_a_size, heat.batch, seed});
    if (outcome.fault) return sformat("at n = {} a launch failed: {}", short_count(heat.n), outcome.fault->message);
    heat.result = std::move(outcome.value);
    heat.has_failed = false;
    return {};
  }

  void time(std::vector<tune::Heat>& heats) {
    std::vector<exec::Job> jobs;
    jobs.reserve(heats.size());
    Strings obstacles(heats.size());
    for (tune::Heat& heat : heats)
      jobs.push_back({sformat("timing {} at n = {}", entrants_[heat.entrant]->point->name, short_count(heat.n)),
                      cards_for(*entrants_[heat.entrant]),
                      [&, index = jobs.size(), seed = options_.seed + ++heats_run_](Device& device) {
                        obstacles[index] = run_heat(heats[index], device, seed);
                      }});
    run_jobs(jobs);
    std::vector<Entrant*> failed;
    for (size_t index = 0; index < heats.size(); ++index) {
      for (const std::string& warning : heats[index].result.warnings)
        add_once(search_.workspace.report().notes, warning + ".");
      if (heats[index].has_failed && entrants_[heats[index].entrant]->is_kept() &&
          obstacles_.try_emplace(heats[index].entrant, obstacles[index]).second)
        failed.push_back(entrants_[heats[index].entrant]);
    }
    check_points(search_, failed);
  }

  std::vector<size_t> vet(std::vector<size_t> finalists) {
    std::vector<Entrant*> chosen(finalists.size());
    std::ranges::transform(finalists, chosen.begin(), [&](size_t number) { return entrants_[number]; });
    check_points(search_, chosen);
    // One that does nothing, or stops early, would win.
    for (size_t number : finalists)
      if (const Entrant& entrant = *entrants_[number]; entrant.is_kept() && !entrant.pair.timing_obstacle.empty())
        obstacles_.try_emplace(number, entrant.pair.timing_obstacle);
    std::erase_if(finalists,
                  [&](size_t number) { return entrants_[number]->is_kept() && !obstacles_.contains(number); });
    return finalists;
  }

  void report_on(const tune::Standings& standings) const {
    for (const auto& [number, timing] : standings.timings)
      entrants_[number]->point->timings.push_back(number == standings.winner ? standings.winners_timing : timing);
    const Entrant& best = *entrants_[standings.winner];
    tune::Winner& winner = search_.tuning().winners.emplace_back(
        tune::Winner{.name = best.point->name,
                     .timing = standings.winners_timing,
                     .verdict = verdict_of(standings.winners_timing.ratio, options_.timing.threshold)});
    for (size_t number : standings.ties) winner.ties.push_back(entrants_[number]->point->name);
    if (winner.verdict == SpeedVerdict::faster)
      winner.causes = causes_at(
          best.pair,
          {winner.timing.n, winner.verdict, winner.timing.ratio, winner.timing.baseline_seconds, winner.timing.seconds},
          search_.tuning().card, options_.profile_path);
  }

  Search& search_;
  const ComparisonOptions& options_;
  std::vector<Entrant*> entrants_;
  std::vector<int64_t> sizes_;
  std::map<int64_t, Workload> references_;   // by size: the first entrant's
  std::map<size_t, std::string> obstacles_;  // by entrant: why it is not in the race
  uint64_t heats_run_ = 0;
};

}  // namespace

void race_points(Search& search) {
  try {
    RaceOnGpus(search).run();
  } catch (const DeviceLost& loss) {
    search.tuning().reason = loss.what();
    search.workspace.report().unfinished.emplace_back("the race");
  }
}

}  // namespace ptxlab::command
