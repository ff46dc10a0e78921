#include "analysis/prove/equivalence.hpp"

#include "analysis/prove/proving.hpp"
#include "analysis/prove/testing.hpp"
#include "code/toolchain/toolchain.hpp"
#include "engine/exec/cpu_device.hpp"

namespace ptxlab::prove {
namespace {

void add_remark(Results& results, const std::string& remark) {
  results.reason += (results.reason.empty() ? "" : "; ") + remark;
}

// A GPU runs a race without a word, so the interpreter has a brief look too.
Results look_for_hazards(const Plan& plan, symbolic::Programs programs, Setup setup, cpu::Limits limits) {
  constexpr int64_t most_threads = 1 << 16;
  Plan small = plan;
  small.variations.clear();
  small.sizes = {sweep_sizes(plan, 0).front()};
  if (plan.sizes.empty() && plan.degree == 1) small.sizes.push_back(1024);
  auto variables = variables_at(small, small.sizes[0]);
  if (volume(evaluate_shape(small.kernels[0].grid, variables)) > most_threads) return {};
  limits.seconds = std::min(limits.seconds, 0.5);
  exec::CpuDevice interpreter({programs[0], programs[1]}, limits);
  return test_results({interpreter, &interpreter, setup.tolerance, setup.seed, setup.assumed, 0.02, true}, small);
}

void explain_rounding(Results& results, const Plan& plan, symbolic::Programs programs) {
  bool is_of_floats =
      results.mismatches ? results.mismatches->max_ulp.has_value() : results.depends_on_order && !results.sizes.empty();
  if (!is_of_floats && !results.needed_tolerance) return;
  int64_t n = results.mismatches ? results.mismatches->n : results.sizes.front();
  // A matrix is too large to follow at the size of a test.
  results.is_reordered = differ_only_in_sums(plan, programs, plan.degree == 1 || n <= 50 ? n : 32);
}

}  // namespace

Results compare_results(const Plan& plan, symbolic::Programs programs, Device* device, const Options& options,
                        uint64_t seed, const cpu::Limits& limits) {
  bool has_ptx = programs[0] && programs[1];
  bool gpu = device && !device->is_interpreter();
  if (!plan.incomparable.empty()) return {.reason = plan.incomparable};
  if (!has_ptx && !gpu) return {.reason = "without a GPU it takes PTX to run a kernel, and this input has none"};
  smt::Solver solver(toolchain::Toolchain::find("cvc5"), toolchain::Toolchain::find("z3"));
  Assumed assumed(plan, options.assumed, solver);
  exec::CpuDevice interpreter({programs[0], programs[1]}, limits);
  Setup setup{device ? *device : interpreter, has_ptx ? &interpreter : nullptr, options.tolerance, seed, &assumed};

  if (Results hazards = gpu && has_ptx ? look_for_hazards(plan, programs, setup, limits) : Results{};
      hazards.verdict == ResultsVerdict::unsafe) {
    hazards.timing_obstacle.clear();
    hazards.device = "cpu";
    hazards.card = interpreter.info().label();
    return hazards;
  }
  Results results = test_results(setup, plan);
  results.device = gpu ? "gpu" : "cpu";
  results.card = setup.device.info().label();
  if (!gpu) results.timing_obstacle.clear();
  bool is_tested = results.verdict == ResultsVerdict::tested;
  if (is_tested)
    for (const auto& text : options.assumed) results.assumptions.push_back({"user", text});
  if (has_ptx && results.verdict != ResultsVerdict::unsafe) explain_rounding(results, plan, programs);
  bool is_open = is_tested || (results.verdict == ResultsVerdict::unknown && !results.hazard && !results.mismatches &&
                               (!gpu || results.runs > 0));
  if (!is_open || results.needed_tolerance || results.is_reordered) return results;

  Results proof{.reason = !has_ptx                     ? "the input has no PTX"
                          : options.proof_seconds == 0 ? "--proof-time is 0"
                                                       : "there is no solver: install cvc5 or z3"};
  if (has_ptx && options.proof_seconds > 0 && solver.exists())
    proof = prove_results(setup, plan, programs, solver, results.sizes, options.proof_seconds);
  // The proof would assume that a buffer has room for what looks like an overrun.
  if (!plan.caveats.empty() && (proof.verdict == ResultsVerdict::proved || proof.verdict == ResultsVerdict::bounded))
    proof = {.reason = "that may be an overrun"};
  if (proof.verdict == ResultsVerdict::unknown) {
    if (is_tested) add_remark(results, "not proved, because " + proof.reason);
    return results;
  }

  proof.runs = results.runs;
  proof.sizes = results.sizes;
  proof.device = results.device;
  proof.card = results.card;
  proof.timing_obstacle = results.timing_obstacle;
  return proof;
}

}  // namespace ptxlab::prove
