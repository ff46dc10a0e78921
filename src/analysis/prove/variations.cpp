// Tests a pair at the launch that is listed, and then under each other guess.
#include <atomic>

#include "analysis/prove/testing.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "engine/cpu/interpreter.hpp"

namespace ptxlab::prove {
namespace {

bool is_failure(const Results& results) {
  return results.verdict == ResultsVerdict::differ || results.verdict == ResultsVerdict::unsafe;
}

Results interpret_for_hazards(const Setup& setup, const WorkloadSource& source, const InputSpace& space) {
  if (!is_worth_interpreting(setup, source, space)) return {};
  return test_within({.device = *setup.interpreter,
                      .interpreter = setup.interpreter,
                      .tolerance = setup.tolerance,
                      .seed = setup.seed,
                      .assumed = setup.assumed,
                      .seconds = 0,
                      .wants_only_faults = true,
                      .is_brief = true},
                     source, space);
}

// A GPU runs most hazards without a word and loses its worker to the rest, so the interpreter goes first.
Results test_variation(Setup setup, const WorkloadSource& source) {
  setup.is_brief = true;
  setup.seconds /= 16;
  if (!setup.device.is_interpreter() && setup.interpreter) {
    RunLimits usual = std::exchange(setup.interpreter->limits, {0.25, setup.interpreter->limits.steps});
    Results hazards = interpret_for_hazards(setup, source, source.space());
    setup.interpreter->limits = usual;
    if (hazards.hazard) return hazards;
  }
  return test_within(setup, source, source.space());
}

// A variation may break what both kernels rely on, or outgrow a size that the user stated.
bool counts_against_kernels(const Results& varied) {
  return varied.verdict == ResultsVerdict::differ || (varied.verdict == ResultsVerdict::unsafe && varied.hazard &&
                                                      !varied.both_are_faulty && varied.hazard->buffer.empty());
}

Caveat caveat_of(const Results& varied, const Variation& variation) {
  if (!varied.witness) return {sformat("{}, {}", variation.description, varied.reason)};
  const Witness& witness = *varied.witness;
  return {sformat("{}, they differ: {} is {} and {}", variation.description, witness.output, witness.baseline.value,
                  witness.candidate.value),
          witness};
}

void try_variations(const Setup& setup, const WorkloadSource& source, Results& results) {
  Stopwatch watch;
  Strings left_out;
  for (const Variation& variation : source.variations()) {
    bool is_launch = variation.kind == Variation::Kind::launch;
    if (is_launch && !results.caveats.empty()) continue;
    if (watch.seconds() > 4 * setup.seconds) {
      left_out.push_back(variation.description);
      continue;
    }
    auto other = variation.make();
    if (!other || !other->space().obstacle.empty() || !other->space().unlike_guesses.empty() ||
        other->space().fails_assertion)
      continue;
    Results varied = test_variation(setup, *other);
    if (varied.verdict == ResultsVerdict::tested) results.runs += varied.runs;
    if (!counts_against_kernels(varied) || (varied.is_slight && (is_failure(results) || is_launch))) continue;
    if (is_launch) {
      results.caveats.push_back(caveat_of(varied, variation));
      continue;
    }
    varied.reason =
        sformat("they agree{} at the launch listed, but not {}{}{}", is_failure(results) ? " but for rounding" : "",
                variation.description, varied.reason.empty() ? "" : "; ", varied.reason);
    varied.caveats = results.caveats;
    varied.is_of_variation = true;
    varied.timing_obstacle.clear();
    results = std::move(varied);
    if (!results.is_slight) return;
  }
  if (!left_out.empty() && !is_failure(results))
    add_remark(results, sformat("time ran out before {}", counted(std::ssize(left_out), "other launch")));
}

}  // namespace

bool is_worth_interpreting(const Setup& setup, const WorkloadSource& source, const InputSpace& space) {
  constexpr uint64_t most_bytes_to_finish = 32 << 20;
  constexpr RunLimits for_first_blocks = {0.04, 1 << 14};
  int64_t n = space.sizes.at(0);
  if (total_bytes(space, n) > setup.interpreter->info().memory_bytes) return false;
  if (total_bytes(space, n) <= most_bytes_to_finish) return true;
  Workload workload = source.workload(make_inputs(space, n, ValueMix::plain, setup.seed * 1000));
  // With a window, only the memory that is touched is made.
  std::vector<std::pair<RunLimits, RunOptions>> looks = {{for_first_blocks, {.window = Window{}}}};
  if (!setup.is_brief)
    looks.emplace_back(setup.interpreter->limits, RunOptions{.window = Window{}, .only_block = Shape{}});
  std::atomic<bool> has_hazard = false;
  parallel_for(2 * looks.size(), [&](size_t task) {
    const auto& [limits, options] = looks[task / 2];
    if (auto fault = cpu::Interpreter(limits).run(workload, task % 2, options).fault; fault && fault->is_hazard())
      has_hazard = true;
  });
  return has_hazard;
}

std::string agreement_under_rival(const Setup& setup, const WorkloadSource& source, const Results& differing) {
  if (differing.is_slight || differing.is_of_variation) return {};
  for (const Variation& rival : source.rivals()) {
    auto other = rival.make();
    if (!other || !other->space().obstacle.empty() || !other->space().unlike_guesses.empty()) continue;
    // A block that does not suit a kernel would cost a GPU its worker.
    InputSpace first = other->space();
    first.sizes = {sweep_sizes(first, 0).front()};
    if (!setup.device.is_interpreter() && setup.interpreter && interpret_for_hazards(setup, *other, first).hazard)
      continue;
    Results results = test_results(setup, *other);
    bool agrees = results.verdict == ResultsVerdict::tested || results.is_slight ||
                  (results.verdict == ResultsVerdict::unknown && !results.mismatches && !results.hazard &&
                   !results.compared_nothing && !results.was_stopped);
    if (agrees && results.runs >= differing.runs)
      return sformat("{} in the blocks that were guessed, but agree{} with {}; give your program's blocks with --block",
                     differing.verdict == ResultsVerdict::unsafe ? "they fault" : "they differ",
                     results.verdict == ResultsVerdict::tested ? "" : " up to rounding", rival.description);
  }
  return {};
}

Results test_results(const Setup& setup, const WorkloadSource& source) {
  const InputSpace& space = source.space();
  if (!space.incomparable.empty()) return {.reason = space.incomparable};
  Results results = test_within(setup, source, space);
  bool is_undecided = results.verdict == ResultsVerdict::unknown && results.runs > 0 && !results.hazard &&
                      results.timing_obstacle.empty();
  if (results.verdict == ResultsVerdict::tested || results.is_slight || is_undecided)
    try_variations(setup, source, results);
  if (results.verdict != ResultsVerdict::tested) return results;
  for (const std::string& overrun : space.possible_overruns) add_remark(results, overrun);
  results.assumptions = {{"no-alias", "the buffers do not overlap"}, {"launch", "the launch is the one listed"}};
  const Tolerance& tolerance = setup.tolerance;
  if (!tolerance.is_exact())
    results.assumptions.push_back({"user",
                                   sformat("floats may differ by --ulp {} or by --rtol {} and --atol {}", tolerance.ulp,
                                           tolerance.relative, tolerance.absolute),
                                   false});
  return results;
}

}  // namespace ptxlab::prove
