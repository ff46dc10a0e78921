#include "analysis/floats/accuracy.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/parallel.hpp"

namespace ptxlab::floats {
namespace {

constexpr double shrink_seconds = 1;

// To three digits, and away from zero.
long double rounded_out(long double value) {
  long double step = std::pow(10.0L, std::floor(std::log10(std::fabs(value))) - 2);
  return std::copysign(std::ceil(std::fabs(value) / step) * step, value);
}

// The place of the one float in a buffer that is not zero, if the inputs have been made that small.
std::optional<Place> lone_input(const InputSpace& space, const Inputs& inputs) {
  std::vector<Place> found;
  for (size_t index = 0; index < space.arguments.size(); ++index) {
    const Argument& argument = space.arguments[index];
    if (argument.kind != Argument::Kind::buffer || argument.fill != FillKind::data) continue;
    argument.element.each_scalar(inputs.contents[index].size(), [&](uint64_t offset, const Field& field) {
      if (read_scalar(inputs.contents[index], offset, field.type) != 0) found.push_back({index, offset, field.type});
    });
  }
  return found.size() == 1 && is_float(found[0].type) ? std::optional(found[0]) : std::nullopt;
}

prove::Witness witness_of(const InputSpace& space, const Inputs& inputs, const Workload& workload,
                          const ErrorSample& sample) {
  std::string output = name_at(workload, sample.place);
  prove::Witness witness{.output = output,
                         .baseline = prove::named_value(output, sample.place.type, sample.bits[0]),
                         .candidate = prove::named_value(output, sample.place.type, sample.bits[1])};
  describe_inputs(space, inputs, witness);
  return witness;
}

}  // namespace

std::string times_text(double ratio) {
  return sformat("{:.{}g}x", ratio, ratio < 100 ? 2 : ratio < 1e6 ? static_cast<int>(std::log10(ratio)) + 1 : 1);
}

bool AccuracyMeter::add_samples(const Trial& trial, size_t run, ErrorPool& pool) {
  // Noise is spread over four times an instruction's stated limit, and a GPU's usual error is about a quarter of that
  // limit.
  constexpr long double noise_to_error = 0.1;
  Device& device = trials_.setup().device;
  auto real = run_for_real(device, trial.workload);
  if (!real) return false;
  std::optional<std::array<RunResult, 2>> noisy;
  for (const RunResult& side : *real) {
    if (!device.is_interpreter() || !side.inexact.exists() || side.inexact.is_thread_order) continue;
    approximation_ = side.inexact.text();
    if (!noisy) noisy = run_for_real(device, trial.workload, run + 1);
  }
  for (const Place& place : trial.places) {
    if (!is_float(place.type) || !is_compared(trial.workload, place.buffer, (*real)[0], (*real)[1])) continue;
    ErrorSample sample{run,
                       place,
                       exact_at(trial.exact.at(trial.math.more_exact_side), place),
                       {bits_at((*real)[0], place), bits_at((*real)[1], place)}};
    for (size_t side = 0; noisy && side < 2; ++side) {
      long double moved =
          std::fabs(decode(place.type, bits_at(noisy->at(side), place)) - decode(place.type, sample.bits.at(side)));
      sample.unknown.at(side) = std::isfinite(moved) ? noise_to_error * moved : 0;
    }
    pool.add(sample);
  }
  return true;
}

bool AccuracyMeter::loses(const ErrorSummary& summary, size_t side) const {
  return (side == 1 && summary.has_failed) || (summary.ratio.at(side) > factor_ && summary.is_steady.at(side));
}

void AccuracyMeter::measure(const Family& family, Trial first) {
  constexpr size_t enough_samples = 32;
  int64_t n = first.inputs.n;
  bool wants_errors = family.use != Family::Use::not_for_errors;
  ErrorPool pool;
  std::vector<Trial> runs;
  auto needs_more = [&] {
    auto summaries = pool.summaries(true);
    if (!wants_errors || summaries.empty() || std::ranges::any_of(summaries, &ErrorSummary::has_failed)) return false;
    bool is_close = std::ranges::any_of(summaries, [&](const ErrorSummary& each) {
      return (!worse_ && each.ratio[1] > factor_ / 2) || (!worse_ && better_.empty() && each.ratio[0] > factor_);
    });
    bool has_few = pool.fewest_samples() < enough_samples;
    return runs.size() < (is_close ? has_few ? 12U : 4U : has_few && runs[0].work() < 100'000 ? 4U : 1U);
  };
  for (std::optional<Trial> next = std::move(first); next && add_samples(*next, runs.size(), pool);
       next = trials_.attempt(family, n)) {
    runs.push_back(std::move(*next));
    if (!needs_more()) break;
  }
  auto measured = pool.summaries(false);
  auto feared = pool.summaries(true);
  if (measured.empty()) return;
  size_t worst =
      std::ranges::max_element(measured, {}, [](const ErrorSummary& each) { return each.ratio[1]; }) - measured.begin();
  const ErrorSummary& summary = measured[worst];
  bool is_worse = wants_errors ? loses(summary, 1) && loses(feared[worst], 1) : summary.has_failed;
  auto describe = [&] {
    const Trial& trial = runs[summary.worst.run];
    return summary.has_failed ? describe_failure(family, trial, summary) : describe_loss(family, trial, summary);
  };
  if (family.use == Family::Use::near_limits) {
    if (!is_worse || caveat_ || worse_) return;
    prove::Accuracy found = describe();
    caveat_ = {sformat("{} gives {}", runs[0].workload.sides[1].name, found.reason), found.witness};
    return;
  }
  if (wants_errors || is_worse)
    errors_.push_back(
        {family.name, n, summary.errors[0], summary.errors[1], summary.worst_ulp[0], summary.worst_ulp[1]});
  // The first family is the most ordinary, but a NaN is worse than any loss.
  if (is_worse && (!worse_ || (summary.has_failed && !has_failure_))) {
    worse_ = describe();
    has_failure_ = summary.has_failed;
  }
  for (size_t index = 0; index < measured.size() && wants_errors; ++index) {
    rests_on_approximation_ |= loses(measured[index], 1) != loses(feared[index], 1);
    if (better_.empty() && loses(measured[index], 0) && loses(feared[index], 0))
      better_ = sformat("{} less error on {}", times_text(measured[index].ratio[0]), trials_.describe(family));
  }
}

void AccuracyMeter::take_over(const AccuracyMeter& other, const std::string& description) {
  if (worse_ || !other.worse_) return;
  worse_ = other.worse_;
  worse_->reason += ", " + description;
  errors_.insert(errors_.end(), other.errors_.begin(), other.errors_.end());
}

// The line that most of the candidate's error at these places is put down to, as " (line 12)".
std::string AccuracyMeter::place_of_error(const Workload& workload, const std::vector<Place>& places) const {
  auto outcome = trials_.pair().run(workload, 1, {.steers = false});
  if (outcome.fault) return {};
  std::map<std::string, long double> shares;
  for (const Place& place : places) {
    const cpu::ShadowedOutput* shadow = shadow_at(outcome.value, place);
    if (!shadow) continue;
    long double error = ErrorSample{0, place, shadow->value, {bits_at(outcome.value.run, place)}}.error(0);
    shares[outcome.value.error_places[shadow->error_place]] += error * error;
  }
  auto most = std::ranges::max_element(shares, {}, [](const auto& share) { return share.second; });
  return most == shares.end() || most->first.empty() || most->second == 0 ? "" : " (" + most->first + ")";
}

prove::Accuracy AccuracyMeter::describe_loss(const Family& family, const Trial& trial,
                                             const ErrorSummary& summary) const {
  std::vector<Place> places = trial.places;
  std::erase_if(places, [&](const Place& place) { return place.buffer != summary.worst.place.buffer; });
  // The example keeps just the inputs that its output comes from.
  const prove::Setup& setup = trials_.setup();
  const Place& shown = summary.worst.place;
  Stopwatch watch;
  Inputs needed = prove::shrink(trials_.space(), trial.inputs, [&](Inputs fewer) {
    if (watch.seconds() > shrink_seconds / 4 || fewer.n != trial.inputs.n ||
        (setup.assumed && !setup.assumed->conform(trials_.space(), fewer)))
      return false;
    Workload workload = trials_.source().workload(fewer);
    auto real = run_for_real(setup.device, workload);
    if (!real || std::array{bits_at((*real)[0], shown), bits_at((*real)[1], shown)} != summary.worst.bits) return false;
    auto exact = trials_.pair().run(workload, trial.math.more_exact_side, {});
    return !exact.fault && exact_at(exact.value, shown).high == summary.worst.exact.high;
  });
  double ratio = summary.errors[0] > 0 ? summary.errors[1] / summary.errors[0] : summary.ratio[1];
  return {AccuracyVerdict::worse,
          sformat("{} the error on {}{}", times_text(ratio), trials_.describe(family),
                  place_of_error(trial.workload, places)),
          witness_of(trials_.space(), needed, trial.workload, summary.worst),
          sformat("{:.{}g}", summary.worst.exact.high, summary.worst.place.type == Scalar::f64 ? 19 : 10)};
}

prove::Accuracy AccuracyMeter::describe_failure(const Family& family, const Trial& trial,
                                                const ErrorSummary& summary) const {
  const prove::Setup& setup = trials_.setup();
  const InputSpace& space = trials_.space();
  Inputs inputs = trial.inputs;
  ErrorSample sample = summary.worst;
  Stopwatch watch;
  auto still_fails = [&](Inputs other) {
    if (setup.assumed && !setup.assumed->conform(space, other)) return false;
    Workload workload = trials_.source().workload(other);
    auto real = run_for_real(setup.device, workload);
    auto failing = std::ranges::find_if(trial.places, [&](const Place& place) {
      return real && is_float(place.type) &&
             place.offset + size_of(place.type) <= (*real)[1].buffers[place.buffer].content.size() &&
             std::isfinite(decode(place.type, bits_at((*real)[0], place))) &&
             !std::isfinite(decode(place.type, bits_at((*real)[1], place)));
    });
    if (failing == trial.places.end()) return false;
    inputs = std::move(other);
    sample = {0, *failing, {}, {bits_at((*real)[0], *failing), bits_at((*real)[1], *failing)}};
    return true;
  };
  // Made small, an input near the limits could turn into an ordinary one, or the other way round.
  if (family.use != Family::Use::near_limits)
    prove::shrink(space, inputs,
                  [&](const Inputs& smaller) { return watch.seconds() < shrink_seconds && still_fails(smaller); });
  std::string when = "on " + trials_.describe(family);
  if (auto lone = family.use == Family::Use::all ? lone_input(space, inputs) : std::nullopt) {
    auto fails_at = [&](long double value) {
      Inputs other = inputs;
      write_scalar(other.contents[lone->buffer], lone->offset, lone->type, encode(lone->type, value));
      return still_fails(std::move(other));
    };
    long double failing = decode(lone->type, read_scalar(inputs.contents[lone->buffer], lone->offset, lone->type));
    long double passing = 0;
    for (int step = 0; step < 20; ++step) {
      long double middle = (passing + failing) / 2;
      (fails_at(middle) ? failing : passing) = middle;
    }
    if (passing != 0 && fails_at(rounded_out(failing)))
      when = sformat("once an input passes {:g}", rounded_out(failing));
  }
  Workload workload = trials_.source().workload(inputs);
  auto exact = trials_.pair().run(workload, trial.math.more_exact_side, {});
  bool is_nan = std::isnan(decode(sample.place.type, sample.bits[1]));
  return {AccuracyVerdict::worse,
          sformat("{} {}{}", is_nan ? "NaN" : "infinity", when, place_of_error(workload, {sample.place})),
          witness_of(space, inputs, workload, sample),
          exact.fault ? "" : sformat("{:.10g}", exact_at(exact.value, sample.place).high)};
}

prove::Accuracy AccuracyMeter::verdict() const {
  prove::Accuracy accuracy;
  if (worse_)
    accuracy = *worse_;
  else if (errors_.empty())
    accuracy.reason = "no output is a float, or the baseline gets none right";
  else if (rests_on_approximation_)
    accuracy.reason = sformat("that depends on {}, which only a GPU can tell", approximation_);
  else if (!better_.empty())
    accuracy = {AccuracyVerdict::better, better_};
  else
    accuracy = {AccuracyVerdict::same, sformat("within {:g}x of the baseline's error on {} of input", factor_,
                                               counted(std::ssize(errors_), "kind"))};
  accuracy.errors = errors_;
  return accuracy;
}

}  // namespace ptxlab::floats
