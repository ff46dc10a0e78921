#include "analysis/prove/on_unknowns.hpp"
#include "analysis/prove/proving.hpp"
#include "base/parallel.hpp"
#include "engine/cpu/interpreter.hpp"

namespace ptxlab::prove {
namespace {

// A GPU runs a race without a word, so the interpreter has a brief look too.
Results look_for_hazards(const WorkloadSource& source, const Setup& setup, const toolchain::Toolchain& tools) {
  InputSpace small = source.space();
  bool is_default_sweep = small.sizes.empty();
  small.sizes = {sweep_sizes(small, 0).front()};
  if (is_default_sweep && small.degree == 1 && small.sizes[0] < 1024)
    small.sizes.push_back(in_whole_tiles(small, 1024));
  RunLimits limits = setup.interpreter->limits;
  limits.seconds = std::min(limits.seconds, 0.5);
  cpu::Interpreter interpreter(limits, tools.stop());
  const Setup look{interpreter, &interpreter, setup.tolerance, setup.seed, setup.assumed, 0.02, true};
  return is_worth_interpreting(look, source, small) ? test_within(look, source, small) : Results{};
}

void explain_rounding(Results& results, const Plan& plan) {
  bool is_of_floats =
      results.mismatches ? results.mismatches->max_ulp.has_value() : results.depends_on_order && !results.sizes.empty();
  is_of_floats &= std::ranges::any_of(plan.arguments, [](const Argument& argument) {
    return (argument.is_written || argument.kind == Argument::Kind::variable) &&
           std::ranges::any_of(argument.element.fields, is_float, &Field::type);
  });
  if ((!is_of_floats && !results.needed_tolerance) || results.is_of_variation) return;
  int64_t n = results.mismatches ? results.mismatches->n : results.sizes.front();
  // A matrix is too large to follow at the size of a test. A smaller one may stand for it only if no run at any size
  // showed more than rounding.
  if (plan.degree > 1 && n > 50 && results.mismatches && !results.is_slight) return;
  if (plan.degree > 1 && n > 50) n = in_whole_tiles(plan, 32);
  results.is_reordered = differ_only_in_sums(plan, n);
  if (results.is_reordered) results.reordered_at = n;
}

Results best_proof(const Results& tests, const Setup& setup, const WorkloadSource& source, smt::Solver& solver,
                   const SizeLimits& limits, double seconds, const std::stop_token& stop) {
  if (!source.has_ptx()) return {.reason = "the input has no PTX"};
  if (!source.plan()) return {.reason = "the prover takes one launch a side"};
  if (seconds == 0) return {.reason = "--proof-time is 0"};
  Stopwatch watch;
  Results by_interpreter;
  if (tests.verdict == ResultsVerdict::tested && is_beyond_solvers(source))
    by_interpreter =
        prove_same_operations(source, tests.sizes, {setup.seed, {seconds, setup.interpreter->limits.steps}}, stop);
  if (!by_interpreter.reason.empty()) seconds -= watch.seconds();
  if (by_interpreter.verdict == ResultsVerdict::bounded || seconds <= 0) return by_interpreter;
  Results proof = solver.exists() ? prove_results(setup, *source.plan(), solver, tests.sizes, limits, seconds)
                                  : Results{.reason = "there is no solver: install cvc5 or z3"};
  if (proof.verdict == ResultsVerdict::unknown && !by_interpreter.reason.empty()) proof.reason = by_interpreter.reason;
  return proof;
}

// The proof, or else the tests' results with why there is none.
Results with_proof(Results results, const Setup& setup, const WorkloadSource& source, smt::Solver& solver,
                   const SizeLimits& limits, double seconds, const std::stop_token& stop) {
  Results proof = best_proof(results, setup, source, solver, limits, seconds, stop);
  bool is_proof = proof.verdict == ResultsVerdict::proved || proof.verdict == ResultsVerdict::bounded;
  // The proof would assume that a buffer has room for what looks like an overrun.
  if (is_proof && !source.space().possible_overruns.empty()) proof = {.reason = "that may be an overrun"};
  if (proof.verdict == ResultsVerdict::unknown && !proof.caveats.empty()) {
    results.verdict = ResultsVerdict::unknown;
    results.reason = proof.caveats[0].message;
    results.assumptions.clear();
    return results;
  }
  if (proof.verdict == ResultsVerdict::unknown) {
    if (results.verdict == ResultsVerdict::tested) add_remark(results, "not proved, because " + proof.reason);
    return results;
  }
  std::ranges::copy(results.caveats, std::back_inserter(proof.caveats));
  proof.runs = results.runs;
  proof.sizes = results.sizes;
  proof.timing_obstacle = results.timing_obstacle;
  return proof;
}

Results test_and_prove(const Setup& setup, const WorkloadSource& source, smt::Solver& solver,
                       const ResultsOptions& options, const std::stop_token& stop) {
  bool gpu = !setup.device.is_interpreter();
  const Plan* plan = source.has_ptx() ? source.plan() : nullptr;
  Results results = test_results(setup, source);
  if (!gpu) results.timing_obstacle.clear();
  bool is_tested = results.verdict == ResultsVerdict::tested;
  if (is_tested)
    for (const auto& text : options.assumed) results.assumptions.push_back({"user", text, false});
  bool is_open = is_tested || (results.verdict == ResultsVerdict::unknown && !results.hazard && !results.mismatches &&
                               (!gpu || results.runs > 0));
  SizeLimits limits = plan && (is_open || results.is_slight) && results.runs > 0
                          ? find_size_limits(*plan, *setup.assumed)
                          : SizeLimits{};
  if (limits.overflow) return *limits.overflow;
  if (plan && results.verdict != ResultsVerdict::unsafe) explain_rounding(results, *plan);
  if (is_open && !results.needed_tolerance && !results.is_reordered)
    results =
        with_proof(results, setup, source, solver, limits, options.proof_seconds / (results.may_differ ? 10 : 1), stop);
  if (results.verdict == ResultsVerdict::tested || results.verdict == ResultsVerdict::bounded ||
      results.verdict == ResultsVerdict::proved)
    std::ranges::copy(limits.assumptions, std::back_inserter(results.assumptions));
  return results;
}

// A `differ` or an `unsafe` becomes `unknown` if the guesses alone may account for it.
Results allow_for_guesses(Results results, const Setup& setup, const WorkloadSource& source) {
  bool is_unsafe = results.verdict == ResultsVerdict::unsafe;
  if (!is_unsafe && results.verdict != ResultsVerdict::differ) return results;
  const InputSpace& space = source.space();
  std::string reason = !is_unsafe || space.does_unlike_work ? space.unlike_guesses : "";
  if (reason.empty()) reason = agreement_under_rival(setup, source, results);
  if (reason.empty()) return results;
  return {.reason = reason, .runs = results.runs, .rests_on_guess = true, .timing_obstacle = is_unsafe ? reason : ""};
}

// `judge` follows the look for hazards.
Results judged(const WorkloadSource& source, Device* device, const ComparisonOptions& options,
               const toolchain::Toolchain& tools, const std::function<Results(const Setup&, smt::Solver&)>& judge) {
  const InputSpace& space = source.space();
  bool has_ptx = source.has_ptx();
  bool gpu = device && !device->is_interpreter();
  if (!space.incomparable.empty()) return {.reason = space.incomparable};
  if (!has_ptx && !gpu) return {.reason = "without a GPU it takes PTX to run a kernel, and this input has none"};
  smt::Solver solver(tools);
  Assumed assumed(space, options.results.assumed, solver);
  cpu::Interpreter interpreter(options.limits, tools.stop());
  Setup setup{device ? *device : interpreter, has_ptx ? &interpreter : nullptr, options.results.tolerance, options.seed,
              &assumed};

  if (Results hazards = gpu && has_ptx ? look_for_hazards(source, setup, tools) : Results{};
      hazards.verdict == ResultsVerdict::unsafe) {
    hazards.timing_obstacle.clear();
    hazards = allow_for_guesses(std::move(hazards), setup, source);
    hazards.device = DeviceKind::cpu;
    hazards.card = interpreter.info().label();
    return hazards;
  }
  Results results = allow_for_guesses(judge(setup, solver), setup, source);
  results.device = setup.device.kind();
  results.card = setup.device.info().label();
  return results;
}

}  // namespace

Results compare_results(const WorkloadSource& source, Device* device, const ComparisonOptions& options,
                        const toolchain::Toolchain& tools) {
  return judged(source, device, options, tools, [&](const Setup& setup, smt::Solver& solver) {
    return test_and_prove(setup, source, solver, options.results, tools.stop());
  });
}

Results test_alone(const WorkloadSource& source, Device& device, const ComparisonOptions& options,
                   const toolchain::Toolchain& tools) {
  return judged(source, &device, options, tools, [&](const Setup& setup, smt::Solver& /*solver*/) {
    return test_within(setup, source, source.space());
  });
}

}  // namespace ptxlab::prove
