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

}  // namespace

void hand_over_contents(RunResult& first, RunResult& second) {
  for (size_t index = 0; index < first.buffers.size(); ++index) {
    BufferResult& own = first.buffers[index];
    if (!own.is_held || second.buffers[index].is_held) continue;
    own.content = std::move(second.buffers[index].first_content);
    own.is_held = false;
    PTXLAB_ASSERT(!own.content.empty());
  }
}

Outcomes run_sides(Device& device, const Workload& workload, const std::array<size_t, 2>& sides,
                   const RunOptions& options, Contents wanted) {
  Outcomes outcomes;
  auto run = [&](size_t turn) {
    RunOptions own = options;
    if (wanted == Contents::differing) own.turn = turn == 0 ? Turn::first : Turn::second;
    outcomes.at(turn) = device.run(workload, sides.at(turn), own);
  };
  bool is_parallel = device.can_run_both(workload);
  if (is_parallel)
    parallel_for(2, run);
  else
    run(0);
  // The other side may yet show a hazard, but that is not worth a second wait, or a GPU's second worker.
  const auto& fault = outcomes[0].fault;
  bool gives_up = fault && (!device.is_interpreter() || fault->kind == Fault::Kind::timed_out);
  if (!is_parallel && !gives_up) run(1);
  if (gives_up && !(outcomes[1].fault && outcomes[1].fault->is_hazard())) outcomes[1] = {};
  if (!outcomes[0].fault && !outcomes[1].fault) hand_over_contents(outcomes[0].value, outcomes[1].value);
  return outcomes;
}

Difference PairRunner::compare(PairOutputs& outputs, const std::array<size_t, 2>& sides) {
  constexpr uint64_t most_marked_bytes = 1 << 20;
  if (setup_.device.is_interpreter()) outputs.marks = &outputs.runs;
  Difference difference = compare_outputs(workload_, outputs, setup_.tolerance);
  if (difference.exists() || setup_.wants_only_faults) return difference;
  std::array<RunResult, 2> marks;
  bool needs_marks = !outputs.marks && difference.met_open_nan && setup_.interpreter &&
                     std::ranges::max(workload_.buffers, {}, &Buffer::size).size <= most_marked_bytes;
  if (!needs_marks && !difference.may_exceed_errors) return difference;
  for (uint64_t run = 1; run <= (needs_marks ? 1 : noisy_runs_); ++run) {
    Outcomes outcomes = run_sides(needs_marks ? *setup_.interpreter : setup_.device, workload_, sides,
                                  {.checks = needs_marks, .noise = needs_marks ? 0 : run});
    if (outcomes[0].fault || outcomes[1].fault) return difference;
    for (size_t side : {0, 1})
      (needs_marks ? marks.at(side) : outputs.noisy.at(side).emplace_back()) = std::move(outcomes.at(side).value);
  }
  if (needs_marks) outputs.marks = &marks;
  difference = compare_outputs(workload_, outputs, setup_.tolerance);
  outputs.marks = nullptr;
  return difference;
}

std::optional<Difference> PairRunner::run(const Inputs& inputs, size_t first, size_t second) {
  workload_ = source_.workload(inputs);
  options_.tolerance = setup_.tolerance;
  PairOutputs outputs;
  faults_.clear();
  // Host code that went wrong settles it, even at a size that is too large to run.
  for (size_t side : {first, second})
    if (const auto& fault = workload_.sides[side].host.fault) faults_.emplace_back(side, *fault);
  bool has_host_fault = !faults_.empty();
  Outcomes outcomes =
      has_host_fault ? Outcomes{} : run_sides(setup_.device, workload_, {first, second}, options_, Contents::differing);
  for (size_t turn = 0; size_t side : {first, second}) {
    if (has_host_fault) break;
    auto& outcome = outcomes.at(turn);
    slowest_run_ = std::max(slowest_run_, outcome.value.seconds);
    // Host code may have made anything of a value that the interpreter cannot vouch for.
    if (const HostActivity& host = workload_.sides[side].host; !host.inexact_cause.empty())
      outcome.value.inexact = {host.inexact_cause + ", which the host reads", host.reads_results_at, false, true,
                               false};
    outputs.runs.at(turn++) = std::move(outcome.value);
    if (outcome.fault) faults_.emplace_back(side, *outcome.fault);
  }
  auto weight = [&](const auto& found) {
    return std::tuple(is_unsafe(found.second, found.first), found.second.kind == Fault::Kind::assertion,
                      found.second.is_hazard());
  };
  if (faults_.size() == 2 && weight(faults_[1]) > weight(faults_[0])) std::swap(faults_[0], faults_[1]);
  if (!faults_.empty()) return std::nullopt;
  Difference difference = compare(outputs, {first, second});
  difference.mismatches.n = inputs.n;
  return difference;
}

std::optional<Difference> PairRunner::run(Inputs& inputs) {
  auto difference = run(inputs, 0, 1);
  // Sizes were guessed without data. Where data decides an address, the interpreter can see how far it goes.
  bool has_made_room = !difference && setup_.interpreter &&
                       std::ranges::any_of(faults_, [](const auto& found) { return found.second.may_be_overrun(); }) &&
                       fit_buffers(*setup_.interpreter, source_, space_, inputs);
  return has_made_room ? run(inputs, 0, 1) : difference;
}

bool PairRunner::is_kernels_fault(const Fault& fault, size_t side) const {
  if (fault.is_of_host)
    return !both_are_faulty() || (fault.kind != Fault::Kind::rejected && !steers_by_guess(space_, workload_));
  const Launch& launch = launch_at(fault, workload_.sides[side]);
  // A side that was stopped might have met the same.
  bool was_stopped =
      std::ranges::any_of(faults_, [](const auto& found) { return found.second.kind == Fault::Kind::timed_out; });
  if (!both_are_faulty() && !was_stopped)
    return !launch.block_is_guess || !launch.block_fits_poorly ||
           std::ranges::all_of(launches_of(workload_),
                               [&](const Launch* other) { return other->block == launch.block; });
  bool is_of_threads = fault.kind == Fault::Kind::race || fault.kind == Fault::Kind::undefined ||
                       fault.kind == Fault::Kind::divergent_barrier;
  bool is_between_blocks = fault.sites.size() > 1 && fault.sites[0].block != fault.sites[1].block;
  return !steers_by_guess(space_, workload_) && !(is_between_blocks && space_.has_blind_grid) &&
         (is_of_threads || (!launch.block_is_guess && fault.kind == Fault::Kind::uninitialised));
}

bool PairRunner::is_unsafe(const Fault& fault, size_t side) const {
  // Where the other side rejects the input with an assertion, it was never meant for either.
  bool is_rejected =
      std::ranges::any_of(faults_, [](const auto& found) { return found.second.kind == Fault::Kind::assertion; });
  // Host code sizes its scratch memory for the inputs that it was written for.
  auto overrun = std::ranges::find(workload_.buffers, fault.buffer, &Buffer::name);
  is_rejected |= both_are_faulty() && !fault.buffer.empty() && overrun != workload_.buffers.end() &&
                 overrun->role == Buffer::Role::scratch;
  return !is_rejected && (fault.is_hazard() && fault.buffer.empty() ? is_kernels_fault(fault, side)
                                                                    : overruns_stated_size(fault, workload_));
}

Results PairRunner::explain_fault(int64_t n) {
  size_t side = faults_.at(0).first;
  Fault named = with_buffer_named(fault(), setup_.device, workload_, side, options_);
  Results results{.verdict = is_unsafe(named, side) ? ResultsVerdict::unsafe : ResultsVerdict::unknown,
                  .reason = ptxlab::explain_fault(named, workload_, side, n),
                  .both_are_faulty = both_are_faulty()};
  if (space_.has_recorded_data && !both_are_faulty()) add_remark(results, join(space_.blind_spots, "; "));
  if (!named.is_hazard()) return results;
  results.hazard = named;
  results.is_hazard_of_baseline = side == 0 && !both_are_faulty();
  if (both_are_faulty() && workload_.sides[0].name != workload_.sides[1].name)
    results.reason += sformat(". {} has a fault on this input too", workload_.sides[1 - side].name);
  bool is_hosted = named.is_of_host || !workload_.sides[side].host.submissions.empty();
  if (results.verdict != ResultsVerdict::unsafe && is_hosted)
    results.reason += "; a guess may be to blame, so check --size and --arg";
  else if (results.verdict != ResultsVerdict::unsafe && named.buffer.empty())
    results.reason += sformat("; a guess may be to blame, so check --block (now {}), --grid, --shared and --arg",
                              volume(launch_at(named, workload_.sides[side]).block));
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
  // A difference of rounding seldom comes down to a few inputs.
  double seconds = shrink_seconds / (difference.is_gross ? 1 : 3);
  shrink(space_, std::move(inputs), [&](Inputs smaller) {
    if (watch.seconds() > seconds || has_failed || !conform(smaller)) return false;
    auto found = run(smaller, 0, 1);
    // A fault costs a GPU its worker.
    has_failed = !found && !setup_.device.is_interpreter();
    if (!found || !(found->exists() || (found->inexact_count > 0 && !difference.exists()))) return false;
    if ((difference.is_gross && !found->is_gross) ||
        (difference.exists() && found->is_of_nan_bits && !difference.is_of_nan_bits))
      return false;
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
  results.is_slight = !difference.is_gross;
  if (is_steady[0] && is_steady[1]) make_small(inputs, difference);
  if (difference.exists() && difference.may_exceed_errors) {
    // A few runs with noise could all fall on one side of a comparison.
    uint64_t usual = std::exchange(noisy_runs_, slowest_run_ < 0.2 ? 24 : 8);
    difference = run(inputs, 0, 1).value_or(Difference{.output = difference.output});
    noisy_runs_ = usual;
    if (!difference.exists()) results.mismatches.reset();
  }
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
  if (difference.may_exceed_errors)
    notes.emplace_back(
        "a GPU's last digits may differ from these, but the gap is far larger than approximate instructions could make "
        "it");
  if (difference.is_of_nan_bits)
    notes.emplace_back(
        "both are NaNs, but arithmetic did not make both, so their bits count; any tolerance, such as --ulp 1, allows "
        "it");
  if (difference.is_in_padding)
    notes.push_back("no member of " + workload.buffers[difference.place->buffer].element.name + " lies in these bytes");
  std::ranges::copy(space_.blind_spots, std::back_inserter(notes));
  auto blocks_of = [](const Launch* launch) { return std::tie(launch->grid, launch->block); };
  if (space_.has_results_by_block &&
      !std::ranges::equal(workload.sides[0].launches(), workload.sides[1].launches(), {}, blocks_of, blocks_of))
    notes.emplace_back("the two have different launches, so results kept per block need not line up");
  results.reason = join(notes, "; ");
  return results;
}

}  // namespace ptxlab::prove
