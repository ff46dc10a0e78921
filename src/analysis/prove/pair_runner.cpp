#include "analysis/faults.hpp"
#include "analysis/prove/testing.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"

namespace ptxlab::prove {
namespace {

constexpr double shrink_seconds = 3;

// Whether a wrong guess of ours could make a sound kernel go wrong.
bool steers_by_guess(const Plan& plan) {
  return std::ranges::any_of(plan.arguments,
                             [](const Argument& argument) {
                               if (argument.is_given) return false;
                               return argument.kind == Argument::Kind::scalar
                                          ? !argument.is_free && !argument.is_size
                                          : argument.fill == FillKind::range || argument.fill == FillKind::permutation;
                             }) ||
         std::ranges::any_of(plan.kernels, &KernelPlan::block_fits_poorly);
}

}  // namespace

std::optional<Difference> PairRunner::run(const Inputs& inputs, size_t first, size_t second) {
  Workload workload = make_workload(plan_, inputs);
  std::vector<RunResult> outputs;
  failures_.clear();
  for (size_t kernel : {first, second}) {
    auto request = request_for(workload, kernel, guard_);
    auto outcome = setup_.device.run(request);
    slowest_run_ = std::max(slowest_run_, outcome.value.seconds);
    outputs.push_back(std::move(outcome.value));
    if (!outcome.failure) continue;
    bool is_hazard = ptxlab::is_hazard(*outcome.failure);
    if (is_hazard || failures_.empty()) failures_.emplace_back(std::move(request), *outcome.failure);
    if (!is_hazard) break;
  }
  if (!failures_.empty()) return std::nullopt;
  Difference difference = compare_outputs(plan_, workload, outputs[0], outputs[1], setup_.tolerance);
  difference.mismatches.n = inputs.n;
  return difference;
}

// Sizes were guessed without data. Where data decides an address, the interpreter can see how far it goes.
bool PairRunner::make_room(const Inputs& inputs) {
  return setup_.interpreter && ran_over(failures_[0].second) && fit_buffers(*setup_.interpreter, plan_, inputs);
}

std::optional<Difference> PairRunner::run(const Inputs& inputs) {
  auto difference = run(inputs, 0, 1);
  return difference || !make_room(inputs) ? difference : run(inputs, 0, 1);
}

bool PairRunner::is_kernels_fault(const Fault& failure, size_t kernel) const {
  const auto& kernels = plan_.kernels;
  if (!both_are_faulty())
    return !kernels[kernel].block_is_guess || kernels[0].block == kernels[1].block ||
           !kernels[kernel].block_fits_poorly;
  bool is_of_threads = failure.kind == Fault::Kind::race || failure.kind == Fault::Kind::divergent_barrier;
  return !steers_by_guess(plan_) &&
         (is_of_threads || (!kernels[kernel].block_is_guess && failure.kind == Fault::Kind::uninitialised));
}

Results PairRunner::explain_failure(int64_t n) {
  const auto& [request, failure] = failures_.at(0);
  auto trouble = explain_fault(setup_.device, plan_, n, request, failure);
  Results results{.reason = trouble.message};
  bool is_unsafe = trouble.is_kernels_fault;
  if (is_hazard(failure)) {
    results.hazard = failure;
    if (failure.buffer.empty()) is_unsafe = is_kernels_fault(failure, request.workload.launches[0].module);
    if (both_are_faulty()) results.reason += sformat(". {} has a fault on this input too", plan_.kernels[1].name);
    if (!is_unsafe && failure.buffer.empty()) results.reason += "; a guess may be to blame, so check the launch";
  }
  if (is_unsafe) results.verdict = ResultsVerdict::unsafe;
  return results;
}

bool PairRunner::repeats_itself(const Inputs& inputs, size_t kernel) {
  bool is_slow = slowest_run_ > 0.25 || total_bytes(plan_, inputs.n) > 12 << 20;
  for (int attempt = 0; attempt < (setup_.device.is_interpreter() ? 0 : is_slow ? 1 : 4); ++attempt)
    if (auto difference = run(inputs, kernel, kernel); !difference || difference->exists()) return false;
  return true;
}

// A difference that rests on a guess may cease to as the input shrinks. One that does not must stay so.
void PairRunner::make_small(Inputs& inputs, Difference& difference) {
  Stopwatch watch;
  bool has_failed = false;
  Inputs best = inputs;
  shrink(plan_, std::move(inputs), [&](Inputs smaller) {
    if (watch.seconds() > shrink_seconds || has_failed || !conform(smaller)) return false;
    auto found = run(smaller, 0, 1);
    // A fault costs a GPU its worker.
    has_failed = !found && !setup_.device.is_interpreter();
    if (!found || !(found->exists() || (found->inexact_count > 0 && !difference.exists()))) return false;
    difference = *found;
    best = std::move(smaller);
    return true;
  });
  inputs = std::move(best);
}

Results PairRunner::explain_difference(Inputs inputs, Difference difference) {
  Results results{.mismatches = difference.exists() ? difference.mismatches : std::optional<Mismatches>()};
  std::array<bool, 2> is_steady = {repeats_itself(inputs, 0), repeats_itself(inputs, 1)};
  if (!is_steady[0] && !is_steady[1]) {
    results.reason = "each kernel's own results vary from run to run, through the order of atomics or a race";
    if (difference.mismatches.max_ulp) results.reason += "; allow for rounding with --rtol or --atol";
    return results;
  }
  if (is_steady[0] && is_steady[1]) make_small(inputs, difference);
  if (!difference.exists())
    return {.reason =
                sformat("they may differ in {}, but that depends on {}, which only a GPU can tell", difference.output,
                        !difference.inexact[0].empty()   ? difference.inexact[0]
                        : !difference.inexact[1].empty() ? difference.inexact[1]
                                                         : "the bits of a NaN")};
  results.verdict = ResultsVerdict::differ;
  results.witness = {.output = difference.output, .baseline = difference.baseline, .candidate = difference.candidate};
  describe_inputs(plan_, inputs, *results.witness);
  if (difference.place) results.example = {make_workload(plan_, inputs), *difference.place};
  Strings notes;
  for (size_t kernel : {0, 1})
    if (!is_steady.at(kernel))
      notes.push_back(plan_.kernels[kernel].name +
                      "'s own results vary from run to run, through the order of atomics or a race");
  if (plan_.kernels[0].grid != plan_.kernels[1].grid || plan_.kernels[0].block != plan_.kernels[1].block)
    notes.emplace_back("the two have different launches, so results kept per block need not line up");
  results.reason = join(notes, "; ");
  return results;
}

}  // namespace ptxlab::prove
