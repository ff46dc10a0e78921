#include "analysis/faults.hpp"
#include "analysis/prove/testing.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"

namespace ptxlab::prove {
namespace {

constexpr double shrink_seconds = 3;

std::vector<const Launch*> launches_of(const Workload& workload) {
  std::vector<const Launch*> all;
  for (const Side& side : workload.sides) std::ranges::copy(side.launches(), std::back_inserter(all));
  return all;
}

// Whether a wrong guess of ours could make a sound kernel go wrong.
bool steers_by_guess(const InputSpace& space, const Workload& workload) {
  auto steers = [](const Argument& argument) {
    if (argument.is_given) return false;
    return argument.kind == Argument::Kind::scalar
               ? !argument.is_free && !argument.is_size
               : argument.fill == FillKind::range || argument.fill == FillKind::permutation;
  };
  return std::ranges::any_of(space.arguments, steers) ||
         std::ranges::any_of(launches_of(workload), &Launch::block_fits_poorly);
}

bool are_launched_alike(const Side& a, const Side& b) {
  return std::ranges::equal(a.launches(), b.launches(), [](const Launch* first, const Launch* second) {
    return first->grid == second->grid && first->block == second->block;
  });
}

}  // namespace

std::optional<Difference> PairRunner::run(const Inputs& inputs, size_t first, size_t second) {
  workload_ = source_.workload(inputs);
  std::vector<RunResult> outputs;
  faults_.clear();
  for (size_t side : {first, second}) {
    auto outcome = setup_.device.run(workload_, side, options_);
    slowest_run_ = std::max(slowest_run_, outcome.value.seconds);
    outputs.push_back(std::move(outcome.value));
    if (!outcome.fault) continue;
    if (outcome.fault->is_hazard() || faults_.empty()) faults_.emplace_back(side, *outcome.fault);
    if (!outcome.fault->is_hazard()) break;
  }
  if (!faults_.empty()) return std::nullopt;
  Difference difference = compare_outputs(workload_, outputs[0], outputs[1], setup_.tolerance);
  difference.mismatches.n = inputs.n;
  return difference;
}

std::optional<Difference> PairRunner::run(Inputs& inputs) {
  auto difference = run(inputs, 0, 1);
  // Sizes were guessed without data. Where data decides an address, the interpreter can see how far it goes.
  bool has_made_room = !difference && setup_.interpreter && faults_[0].second.may_be_overrun() &&
                       fit_buffers(*setup_.interpreter, source_, space_, inputs);
  return has_made_room ? run(inputs, 0, 1) : difference;
}

bool PairRunner::is_kernels_fault(const Fault& fault, size_t side) const {
  const Launch& launch = launch_at(fault, workload_.sides[side]);
  if (!both_are_faulty())
    return !launch.block_is_guess || !launch.block_fits_poorly ||
           std::ranges::all_of(launches_of(workload_),
                               [&](const Launch* other) { return other->block == launch.block; });
  bool is_of_threads = fault.kind == Fault::Kind::race || fault.kind == Fault::Kind::divergent_barrier;
  return !steers_by_guess(space_, workload_) &&
         (is_of_threads || (!launch.block_is_guess && fault.kind == Fault::Kind::uninitialised));
}

Results PairRunner::explain_fault(int64_t n) {
  size_t side = faults_.at(0).first;
  Fault fault = with_buffer_named(faults_[0].second, setup_.device, workload_, side, options_);
  Results results{.reason = ptxlab::explain_fault(fault, workload_, side, n)};
  bool is_unsafe = overruns_stated_size(fault, workload_);
  if (fault.is_hazard()) {
    results.hazard = fault;
    if (fault.buffer.empty()) is_unsafe = is_kernels_fault(fault, side);
    if (both_are_faulty()) results.reason += sformat(". {} has a fault on this input too", workload_.sides[1].name);
    if (!is_unsafe && fault.buffer.empty()) results.reason += "; a guess may be to blame, so check the launch";
  }
  if (is_unsafe) results.verdict = ResultsVerdict::unsafe;
  return results;
}

bool PairRunner::repeats_itself(const Inputs& inputs, size_t side) {
  bool is_slow = slowest_run_ > 0.25 || total_bytes(space_, inputs.n) > 12 << 20;
  for (int attempt = 0; attempt < (setup_.device.is_interpreter() ? 0 : is_slow ? 1 : 4); ++attempt)
    if (auto difference = run(inputs, side, side); !difference || difference->exists()) return false;
  return true;
}

// A difference that rests on a guess may cease to as the input shrinks. One that does not must stay so.
void PairRunner::make_small(Inputs& inputs, Difference& difference) {
  Stopwatch watch;
  bool has_failed = false;
  Inputs best = inputs;
  shrink(space_, std::move(inputs), [&](Inputs smaller) {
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
                        difference.inexact[0].exists()   ? difference.inexact[0].text()
                        : difference.inexact[1].exists() ? difference.inexact[1].text()
                                                         : "the bits of a NaN")};
  PTXLAB_ASSERT(!difference.output.empty());
  results.verdict = ResultsVerdict::differ;
  results.witness = {.output = difference.output, .baseline = difference.baseline, .candidate = difference.candidate};
  describe_inputs(space_, inputs, *results.witness);
  Workload workload = source_.workload(inputs);
  if (difference.place) results.example = {workload, *difference.place};
  Strings notes;
  for (size_t side : {0, 1})
    if (!is_steady.at(side))
      notes.push_back(workload.sides[side].name +
                      "'s own results vary from run to run, through the order of atomics or a race");
  if (!are_launched_alike(workload.sides[0], workload.sides[1]))
    notes.emplace_back("the two have different launches, so results kept per block need not line up");
  results.reason = join(notes, "; ");
  return results;
}

}  // namespace ptxlab::prove
