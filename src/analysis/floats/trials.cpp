#include "analysis/floats/trials.hpp"

#include "base/error.hpp"

namespace ptxlab::floats {

std::optional<std::array<RunResult, 2>> run_for_real(Device& device, const Workload& workload, uint64_t noise) {
  // With checks the interpreter's threads run in one order, which is that of a run with shadows.
  prove::Outcomes outcomes = prove::run_sides(device, workload, {0, 1}, {.checks = true, .noise = noise});
  if (outcomes[0].fault || outcomes[1].fault) return std::nullopt;
  for (OrFault<RunResult>& outcome : outcomes) restore_contents(workload, outcome.value);
  return std::array{std::move(outcomes[0].value), std::move(outcomes[1].value)};
}

std::optional<Trial> Trials::run(Inputs inputs, const Family& family, bool may_grow) {
  Trial trial{std::move(inputs)};
  trial.workload = source_.workload(trial.inputs);
  size_t side = 0;
  auto outcome = pair_.run_both(trial.workload, {}, &side);
  fault_ = outcome.fault;
  if (fault_ && may_grow && fault_->may_be_overrun() && fit_buffers(*setup_.interpreter, source_, space_, trial.inputs))
    return run(std::move(trial.inputs), family, false);
  if (fault_) {
    fault_text_ = explain_fault(*fault_, trial.workload, side, trial.inputs.n);
    return std::nullopt;
  }
  trial.exact = std::move(outcome.value);
  trial.places = places_of(trial.workload, trial.exact);
  work_ += trial.work();
  if (family.use != Family::Use::near_limits)
    trial.math = compare_math(pair_, trial.workload, trial.exact, trial.places, *setup_.interpreter,
                              family.mix == ValueMix::plain);
  return trial;
}

bool holds_free_floats(const Argument& argument) {
  return argument.kind != Argument::Kind::scalar &&
         (argument.fill == FillKind::data || argument.fill == FillKind::nonzero) &&
         std::ranges::any_of(argument.element.fields, is_float, &Field::type);
}

std::string Trials::describe(const Family& family) const {
  return std::ranges::any_of(space_.arguments, holds_free_floats) ? family.description : "the inputs listed";
}

std::optional<Trial> Trials::attempt(const Family& family, int64_t n) {
  uint64_t seed = setup_.seed * 1000 + 500 + attempts_++;
  Inputs inputs = make_inputs(space_, n, family.mix, seed);
  // A scale that was drawn as 0 would hide all else, so every other trial has the values that are listed.
  Inputs listed = make_inputs(space_, n, ValueMix::timing, seed);
  for (size_t index = 0; index < space_.arguments.size() && attempts_ % 2 == 1; ++index)
    if (space_.arguments[index].kind == Argument::Kind::scalar) inputs.contents[index] = listed.contents[index];
  return attempt(family, std::move(inputs));
}

std::optional<Trial> Trials::attempt(const Family& family, Inputs inputs) {
  fault_.reset();
  if (has_difference() || (setup_.assumed && !setup_.assumed->conform(space_, inputs))) return std::nullopt;
  auto trial = run(std::move(inputs), family, true);
  if (!trial) return trial;
  if (trial->math.verdict == MathVerdict::differ) {
    keep_difference(std::move(*trial), family);
    return std::nullopt;
  }
  if (trial->math.verdict == MathVerdict::unknown) {
    leave_open(trial->math.reason);
    return std::nullopt;
  }
  if (family.use == Family::Use::near_limits) return trial;
  ++runs_;
  sizes_.insert(trial->inputs.n);
  agreed_ += trial->math.agreed;
  for (const cpu::ExactRun& side : trial->exact)
    if (trial->places.empty()) agreed_ += std::ranges::count(side.run.buffers, true, &BufferResult::changed);
  needed_constants_ |= trial->math.needed_constants;
  met_singularity_ |= trial->math.met_singularity;
  return trial;
}

bool Trials::attempt(const prove::Example& example, const prove::Witness& witness) {
  auto outcome = pair_.run_both(example.workload, {});
  if (outcome.fault) return false;
  MathFinding found = compare_math(pair_, example.workload, outcome.value, places_of(example.workload, outcome.value),
                                   *setup_.interpreter, false);
  if (found.verdict == MathVerdict::unknown) leave_open(found.reason);
  if (!found.witness) return true;
  math_ = {.verdict = MathVerdict::differ, .witness = witness};
  math_.witness->output = found.witness->output;
  math_.witness->baseline = found.witness->baseline;
  math_.witness->candidate = found.witness->candidate;
  return true;
}

void Trials::keep_difference(Trial trial, const Family& family) {
  constexpr double most_seconds = 1;
  Stopwatch watch;
  // The difference should stay about as easy to see.
  long double least_gap = std::min(trial.math.gap, 1e-2L) / 4;
  prove::shrink(space_, trial.inputs, [&](Inputs smaller) {
    if (watch.seconds() > most_seconds || (setup_.assumed && !setup_.assumed->conform(space_, smaller))) return false;
    auto found = run(std::move(smaller), {.mix = ValueMix::sparse}, false);
    if (!found || !found->math.witness || found->math.gap < least_gap) return false;
    trial = std::move(*found);
    return true;
  });
  fault_.reset();
  math_ = {.verdict = MathVerdict::differ, .witness = trial.math.witness};
  describe_inputs(space_, trial.inputs, *math_.witness);
  if (runs_ > 0 && !sizes_.contains(trial.inputs.n) && family.mix == ValueMix::plain)
    math_.reason = sformat("they agree at n = {}", short_count(*sizes_.begin()));
}

void Trials::leave_open(const std::string& reason) {
  if (math_.verdict == MathVerdict::tested) math_ = {.reason = reason};
}

void Trials::take_over(const Trials& other, const std::string& description) {
  runs_ += other.runs_;
  work_ += other.work_;
  if (!other.has_difference()) return;
  math_ = other.math_;
  math_.reason = "they agree at the launch listed, but not " + description;
}

prove::Math Trials::verdict() const {
  if (math_.verdict != MathVerdict::tested) return math_;
  if (runs_ == 0) return {.reason = "no test input could be run"};
  if (agreed_ == 0) return {.reason = "no output was a finite number; give other inputs with --arg or --assume"};
  prove::Math math = math_;
  math.reason = sformat("without rounding, no difference in {} at n = {}{}", counted(runs_, "run"),
                        short_count(*sizes_.begin()), sizes_.size() > 1 ? " to " + short_count(*sizes_.rbegin()) : "");
  math.assumptions.push_back({"finite", "the inputs are finite", false});
  if (needed_constants_)
    math.assumptions.push_back({"constants", "a constant stands for any number that rounds to it", false});
  if (met_singularity_) math.assumptions.push_back({"defined", "nothing is divided by zero", false});
  return math;
}

}  // namespace ptxlab::floats
