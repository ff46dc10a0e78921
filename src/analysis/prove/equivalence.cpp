
#include "analysis/prove/proving.hpp"
#include "engine/cpu/interpreter.hpp"

namespace ptxlab::prove {
namespace {

void add_remark(Results& results, const std::string& remark) {
  results.reason += (results.reason.empty() ? "" : "; ") + remark;
}

// A GPU runs a race without a word, so the interpreter has a brief look too.
Results look_for_hazards(const WorkloadSource& source, const Setup& setup, const toolchain::Toolchain& tools) {
  constexpr int64_t most_blocks = 1 << 16;
  InputSpace small = source.space();
  bool is_default_sweep = small.sizes.empty();
  small.sizes = {sweep_sizes(small, 0).front()};
  if (is_default_sweep && small.degree == 1) small.sizes.push_back(1024);
  RunLimits limits = setup.interpreter->limits;
  limits.seconds = std::min(limits.seconds, 0.5);
  cpu::Interpreter interpreter(limits, tools.stop());
  if (total_bytes(small, small.sizes[0]) > interpreter.info().memory_bytes) return {};
  Workload workload = source.workload(make_inputs(small, small.sizes[0], ValueMix::timing, setup.seed));
  for (const Launch* launch : workload.sides[0].launches())
    if (volume(launch->grid) > most_blocks) return {};
  return test_within({interpreter, &interpreter, setup.tolerance, setup.seed, setup.assumed, 0.02, true}, source,
                     small);
}

void explain_rounding(Results& results, const Plan& plan) {
  bool is_of_floats =
      results.mismatches ? results.mismatches->max_ulp.has_value() : results.depends_on_order && !results.sizes.empty();
  if (!is_of_floats && !results.needed_tolerance) return;
  int64_t n = results.mismatches ? results.mismatches->n : results.sizes.front();
  // A matrix is too large to follow at the size of a test.
  results.is_reordered = differ_only_in_sums(plan, plan.degree == 1 || n <= 50 ? n : 32);
}

}  // namespace

Results compare_results(const WorkloadSource& source, Device* device, const ComparisonOptions& options,
                        const toolchain::Toolchain& tools) {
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
    hazards.device = DeviceKind::cpu;
    hazards.card = interpreter.info().label();
    return hazards;
  }
  Results results = test_results(setup, source);
  results.device = setup.device.kind();
  results.card = setup.device.info().label();
  if (!gpu) results.timing_obstacle.clear();
  bool is_tested = results.verdict == ResultsVerdict::tested;
  if (is_tested)
    for (const auto& text : options.results.assumed) results.assumptions.push_back({"user", text, false});
  if (has_ptx && source.plan() && results.verdict != ResultsVerdict::unsafe) explain_rounding(results, *source.plan());
  bool is_open = is_tested || (results.verdict == ResultsVerdict::unknown && !results.hazard && !results.mismatches &&
                               (!gpu || results.runs > 0));
  if (!is_open || results.needed_tolerance || results.is_reordered) return results;

  double seconds = options.results.proof_seconds;
  Results proof = !has_ptx           ? Results{.reason = "the input has no PTX"}
                  : !source.plan()   ? Results{.reason = "the prover takes one launch a side"}
                  : seconds == 0     ? Results{.reason = "--proof-time is 0"}
                  : !solver.exists() ? Results{.reason = "there is no solver: install cvc5 or z3"}
                                     : prove_results(setup, *source.plan(), solver, results.sizes, seconds);
  // The proof would assume that a buffer has room for what looks like an overrun.
  if (!space.caveats.empty() && (proof.verdict == ResultsVerdict::proved || proof.verdict == ResultsVerdict::bounded))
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
