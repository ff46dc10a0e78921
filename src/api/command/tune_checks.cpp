// The verdicts on the points of `tune`. They are kept in the cache, so that a search that was interrupted goes on
// where it was.
#include "analysis/floats/verdicts.hpp"
#include "api/command/tune.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "code/toolchain/steps.hpp"
#include "engine/cpu/interpreter.hpp"
#include "engine/exec/shared_gpu.hpp"

namespace ptxlab::command {
namespace {

// All that the verdicts of every point depend on.
Hasher key_of_search(const Search& search) {
  const TuneSettings& settings = search.settings;
  const ComparisonOptions& options = settings.comparison;
  const Tolerance& tolerance = options.results.tolerance;
  Hasher key;
  key.add("tune").add(toolchain::program_identity(search.context.options().program));
  key.add(toolchain::digest_of_files(settings.files)).add(search.host_function);
  key.add(sformat("{} {} {} {} {} {} {} {}", tolerance.ulp, tolerance.relative, tolerance.absolute,
                  options.results.proof_seconds, options.results.error_factor, options.limits.seconds,
                  options.limits.steps, options.seed));
  key.add(join(options.results.assumed, "\n")).add(join(settings.launch.arguments, "\n"));
  return key;
}

Digest key_of(Hasher key, const Search& search, const Entrant& entrant) {
  const Pair& pair = entrant.pair;
  key.add(search.baseline ? search.baseline->point->name : "").add(entrant.point->name);
  for (int64_t n : entrant.launch.sizes) key.add(static_cast<uint64_t>(n));
  key.add(pair.gpus.empty() ? "" : pair.gpus[0]->info().name);
  for (const load::Kernel& kernel : pair.kernels) {
    const load::Module& module = *kernel.module;
    key.add(kernel.name.symbol).add(module.cubin.elf().image().view()).add(module.ptx_text);
    if (entrant.program) key.add(toolchain::digest_of_files(module.files_read)).add(join(module.job->flags, "\n"));
  }
  for (const Choice& choice : pair.source->space().choices)
    key.add(choice.subject).add(choice.value).add(choice.is_guess ? "?" : "");
  for (const Argument& argument : pair.source->space().arguments) key.add(argument.content);
  return key.digest();
}

std::string witness_text(const prove::Witness& witness) {
  return sformat("at n = {}, {} is {} where the baseline has {}", short_count(witness.n), witness.output,
                 witness.candidate.value, witness.baseline.value);
}

// "the same bits (tested up to n = 64K)"
std::string agreement_text(const prove::Results& results, bool has_tolerance) {
  const prove::Math& math = *results.math;
  bool is_of_bits = has_tolerance || math.follows_bits;
  std::string verdict = is_of_bits ? name_of(results.verdict) : name_of(math.verdict);
  std::string text = sformat(
      "{} ({}{})",
      has_tolerance ? "within the tolerance"
      : is_of_bits  ? "the same bits"
                    : "the same mathematics",
      verdict,
      verdict == "proved" || results.sizes.empty() ? "" : "; run up to n = " + short_count(results.sizes.back()));
  return results.caveats.empty() ? text : sformat("{}; but {}", text, results.caveats[0].message);
}

// Null unless the block of the point's kernel is a guess.
const KernelPlan* with_guessed_block(const Entrant& entrant) {
  const Plan* plan = entrant.pair.source->plan();
  return plan && plan->kernels[1].block_is_guess ? &plan->kernels[1] : nullptr;
}

// The report lists one launch, and a verdict is about the point's own.
void name_guessed_block(const Entrant& entrant, const prove::Results& results) {
  const KernelPlan* own = with_guessed_block(entrant);
  if (own && (results.hazard || own->block != entrant.pair.source->plan()->kernels[0].block))
    entrant.point->reason += sformat("; in blocks of {} (guess; --block)", join(own->block, "x"));
}

void conclude(const Search& search, Entrant& entrant, prove::Results results) {
  // A parameter is likely to change the block, so that the baseline's vouches for no other point's.
  if (const KernelPlan* own = with_guessed_block(entrant);
      own && own->block_fits_poorly && results.verdict == ResultsVerdict::unsafe && !results.is_hazard_of_baseline &&
      &entrant != search.baseline) {
    results.verdict = ResultsVerdict::unknown;
    floats::follow_bits(results);
  }
  const prove::Math& math = *results.math;
  const Tolerance& tolerance = search.settings.comparison.results.tolerance;
  std::string& reason = entrant.point->reason;
  bool is_baseline = &entrant == search.baseline;
  if (results.verdict == ResultsVerdict::unsafe && (is_baseline || !results.is_hazard_of_baseline))
    entrant.reject("unsafe: " + results.reason);
  else if (is_baseline && results.verdict == ResultsVerdict::unknown && (results.runs == 0 || results.compared_nothing))
    entrant.reject("gives no results: " + results.reason);
  else if (is_baseline)
    reason = "the baseline";
  else if (results.verdict == ResultsVerdict::unsafe)
    reason = "not known to be right, since the baseline is unsafe: " + results.reason;
  else if (results.verdict == ResultsVerdict::tested && !tolerance.is_exact())
    reason = agreement_text(results, true);
  else if (math.verdict == MathVerdict::differ)
    entrant.reject("other mathematics: " + (math.witness ? witness_text(*math.witness) : math.reason) +
                   (math.follows_bits && !results.reason.empty() ? "; " + results.reason : ""));
  else if (math.verdict == MathVerdict::unknown)
    reason = "not known to be right: " + (results.verdict == ResultsVerdict::unknown ? results.reason : math.reason);
  else if (results.accuracy->verdict == AccuracyVerdict::worse)
    reason = "less accurate: " + results.accuracy->reason;
  else
    reason = agreement_text(results, false);
  name_guessed_block(entrant, results);
  results.example.reset();
  entrant.point->results = std::move(results);
}

// Where pairs are checked, several at once. Each keeps two cores busy, and a GPU only now and then.
class Stations {
 public:
  explicit Stations(Search& search) : interpreters_(search.context.devices().interpreters()) {
    for (size_t core = 0; search.context.devices().interpreters().empty() && core < core_count(); core += 2)
      interpreters_.push_back(&local_.emplace_back(search.settings.comparison.limits, search.context.tools().stop()));
  }

  std::vector<Device*> for_pair(const Pair& pair) {
    std::vector<Device*> all = pair.gpus.empty() ? interpreters_ : std::vector<Device*>{};
    for (Device* gpu : pair.gpus) {
      auto& [mutex, ways] = gpus_[gpu];
      while (2 * ways.size() * pair.gpus.size() < core_count()) ways.emplace_back(*gpu, mutex);
      for (Device& way : ways) all.push_back(&way);
    }
    return all;
  }

 private:
  std::deque<cpu::Interpreter> local_;
  std::vector<Device*> interpreters_;
  std::map<Device*, std::pair<std::mutex, std::deque<exec::SharedGpu>>> gpus_;
};

}  // namespace

void check_points(Search& search, const std::vector<Entrant*>& entrants) {
  if (entrants.empty()) return;
  Context& context = search.context;
  const Cache& cache = context.tools().cache();
  const Hasher common = key_of_search(search);
  Stations stations(search);
  std::vector<exec::Job> jobs;
  std::vector<Entrant*> owners;
  for (Entrant* entrant : entrants) {
    if (entrant->point->results) continue;
    Digest key = key_of(common, search, *entrant);
    if (auto saved = cache.find(key); saved && saved->size() == 2) {
      entrant->pair.timing_obstacle = entrant->pair.gpus.empty() ? entrant->pair.timing_obstacle : saved->at(1);
      conclude(search, *entrant, report::results_from_json(saved->at(0)));
      continue;
    }
    auto check = [&, entrant, key](Device& device) {
      const ComparisonOptions& options = search.settings.comparison;
      Pair& pair = entrant->pair;
      if (entrant != search.baseline) {
        compare_results_of(context, options, pair, &device);
      } else {
        pair.comparison->results = prove::test_alone(*pair.source, device, options, context.tools());
        if (!pair.gpus.empty()) pair.timing_obstacle = pair.comparison->results->timing_obstacle;
      }
      prove::Results& results = *entrant->comparison.results;
      if (!results.math) floats::follow_bits(results);
      context.check_stop();
      // It may have been left unknown for want of time.
      if (results.verdict == ResultsVerdict::unsafe || results.math->verdict != MathVerdict::unknown)
        cache.store(key, {report::to_json(results), results.timing_obstacle});
      conclude(search, *entrant, std::move(results));
    };
    jobs.push_back({"checking " + entrant->point->name, stations.for_pair(entrant->pair), check});
    owners.push_back(entrant);
  }
  run_numbered(context, jobs);
  for (size_t index = 0; index < jobs.size(); ++index) {
    if (jobs[index].loss.empty()) continue;
    prove::Results unknown{.reason = jobs[index].loss};
    floats::follow_bits(unknown);
    conclude(search, *owners[index], unknown);
    search.workspace.report().unfinished.push_back(owners[index]->point->name + ": results");
  }
}

void check_points_at(Search& search, const std::vector<Entrant*>& entrants, int64_t n) {
  struct Before {
    tune::Point point;
    std::vector<int64_t> sizes;
    std::unique_ptr<WorkloadSource> source;
  };
  std::vector<Before> all;
  for (Entrant* entrant : entrants) {
    Before& before = all.emplace_back(*entrant->point, std::exchange(entrant->launch.sizes, {n}));
    before.source = std::exchange(entrant->pair.source, entrant->make_source());
    entrant->point->results.reset();
  }
  check_points(search, entrants);
  for (size_t index = 0; Entrant* entrant : entrants) {
    Before& before = all[index++];
    entrant->launch.sizes = before.sizes;
    entrant->pair.source = std::move(before.source);
    const prove::Results& results = *entrant->point->results;
    bool is_cleared = results.verdict == ResultsVerdict::tested || results.math->verdict != MathVerdict::unknown;
    if (entrant->is_kept() && is_cleared && results.accuracy->verdict != AccuracyVerdict::worse)
      *entrant->point = std::move(before.point);
  }
}

void run_numbered(const Context& context, std::vector<exec::Job>& jobs) {
  for (size_t number = 1; exec::Job& job : jobs) job.activity += sformat(" ({} of {})", number++, jobs.size());
  context.run_jobs(jobs);
}

}  // namespace ptxlab::command
