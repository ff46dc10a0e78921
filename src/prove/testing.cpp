#include "prove/testing.hpp"

#include "exec/trouble.hpp"
#include "prove/outputs.hpp"
#include "prove/shrink.hpp"
#include "support/format.hpp"
#include "support/stopwatch.hpp"

namespace ptxlab::prove {
namespace {

using launch::Inputs;
using launch::Pattern;

// Sizes that the user did not ask for are tested up to this much data, and while a run is this short.
constexpr uint64_t most_default_bytes = 12 << 20;
constexpr uint64_t most_given_bytes = uint64_t{2} << 30;
constexpr double longest_default_run = 0.25;
constexpr double shrink_seconds = 3;

struct Trial {
  int64_t n = 0;
  Pattern pattern = Pattern::plain;
};

// Round sizes and plain values come first, since a difference there makes the clearest example.
std::vector<Trial> trials_for(const launch::Plan& plan) {
  std::vector<Trial> trials;
  auto sizes = sweep_sizes(plan, most_default_bytes);
  auto add = [&](int64_t n, int repeats, std::initializer_list<Pattern> patterns) {
    for (Pattern pattern : patterns) trials.insert(trials.end(), repeats, {n, pattern});
  };
  add(sizes[0], total_bytes(plan, sizes[0]) > 1 << 20 ? 1 : 4, {Pattern::plain, Pattern::edges, Pattern::bits});
  for (int64_t n : plan.ragged_sizes) add(n, 2, {Pattern::plain});
  for (size_t index = 1; index < sizes.size(); ++index) {
    uint64_t bytes = total_bytes(plan, sizes[index]);
    if (plan.sizes.empty() && bytes > most_default_bytes) break;
    if (bytes <= 1 << 20) add(sizes[index], 1, {Pattern::edges, Pattern::bits});
    // Sums over edge values are soon all NaN, and would hide anything.
    add(sizes[index], 1, {Pattern::plain});
  }
  return trials;
}

class Tester {
 public:
  Tester(exec::Device& device, const launch::Plan& plan, const Tolerance& tolerance)
      : device_(device), plan_(plan), tolerance_(tolerance) {}

  Results run(uint64_t seed) {
    bool wrote_anything = false;
    for (const Trial& trial : trials_for(plan_)) {
      if (slowest_run_ > longest_default_run && results_.runs >= 3 &&
          (plan_.sizes.empty() || trial.n == results_.sizes.back()))
        continue;
      results_.reason =
          exec::memory_shortfall(plan_, trial.n, std::min(most_given_bytes, device_.info().memory_bytes / 2));
      if (!results_.reason.empty()) break;
      Inputs inputs = make_inputs(plan_, trial.n, trial.pattern, seed * 1000 + results_.runs);
      guard_ = results_.runs % 2 == 0 ? gpu::Guard::after : gpu::Guard::before;
      auto difference = run_pair(inputs, 0, 1);
      if (!difference) return troubled(trial);
      ++results_.runs;
      if (difference->exists()) return differing(std::move(inputs), *difference);
      if (std::ranges::find(results_.sizes, trial.n) == results_.sizes.end()) results_.sizes.push_back(trial.n);
      wrote_anything |= difference->wrote_anything;
    }
    std::ranges::sort(results_.sizes);
    if (wrote_anything)
      results_.verdict = ResultsVerdict::tested;
    else if (results_.runs > 0)
      results_.reason =
          "neither kernel changed any output, so there was nothing to compare; check the launch and --arg";
    if (!wrote_anything && results_.runs > 0)
      results_.timing_obstacle = "the kernels did nothing with these arguments (--only speed times them anyway)";
    return results_;
  }

 private:
  // Empty if a launch failed.
  std::optional<Difference> run_pair(const Inputs& inputs, size_t first, size_t second) {
    launch::Workload workload = make_workload(plan_, inputs);
    std::vector<gpu::RunResult> outputs;
    for (size_t kernel : {first, second}) {
      auto request = exec::request_for(workload, kernel, guard_);
      auto outcome = device_.run(request);
      if (outcome.failure) {
        failed_.emplace(std::move(request), *outcome.failure);
        return std::nullopt;
      }
      slowest_run_ = std::max(slowest_run_, outcome.value.seconds);
      outputs.push_back(std::move(outcome.value));
    }
    Difference difference = compare_outputs(plan_, workload, outputs[0], outputs[1], tolerance_);
    difference.mismatches.n = inputs.n;
    return difference;
  }

  Results troubled(const Trial& trial) {
    if (!plan_.varied_by.empty()) return results_;
    auto trouble = exec::explain_failure(device_, plan_, trial.n, failed_->first, failed_->second);
    results_.verdict = trouble.is_kernels_fault ? ResultsVerdict::unsafe : ResultsVerdict::unknown;
    results_.reason = trouble.message;
    if (results_.runs > 0) results_.reason += sformat(". They agreed in the {} before", counted(results_.runs, "run"));
    if (trial.pattern != Pattern::plain) results_.reason += "; this one had extreme values";
    if (results_.runs == 0) results_.timing_obstacle = "a launch failed: see the results";
    return results_;
  }

  bool repeats_itself(const Inputs& inputs, size_t kernel) {
    bool is_slow = slowest_run_ > longest_default_run || total_bytes(plan_, inputs.n) > most_default_bytes;
    for (int attempt = 0; attempt < (is_slow ? 1 : 4); ++attempt)
      if (auto difference = run_pair(inputs, kernel, kernel); !difference || difference->exists()) return false;
    return true;
  }

  Results differing(Inputs inputs, Difference difference) {
    results_.mismatches = difference.mismatches;
    std::array<bool, 2> is_steady = {repeats_itself(inputs, 0), repeats_itself(inputs, 1)};
    if (!is_steady[0] && !is_steady[1]) {
      results_.reason = "each kernel's own results vary from run to run, through the order of atomics or a race";
      if (difference.mismatches.max_ulp) results_.reason += "; allow for rounding with --rtol or --atol";
      return results_;
    }
    results_.verdict = ResultsVerdict::differ;
    if (is_steady[0] && is_steady[1]) {
      Stopwatch watch;
      failed_.reset();
      inputs = shrink(plan_, std::move(inputs), [&](const Inputs& smaller) {
        auto found = watch.seconds() < shrink_seconds && !failed_ ? run_pair(smaller, 0, 1) : std::nullopt;
        if (found && found->exists()) difference = *found;
        return found && found->exists();
      });
    }
    results_.witness = {
        .output = difference.output, .baseline = difference.baseline, .candidate = difference.candidate};
    describe_inputs(plan_, inputs, *results_.witness);
    results_.reason = circumstances(is_steady);
    return results_;
  }

  std::string circumstances(std::array<bool, 2> is_steady) const {
    Strings notes;
    for (size_t kernel : {0, 1})
      if (!is_steady.at(kernel))
        notes.push_back(plan_.kernels[kernel].name +
                        "'s own results vary from run to run, through the order of atomics or a race");
    if (!results_.sizes.empty() && results_.sizes[0] != results_.mismatches->n)
      notes.push_back(sformat("they agree at n = {}", short_count(results_.sizes[0])));
    if (plan_.kernels[0].grid != plan_.kernels[1].grid || plan_.kernels[0].block != plan_.kernels[1].block)
      notes.emplace_back("the two have different launches, so results kept per block need not line up");
    return join(notes, "; ");
  }

  exec::Device& device_;
  const launch::Plan& plan_;
  const Tolerance& tolerance_;
  Results results_;
  gpu::Guard guard_ = gpu::Guard::after;
  double slowest_run_ = 0;
  std::optional<std::pair<gpu::RunRequest, gpu::Failure>> failed_;
};

}  // namespace

Results test_results(exec::Device& device, const launch::Plan& plan, const Tolerance& tolerance, uint64_t seed) {
  if (!plan.incomparable.empty()) return {.reason = plan.incomparable};
  Results results = Tester(device, plan, tolerance).run(seed);
  if (results.verdict != ResultsVerdict::tested) return results;
  // A variation may break something that the kernels rely on, so only a difference counts against them.
  for (const auto& variation : plan.variations) {
    Results varied = Tester(device, variation, tolerance).run(seed);
    if (varied.verdict == ResultsVerdict::tested) results.runs += varied.runs;
    if (varied.verdict != ResultsVerdict::differ) continue;
    varied.reason = "they agree at the launch listed, but not with " + variation.varied_by +
                    (varied.reason.empty() ? "" : "; " + varied.reason);
    return varied;
  }
  Strings remarks = plan.caveats;
  if (!results.reason.empty()) remarks.push_back("not tested " + results.reason);
  results.reason = join(remarks, "; ");
  results.assumptions = {{"no-alias", "the buffers do not overlap"}, {"launch", "the launch is the one listed"}};
  if (tolerance.ulp != 0 || tolerance.relative != 0 || tolerance.absolute != 0)
    results.assumptions.push_back({"user", sformat("floats may differ by --ulp {} or by --rtol {} and --atol {}",
                                                   tolerance.ulp, tolerance.relative, tolerance.absolute)});
  return results;
}

}  // namespace ptxlab::prove
