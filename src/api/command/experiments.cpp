#include "analysis/floats/verdicts.hpp"
#include "api/command/compare.hpp"
#include "api/report/views.hpp"
#include "base/error.hpp"

namespace ptxlab::command {
namespace {

// Proofs and the interpreter read PTX, and nothing in a built file shows that its cubin follows the PTX beside it.
// Returns whether the PTX says anything of what differs.
bool allow_for_stored_ptx(const Pair& pair, prove::Results& results) {
  if (!pair.kernels[0].module->stored_ptx && !pair.kernels[1].module->stored_ptx) return true;
  bool is_proof = results.verdict == ResultsVerdict::proved || results.verdict == ResultsVerdict::bounded;
  if (!is_proof && results.verdict != ResultsVerdict::tested) return true;
  const report::Comparison& comparison = *pair.comparison;
  if (comparison.ptx.verdict != diff::PtxVerdict::same || comparison.code.verdict != CodeVerdict::different) {
    if (is_proof || results.device == DeviceKind::cpu)
      results.assumptions.push_back({"stored-ptx", "a cubin was assembled from the PTX stored with it"});
    return true;
  }
  bool ran_machine_code = results.device == DeviceKind::gpu && results.runs > 0;
  results.verdict = ran_machine_code ? ResultsVerdict::tested : ResultsVerdict::unknown;
  results.reason = "the machine code differs where the stored PTX does not, so only a GPU can tell them apart";
  results.assumptions.clear();
  return false;
}

void answer_results(Context& context, const ComparisonOptions& options, std::vector<Pair>& pairs, Strings& unfinished) {
  std::vector<exec::Job> jobs;
  std::vector<Pair*> owners;
  for (Pair& pair : pairs) {
    if (!pair.needs_results) continue;
    const std::string& obstacle = pair.source->space().obstacle;
    pair.comparison->results = {.reason = obstacle};
    if (!obstacle.empty()) continue;
    exec::Job job{pair.title + ": comparing results",
                  pair.gpus.empty() && pair.source->has_ptx() ? context.devices().interpreters() : pair.gpus,
                  [&](Device& device) { compare_results_of(context, options, pair, &device); }};
    if (job.devices.empty()) {
      context.progress(job.activity);
      compare_results_of(context, options, pair, nullptr);
      continue;
    }
    jobs.push_back(std::move(job));
    owners.push_back(&pair);
  }
  context.run_jobs(jobs);
  for (size_t index = 0; index < jobs.size(); ++index) {
    if (jobs[index].loss.empty()) continue;
    owners[index]->comparison->results = {.reason = jobs[index].loss};
    unfinished.push_back(owners[index]->title + ": results");
  }
}

// All the sizes of a pair go to cards of one model, so that its verdict is about one kind of GPU.
std::vector<Device*> cards_for(const Pair& pair, size_t turn) {
  std::vector<Device*> cards = pair.gpus;
  PTXLAB_ASSERT(!cards.empty());
  if (!std::ranges::all_of(cards, &Device::is_lost)) std::erase_if(cards, std::mem_fn(&Device::is_lost));
  std::string model = cards[turn % cards.size()]->info().name;
  std::erase_if(cards, [&](const Device* card) { return card->info().name != model; });
  return cards;
}

void measure(const Context& context, const ComparisonOptions& options, std::vector<Pair>& pairs) {
  std::vector<exec::Job> jobs;
  for (size_t turn = 0; Pair& pair : pairs) {
    if (!pair.needs_speed || !pair.timing_obstacle.empty()) continue;
    auto cards = cards_for(pair, turn++);
    pair.sweep = std::make_unique<bench::Sweep>(*pair.source, options.timing, options.seed, cards[0]->info());
    for (int64_t n : pair.sweep->sizes())
      jobs.push_back({pair.title + ": timing n = " + short_count(n), cards,
                      [&pair, n](Device& device) { pair.sweep->measure(n, device); }});
  }
  context.run_jobs(jobs);
}

void conclude_speed(const ComparisonOptions& options, const Pair& pair, Strings& unfinished) {
  bench::Speed& speed = *pair.comparison->speed;
  if (pair.sweep) {
    Strings missing;
    speed = pair.sweep->result(missing);
    if (!missing.empty()) unfinished.push_back(sformat("{}: speed at n = {}", pair.title, listed(missing, SIZE_MAX)));
  } else {
    speed.verdict = SpeedVerdict::not_measured;
    speed.reason = pair.timing_obstacle;
  }
  add_counts(pair, options.profile_path);
}

// For the first pair that differs.
void write_reproducer(const std::string& path, const std::vector<Pair>& pairs, Strings& notes) {
  auto differing =
      std::ranges::find_if(pairs, [](const Pair& pair) { return pair.comparison->results->example.has_value(); });
  if (differing == pairs.end()) {
    notes.push_back(sformat("{} was not written: no pair has a witness in a buffer.", path));
    return;
  }
  write_file(path, prove::reproducer(*differing->comparison->results));
  notes.push_back(sformat("{} shows the difference of {}.", path, differing->title));
}

void ask_devices(Context& context, const ComparisonOptions& options, std::vector<Pair>& pairs, report::Report& report) {
  if (std::ranges::all_of(pairs, [](const Pair& pair) { return !pair.source; })) return;
  for (Pair& pair : pairs) {
    if (!pair.source) continue;
    pair.comparison->launch = pair.source->space().choices;
    pair.timing_obstacle = pair.source->space().obstacle;
    if (pair.timing_obstacle.empty()) pair.gpus = context.devices().gpus_for(pair.kernels, pair.timing_obstacle);
    if (pair.timing_obstacle.empty()) pair.timing_obstacle = pair.source->space().unfair_guess;
    if (pair.source->space().does_unlike_work) pair.timing_obstacle = pair.source->space().unlike_guesses;
  }
  answer_results(context, options, pairs, report.unfinished);
  measure(context, options, pairs);
  for (const Pair& pair : pairs) {
    context.check_stop();
    if (pair.needs_speed) conclude_speed(options, pair, report.unfinished);
  }
  context.devices().describe(report);
}

}  // namespace

void compare_results_of(const Context& context, const ComparisonOptions& options, Pair& pair, Device* device) {
  pair.comparison->results = prove::compare_results(*pair.source, device, options, context.tools());
  if (allow_for_stored_ptx(pair, *pair.comparison->results))
    floats::add_verdicts(*pair.source, device, options, context.tools(), *pair.comparison->results);
  if (!pair.gpus.empty() && pair.timing_obstacle.empty())
    pair.timing_obstacle = pair.comparison->results->timing_obstacle;
}

void check_reproducer_path(const ComparisonOptions& options) {
  if (is_file(options.reproducer_path) && !prove::is_reproducer(read_file(options.reproducer_path)))
    throw Error("will not write over {}, which is not a reproducer", options.reproducer_path);
}

void note_open_questions(const ComparisonOptions& options, const report::Report& report, Pair& pair, bool is_same) {
  report::Comparison& comparison = *pair.comparison;
  pair.title = title_of(report, comparison);
  comparison.results = {.reason = "not asked for (--only)"};
  comparison.speed = {
      .reason = "not asked for (--only)", .method = options.timing.method, .threshold = options.timing.threshold};
  if (is_same) {
    comparison.results = {ResultsVerdict::identical, "the code is identical"};
    comparison.speed->verdict = SpeedVerdict::same_code;
    comparison.speed->reason = "not timed (--time-identical times it anyway)";
  }
  pair.needs_results = !is_same && options.asks(Question::results);
  pair.needs_speed = (!is_same || options.times_identical) && options.asks(Question::speed);
}

void run_experiments(Context& context, const ComparisonOptions& options, std::vector<Pair>& pairs,
                     report::Report& report) {
  ask_devices(context, options, pairs, report);
  for (report::Comparison& comparison : report.comparisons)
    if (comparison.results && !comparison.results->math) floats::follow_bits(*comparison.results);
  if (!options.reproducer_path.empty()) write_reproducer(options.reproducer_path, pairs, report.notes);
}

}  // namespace ptxlab::command
