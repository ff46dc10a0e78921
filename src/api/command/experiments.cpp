#include <deque>

#include "api/command/compare.hpp"
#include "api/report/views.hpp"
#include "base/error.hpp"
#include "engine/exec/schedule.hpp"

namespace ptxlab::command {
namespace {

struct Pair {
  const Experiment& experiment;
  report::Comparison& comparison;
  std::string title;
  std::string obstacle;  // to timing
  std::vector<Device*> gpus;
  std::optional<bench::Sweep> sweep;

  void load_on(Device& device) const { use_kernels(device, {experiment.kernels.begin(), experiment.kernels.end()}); }
};

// With no device, on this machine's interpreter.
void test(const Settings& settings, Pair& pair, Device* device) {
  const Experiment& experiment = pair.experiment;
  if (device) pair.load_on(*device);
  pair.comparison.results = prove::compare_results(
      experiment.plan, {experiment.interfaces[0].program.get(), experiment.interfaces[1].program.get()}, device,
      settings.results, settings.timing.seed, settings.limits());
  if (!pair.gpus.empty()) pair.obstacle = pair.comparison.results->timing_obstacle;
}

void answer_results(const Settings& settings, DeviceAccess& access, std::deque<Pair>& pairs, Strings& unfinished) {
  std::vector<exec::Job> jobs;
  std::vector<Pair*> owners;
  for (Pair& pair : pairs) {
    const Experiment& experiment = pair.experiment;
    if (!experiment.needs_results) continue;
    pair.comparison.results = {.reason = experiment.plan.obstacle};
    if (!experiment.plan.obstacle.empty()) continue;
    bool has_ptx = experiment.kernels[0].ptx() && experiment.kernels[1].ptx();
    exec::Job job{pair.title + ": comparing results", pair.gpus.empty() && has_ptx ? access.interpreters() : pair.gpus,
                  [&](Device& device) { test(settings, pair, &device); }};
    if (job.devices.empty()) {
      settings.progress(job.activity);
      test(settings, pair, nullptr);
      continue;
    }
    jobs.push_back(std::move(job));
    owners.push_back(&pair);
  }
  schedule(jobs, settings.progress);
  for (size_t index = 0; index < jobs.size(); ++index) {
    if (jobs[index].loss.empty()) continue;
    owners[index]->comparison.results = {.reason = jobs[index].loss};
    unfinished.push_back(owners[index]->title + ": results");
  }
}

// All the sizes of a pair go to cards of one model, so that its verdict is about one kind of GPU.
std::vector<Device*> cards_for(const Pair& pair, size_t turn) {
  std::vector<Device*> cards = pair.gpus;
  if (!std::ranges::all_of(cards, &Device::is_lost)) std::erase_if(cards, std::mem_fn(&Device::is_lost));
  std::string model = cards[turn % cards.size()]->info().name;
  std::erase_if(cards, [&](const Device* card) { return card->info().name != model; });
  return cards;
}

void measure(const Settings& settings, std::deque<Pair>& pairs) {
  std::vector<exec::Job> jobs;
  for (size_t turn = 0; Pair& pair : pairs) {
    if (!pair.experiment.needs_speed || !pair.obstacle.empty()) continue;
    auto cards = cards_for(pair, turn++);
    for (int64_t n : pair.sweep.emplace(pair.experiment.plan, settings.timing, cards[0]->info()).sizes())
      jobs.push_back({pair.title + ": timing n = " + short_count(n), cards, [&pair, n](Device& device) {
                        pair.load_on(device);
                        pair.sweep->measure(n, device);
                      }});
  }
  schedule(jobs, settings.progress);
}

void conclude_speed(const Settings& settings, const Pair& pair, Strings& unfinished) {
  const Experiment& experiment = pair.experiment;
  bench::Speed& speed = *pair.comparison.speed;
  if (pair.sweep) {
    Strings missing;
    speed = pair.sweep->result(missing);
    if (!missing.empty()) unfinished.push_back(sformat("{}: speed at n = {}", pair.title, listed(missing, SIZE_MAX)));
  } else {
    speed.verdict = bench::SpeedVerdict::not_measured;
    speed.reason = pair.obstacle;
  }
  add_counts(settings, experiment.kernels, experiment.interfaces, experiment.plan, pair.gpus.empty(), speed);
}

}  // namespace

void run_experiments(const Settings& settings, DeviceAccess& access, const std::vector<Experiment>& experiments,
                     report::Report& report) {
  std::deque<Pair> pairs;
  for (size_t index = 0; index < experiments.size(); ++index) {
    const Experiment& experiment = experiments[index];
    if (!experiment.needs_results && !experiment.needs_speed) continue;
    report::Comparison& comparison = report.comparisons[index];
    comparison.launch = experiment.plan.choices;
    Pair& pair = pairs.emplace_back(experiment, comparison, title_of(report, comparison), experiment.plan.obstacle);
    if (pair.obstacle.empty()) pair.gpus = access.gpus_for(experiment.kernels[0].arch(), pair.obstacle);
  }
  answer_results(settings, access, pairs, report.unfinished);
  measure(settings, pairs);
  for (const Pair& pair : pairs)
    if (pair.experiment.needs_speed) conclude_speed(settings, pair, report.unfinished);
  if (!pairs.empty()) access.describe(report);
}

}  // namespace ptxlab::command
