// The part of `tune` that needs a GPU. All the verdicts on a point take seconds, and timing it takes milliseconds. So
// each is only screened by one run before the race, and gets them if it fails that or may win.
#include <atomic>
#include <numeric>

#include "analysis/faults.hpp"
#include "analysis/floats/real_runs.hpp"
#include "analysis/tune/race.hpp"
#include "api/command/tune.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"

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

// Then the screen's run, which is on other data than the race's, can serve as the first of the race.
bool takes_as_long_on_any_data(const WorkloadSource& source) {
  const Plan* plan = source.has_ptx() ? source.plan() : nullptr;
  if (!plan || plan->is_steered_by_data || std::ranges::any_of(plan->arguments, &Argument::is_free)) return false;
  // The root of a negative number takes a slow path.
  return std::ranges::none_of(plan->program(1).steps,
                              [](const semantics::Step& step) { return step.primitive.op == term::Op::float_sqrt; });
}

class RaceOnGpus : public Stage {
 public:
  explicit RaceOnGpus(Search& search) : search_(search), options_(search.settings.comparison) {}

  void take(const Wave& wave) override {
    std::ranges::copy(wave, std::back_inserter(entrants_));
    // Any other size depends on the points that are yet to come.
    if (!search_.settings.launch.sizes.empty()) on_gpus(&RaceOnGpus::screen);
  }

  void finish() override {
    if (entrants_.empty()) search_.tuning().reason = nothing_timed;
    on_gpus(&RaceOnGpus::screen);
    on_gpus(&RaceOnGpus::run);
  }

 private:
  static constexpr const char* nothing_timed = "no point could be timed";

  void on_gpus(void (RaceOnGpus::*step)()) {
    if (entrants_.empty() || is_lost_) return;
    if (entrants_[0]->pair.gpus.empty()) {
      search_.tuning().reason = entrants_[0]->pair.timing_obstacle;
      return;
    }
    try {
      (this->*step)();
    } catch (const DeviceLost& loss) {
      is_lost_ = true;
      search_.tuning().reason = loss.what();
      search_.workspace.report().unfinished.emplace_back("the race");
    }
  }

  void run() {
    tune::Tuning& tuning = search_.tuning();
    tuning.reason = nothing_timed;
    for (int64_t n : sizes_) references_[n] = workload_of(0, n);
    auto all = tune::race({entrants_.size(), sizes_, options_.timing.threshold, share_their_buffers(),
                           [&](std::vector<tune::Glance>& glances) { measure_all(glances); },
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

  // Ratios from cards of two models cannot be ranked together.
  std::vector<Device*> cards_for(const Entrant& entrant) const {
    std::vector<Device*> cards = entrant.pair.gpus;
    std::erase_if(cards, [&](const Device* card) { return card->info().name != search_.tuning().card; });
    return cards;
  }

  // An idle card lowers its clock, which a single run would take for a slow kernel. Only a batch's first call counts.
  void warm_up(Device& device, size_t entrant, int64_t n) {
    constexpr double seconds = 0.1;
    if (std::exchange(is_warm_.at(&device), true)) return;
    Workload workload = workload_of(entrant, n);
    for (Stopwatch watch; watch.seconds() < seconds;)
      if (device.run(workload, 0, {.wants_contents = false}).fault) break;
  }

  void run_jobs(std::vector<exec::Job>& jobs) {
    for (const exec::Job& job : jobs)
      for (const Device* card : job.devices) is_warm_[card] = false;
    run_numbered(search_.context, jobs);
    for (const exec::Job& job : jobs)
      if (!job.loss.empty()) throw DeviceLost(job.loss);
  }

  Workload workload_of(size_t entrant, int64_t n) const {
    return bench::workload_to_time(*entrants_[entrant]->pair.source, n, options_.seed);
  }

  bool share_their_buffers() const {
    std::atomic<bool> are_same = true;
    parallel_for(entrants_.size(), [&](size_t entrant) {
      for (const auto& [n, reference] : references_)
        if (are_same && entrants_[entrant]->is_kept() && !have_same_buffers(reference, workload_of(entrant, n)))
          are_same = false;
    });
    return are_same;
  }

  // Those that have entered since the last call.
  void screen() {
    const size_t first = screened_.size();
    if (first == 0) {
      sizes_ = sizes_to_race(entrants_);
      search_.tuning().card = entrants_[0]->pair.gpus.at(0)->info().name;
    }
    std::vector<exec::Job> jobs;
    std::vector<prove::Math> findings(entrants_.size(), {MathVerdict::tested});
    std::map<const Device*, floats::Screen> screens;
    screened_.resize(entrants_.size());
    for (size_t number = first; number < entrants_.size(); ++number) {
      const Entrant& entrant = *entrants_[number];
      if (cards_for(entrant).empty()) entrant.reject("does not launch on the " + search_.tuning().card);
      if (!entrant.is_kept()) continue;
      for (const Device* card : cards_for(entrant)) screens[card];
      jobs.push_back({"screening " + entrant.point->name, cards_for(entrant), [&, number](Device& device) {
                        warm_up(device, number, sizes_[0]);
                        const InputSpace& space = entrant.pair.source->space();
                        smt::Solver solver(search_.context.tools());
                        prove::Assumed assumed(space, options_.results.assumed, solver);
                        auto found =
                            screens.at(&device).look_at({.device = device, .seed = options_.seed, .assumed = &assumed},
                                                        *entrant.pair.source, sizes_[0]);
                        if (&entrant != search_.baseline) findings[number] = std::move(found.math);
                        if (found.seconds > 0 && takes_as_long_on_any_data(*entrant.pair.source))
                          screened_[number] = {number, sizes_[0], found.seconds, found.queueing_seconds};
                      }});
    }
    run_jobs(jobs);
    std::vector<Entrant*> suspects;
    for (size_t number = 0; number < entrants_.size(); ++number)
      if (findings[number].verdict != MathVerdict::tested) suspects.push_back(entrants_[number]);
    check_points(search_, suspects);
    // The tests may not reach the size of the race, so their agreement does not clear a suspect.
    std::erase_if(suspects, [&](const Entrant* entrant) {
      const prove::Results& results = *entrant->point->results;
      return !entrant->is_kept() || std::ranges::count(results.sizes, sizes_[0]) > 0 ||
             entrant->pair.source->space().sizes == std::vector{sizes_[0]};
    });
    check_points_at(search_, suspects, sizes_[0]);
  }

  // Why a time would say nothing of it, as far as that shows without its workload.
  std::string obstacle_to(size_t number, int64_t n, const Device& device) const {
    const InputSpace& space = entrants_[number]->pair.source->space();
    if (!entrants_[number]->is_kept() || obstacles_.contains(number)) return nothing_timed;
    if (space.does_unlike_work) return space.unlike_guesses;
    if (!space.unfair_guess.empty()) return space.unfair_guess;
    return memory_shortfall(space, n, device.info().memory_bytes / 2);
  }

  static std::string failure_text(int64_t n, const Fault& fault) {
    return sformat("at n = {} a launch failed: {}", short_count(n), fault.message);
  }

  // These two return why the entrant is out, if it is.
  std::string measure(tune::Glance& glance, Device& device, uint64_t /*seed*/) {
    if (auto& screened = screened_[glance.entrant]; glance.n == sizes_[0] && screened) {
      glance = *std::exchange(screened, std::nullopt);
      return {};
    }
    warm_up(device, glance.entrant, glance.n);
    auto outcome = device.run(workload_of(glance.entrant, glance.n), 1, {.wants_contents = false});
    glance.seconds = outcome.value.seconds;
    glance.queueing_seconds = outcome.value.queueing_seconds;
    return outcome.fault ? failure_text(glance.n, *outcome.fault) : "";
  }

  std::string measure(tune::Heat& heat, Device& device, uint64_t seed) const {
    Workload workload = workload_of(heat.entrant, heat.n);
    if (std::string obstacle = bench::host_obstacle(workload); !obstacle.empty()) return obstacle;
    if (!are_launched_alike(workload.sides[0], references_.at(heat.n).sides[0]))
      return "beside it the baseline's launch is guessed otherwise; give --grid and --block";
    if (heat.pacer) workload.sides[0] = workload_of(*heat.pacer, heat.n).sides[1];
    auto outcome = device.time(workload, {options_.timing.method, heat.rounds, heat.fewest_rounds,
                                          options_.timing.seconds_a_size / 4, heat.batch, seed});
    heat.result = std::move(outcome.value);
    return outcome.fault ? failure_text(heat.n, *outcome.fault) : "";
  }

  // Glances or heats.
  void measure_all(auto& turns) {
    std::vector<exec::Job> jobs;
    jobs.reserve(turns.size());
    Strings obstacles(turns.size());
    for (const auto& turn : turns)
      jobs.push_back({sformat("timing {} at n = {}", entrants_[turn.entrant]->point->name, short_count(turn.n)),
                      cards_for(*entrants_[turn.entrant]),
                      [&, index = jobs.size(), seed = options_.seed + ++turns_taken_](Device& device) {
                        obstacles[index] = obstacle_to(turns[index].entrant, turns[index].n, device);
                        if (obstacles[index].empty()) obstacles[index] = measure(turns[index], device, seed);
                      }});
    run_jobs(jobs);
    std::vector<Entrant*> failed;
    for (size_t index = 0; index < turns.size(); ++index) {
      size_t number = turns[index].entrant;
      turns[index].has_failed = !obstacles[index].empty();
      if (turns[index].has_failed && entrants_[number]->is_kept() &&
          obstacles_.try_emplace(number, obstacles[index]).second)
        failed.push_back(entrants_[number]);
    }
    check_points(search_, failed);
  }

  void time(std::vector<tune::Heat>& heats) {
    measure_all(heats);
    for (const tune::Heat& heat : heats)
      for (const std::string& warning : heat.result.warnings) add_once(search_.workspace.report().notes, warning + ".");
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
  std::map<int64_t, Workload> references_;             // by size: the first entrant's
  std::map<size_t, std::string> obstacles_;            // by entrant: why it is not in the race
  std::vector<std::optional<tune::Glance>> screened_;  // by entrant, until it has served as its first
  std::map<const Device*, bool> is_warm_;
  uint64_t turns_taken_ = 0;
  bool is_lost_ = false;
};

}  // namespace

std::unique_ptr<Stage> start_race(Search& search) { return std::make_unique<RaceOnGpus>(search); }

}  // namespace ptxlab::command
