// How rounding is told from a fault.
//
// Both are called on the same values. Where their bits differ, each is held against precise values: those of the user's
// reference, or of the baseline in float64, or of the baseline's kernel with shadows. The errors of a sample go by the
// rule for kernels, in floats/errors.cpp. That leaves out the worst hundredth, so every element is also looked at for
// an error far beyond the baseline's. Such an outlier is excused if moving the inputs by a few steps moves the precise
// value as far: it then lies at a threshold, or in a sum that cancels.
//
// Real runs cannot tell a poor rounding from other mathematics. A gross error on ordinary inputs is taken for the
// second. Any other large error is a loss of accuracy, and leaves the mathematics unknown, unless the candidate's
// kernel can be run with shadows. If the error is then gone, it was rounding.
#include <cmath>
#include <numeric>
#include <ranges>

#include "analysis/floats/accuracy.hpp"
#include "base/error.hpp"
#include "calls/run.hpp"

namespace ptxlab::calls {
namespace {

constexpr uint64_t most_shadowed_bytes = 512 << 10;

// A float64 run of code that computes in float anyway is no more precise. That shows in values which all fit the real
// type, unless they are so short that they were never rounded.
bool is_more_precise(const Values& precise, const Values& real) {
  if (precise.shape != real.shape || is_float(precise.type) != is_float(real.type)) return false;
  if (!is_float(real.type)) return precise.type == real.type;
  // Beside a narrow type, one rounding of the precise values does no harm.
  if (size_of(real.type) < 4) return true;
  bool are_short = true;
  for (int64_t index = 0, count = precise.count(); index < count; index += count / 1021 + 1) {
    double value = precise.number(index);
    if (!std::isfinite(value)) continue;
    uint64_t bits = encode(real.type, value);
    if (decode(real.type, bits) != value) return true;
    are_short &= (bits & low_bits(fraction_bits(real.type) / 2)) == 0;
  }
  return are_short;
}

// A value that was picked from the inputs, as a maximum is, was never rounded. A zero may be left by cancellation.
bool is_picked(const Values& output, int64_t index, const ValueSet& inputs) {
  return output.number(index) != 0 && std::ranges::any_of(inputs, [&](const Values& input) {
           return input.type == output.type &&
                  std::ranges::any_of(std::views::iota(int64_t{0}, input.count()),
                                      [&](int64_t place) { return input.bits(place) == output.bits(index); });
         });
}

}  // namespace

std::optional<ValueSet> Judge::precise_values(Subject& subject, const Outcome& baseline,
                                              const std::vector<size_t>& wanted) {
  try {
    if (has_float64()) {
      ValueSet precise = subject.call_precisely(wanted);
      has_float64_ = std::ranges::equal(precise, baseline.values, {}, &Values::shape, &Values::shape);
      if (*has_float64_) return precise;
      if (callables_.has_reference) throw Error("the reference returns other arrays than {}", callables_.names[0]);
    }
  } catch (const CallFailure& failure) {
    if (has_float64_.has_value()) return std::nullopt;
    if (callables_.has_reference) throw;
    has_float64_ = false;
    float64_failure_ = failure.what();
  }
  return kernels_ && subject.bytes() <= most_shadowed_bytes ? kernels_->inspect(subject, 0, true).exact : std::nullopt;
}

void Judge::judge_output(Run& run, size_t output, const Values* precise, floats::ErrorPool& pool, size_t number) {
  const Values& baseline = run.of(0, output);
  run.has_precise = precise && is_more_precise(*precise, baseline);
  floats::ErrorPool larger = pool;
  double error = run.has_precise && is_float(baseline.type)
                     ? sample_errors(baseline, run.of(1, output), *precise, output, number, larger)
                     : 0;
  // Either the baseline has no answer on these inputs, or the precise values are of something else.
  if (error > gross_error && !is_usual(run.family)) return;
  if (error > gross_error || !run.has_precise) {
    run.has_precise = false;
    judge_outliers(run, output, baseline, 0);
    return;
  }
  pool = std::move(larger);
  had_precise_ = true;
  judge_outliers(run, output, *precise, error);
  // A narrow type rounds so coarsely that a wrong factor is within a few roundings. But rounding leans no way.
  if (!is_float(baseline.type) || size_of(baseline.type) > 2 || !is_usual(run.family) || is_settled() || run.loses)
    return;
  double bias = bias_of(run.of(1, output), *precise);
  if (std::fabs(bias) <= std::max(2 * baseline.rounding(), 4 * std::fabs(bias_of(baseline, *precise)))) return;
  note_loss(run,
            {AccuracyVerdict::worse,
             sformat("values that are {:.2g}% too {}", 100 * std::fabs(bias), bias > 0 ? "large" : "small")},
            1, output, false);
  run.loses = true;
}

std::vector<Outlier> Judge::unexplained(const Run& run, size_t output, const Values& precise,
                                        std::vector<Outlier> outliers) {
  size_t examined = outliers.size();
  ValueSet inputs = run.subject.current();
  for (uint64_t attempt = 0;
       attempt < (is_float(precise.type) ? 4U : 12U) && 2 * outliers.size() >= examined && !has_lost_gpu_; ++attempt) {
    run.subject.set(nudged(inputs, draws_ + attempt / 2, attempt % 2 == 1));
    std::optional<ValueSet> moved;
    if (run.has_precise)
      moved = precise_values(run.subject, run.outcomes[0], {output});
    else if (auto again = call(run.subject, 0, run.family))
      moved = again->values;
    if (!moved || moved->size() <= output || moved->at(output).shape != precise.shape) continue;
    std::erase_if(outliers, [&](const Outlier& outlier) {
      std::array numbers = {moved->at(output).number(outlier.index), precise.number(outlier.index)};
      double step = numbers[0] == numbers[1] ? 0 : std::fabs(numbers[0] - numbers[1]);
      return is_float(precise.type) ? !std::isfinite(step) || outlier.error <= 4 * step : step != 0;
    });
    // Rounding moves few outputs far, so two tries that move none settle it.
    if (attempt == 1 && outliers.size() == examined && std::cmp_greater_equal(examined, enough_samples)) break;
  }
  if (has_lost_gpu_) return {};
  run.subject.set(inputs);
  if (2 * outliers.size() < examined) outliers.clear();
  return outliers;
}

void Judge::judge_outliers(Run& run, size_t output, const Values& precise, double baseline_error) {
  const Values& baseline = run.of(0, output);
  // Such inputs make ties and exact zeros, where any nudge moves a result far, and a relative error means little.
  bool is_exact = run.family.use == Family::Use::not_for_errors && run.family.mix != ValueMix::very_negative;
  double limit = !run.has_precise ? rounding_limit(baseline) : 16 * std::max(baseline_error, 2 * baseline.rounding());
  // A double may have been worked out in a narrower type, as a Python number from a tensor is.
  for (const Values& input : run.subject.current())
    if (baseline.type == Scalar::f64) limit = std::max(limit, rounding_limit(input));
  if (is_exact || run.family.use != Family::Use::all || (run.has_precise && baseline.count() < enough_samples))
    limit = gross_error;
  Outliers found = find_outliers(baseline, run.of(1, output), precise, std::min(limit, gross_error),
                                 is_exact ? ordinary_sizes_[output] : 0);
  if (found.counts[1] <= 4 * found.counts[0]) return;
  bool is_gross = found.worst[0].relative >= gross_error;
  // An error all over is for the sample to judge.
  if (run.has_precise && !is_gross && found.counts[1] > baseline.count() / 8) return;
  auto left = is_exact ? found.worst : unexplained(run, output, precise, found.worst);
  met_threshold_ |= left.empty() && is_gross;
  if (left.empty() && is_gross && is_ordinary(run.family) && found.counts[1] > baseline.count() / 10 + 4)
    doubt_ = sformat("many values of {} differ, but the least change of the inputs moves them as far", baseline.name);
  if (!left.empty()) note_outlier(run, output, precise, left[0]);
}

void Judge::note_outlier(Run& run, size_t output, const Values& precise, const Outlier& worst) {
  const Values& baseline = run.of(0, output);
  bool is_failure = std::isinf(worst.error);
  auto is_other_mathematics = [&] {
    if (worst.relative < gross_error || run.family.use == Family::Use::near_limits) return false;
    return is_ordinary(run.family) ||
           (!run.has_precise && !is_failure && is_picked(baseline, worst.index, run.subject.current()));
  };
  if (!is_float(baseline.type) && run.family.use != Family::Use::all) {
    if (results_.caveats.empty())
      results_.caveats.push_back({sformat("on {}, they differ in {}, as a tie may make them", run.family.description,
                                          baseline.name_at(worst.index)),
                                  run.witness(output, worst.index)});
  } else if (!is_float(baseline.type) || is_other_mathematics()) {
    note_difference(run, output, worst.index, "");
  } else if (!run.has_precise && !is_failure) {
    std::string gap = sformat("on {}, a relative gap of {:.2g} in {} may or may not be rounding",
                              run.family.description, worst.relative, baseline.name);
    if (run.family.use == Family::Use::near_limits && results_.caveats.empty())
      results_.caveats.push_back({gap, run.witness(output, worst.index)});
    if (run.family.use != Family::Use::near_limits && doubt_.empty()) doubt_ = gap;
  } else {
    std::string what = !is_failure ? sformat("a relative error of {:.2g}", worst.relative)
                       : std::isnan(run.of(1, output).number(worst.index)) ? "NaN"
                                                                           : "infinity";
    note_loss(run,
              {AccuracyVerdict::worse, what, run.witness(output, worst.index),
               run.has_precise ? sformat("{:.10g}", precise.number(worst.index)) : ""},
              worst.relative, output, is_failure);
    run.loses = true;
  }
}

void Judge::note_loss(const Run& run, prove::Accuracy loss, double relative_error, size_t output, bool is_failure) {
  loss.reason += sformat(" on {}", run.family.description);
  if (other_size_agreed_at(run) != 0) loss.reason += " at n = " + short_count(run.subject.n());
  if (run.family.use == Family::Use::near_limits) {
    if (results_.caveats.empty())
      results_.caveats.push_back({sformat("{} gives {}", callables_.names[1], loss.reason), loss.witness});
    return;
  }
  if ((relative_error > rounding_limit(run.of(0, output)) || size_of(run.of(0, output).type) <= 2) &&
      std::ranges::count(unexplained_, run.family.mix, &Family::mix) == 0)
    unexplained_.push_back(run.family);
  // The first family is the most ordinary, but a NaN is worse than any loss.
  if (worse_ && (is_worse_by_failure_ || !is_failure)) return;
  worse_ = std::move(loss);
  is_worse_by_failure_ = is_failure;
}

bool Judge::judge_errors(const Run& run, const floats::ErrorPool& pool) {
  auto summaries = pool.summaries(false);
  if (summaries.empty() || run.family.use != Family::Use::all) return false;
  auto loses = [&](const floats::ErrorSummary& summary, size_t side) {
    return summary.ratio.at(side) > options_.results.error_factor && summary.is_steady.at(side) &&
           !summary.has_failed && std::cmp_greater_equal(pool.fewest_samples(), enough_samples);
  };
  const floats::ErrorSummary& summary =
      *std::ranges::max_element(summaries, {}, [](const floats::ErrorSummary& each) { return each.ratio[1]; });
  errors_.push_back({run.family.name, run.subject.n(), summary.errors[0], summary.errors[1], summary.worst_ulp[0],
                     summary.worst_ulp[1]});
  if (better_.empty() && loses(summary, 0))
    better_ = sformat("{} less error on {}", floats::times_text(summary.ratio[0]), run.family.description);
  if (!loses(summary, 1)) return false;
  const floats::ErrorSample& worst = summary.worst;
  prove::Accuracy loss{
      AccuracyVerdict::worse,
      floats::times_text(summary.errors[0] > 0 ? summary.errors[1] / summary.errors[0] : summary.ratio[1]) +
          " the error"};
  // The example may be of an earlier run, whose inputs are gone.
  if (auto index = static_cast<int64_t>(worst.place.offset);
      run.of(1, worst.place.buffer).bits(index) == worst.bits[1]) {
    loss.witness = run.witness(worst.place.buffer, index);
    loss.exact = sformat("{:.10g}", worst.exact.high);
  }
  // A loss all over says more than its worst element.
  if (run.loses && worse_ && !is_worse_by_failure_ && worse_->reason.starts_with("a relative error") &&
      contains(worse_->reason, run.family.description))
    worse_.reset();
  note_loss(run, std::move(loss), summary.errors[1], worst.place.buffer, false);
  return true;
}

void Judge::try_shadows(Subject& subject) {
  if (!kernels_ || is_settled() || results_.verdict != ResultsVerdict::differ || subject.bytes() > most_shadowed_bytes)
    return;
  std::vector<Family> families = unexplained_;
  families.push_back(floats::ordinary);
  std::set<ValueMix> explained;
  for (const Family& family : families) {
    // Shadows explain an error only where it shows.
    bool loses = try_family(subject, family);
    auto baseline = is_settled() ? std::nullopt : call(subject, 0, family);
    auto exact = baseline ? kernels_->inspect(subject, 1, true).exact : std::nullopt;
    if (!exact) return;
    std::vector<size_t> all(exact->size());
    std::iota(all.begin(), all.end(), 0);
    auto precise = precise_values(subject, *baseline, all);
    if (!precise || precise->size() != exact->size()) return;
    Run run{subject, family, {Outcome{*precise}, Outcome{*exact}}, true};
    // A constant in the code has been rounded, and an error in it may be magnified.
    double limit = 2e-5;
    for (const Values& values : baseline->values) limit = std::max(limit, 2 * values.rounding());
    for (size_t output = subject.current().size(); output < exact->size(); ++output) {
      if (!is_more_precise(precise->at(output), baseline->values[output]) &&
          precise->at(output).view() != exact->at(output).view())
        return;
      Outliers found = find_outliers(precise->at(output), exact->at(output), precise->at(output), limit,
                                     family.use == Family::Use::all ? 0 : ordinary_sizes_[output]);
      if (found.worst.empty()) continue;
      if (auto left =
              family.use == Family::Use::all ? unexplained(run, output, precise->at(output), found.worst) : found.worst;
          !left.empty())
        note_difference(run, output, left[0].index, "with no rounding");
      if (is_settled()) return;
      loses = false;
    }
    was_shadowed_ = true;
    if (loses) explained.insert(family.mix);
    std::erase_if(unexplained_, [&](const Family& each) { return explained.contains(each.mix); });
  }
}

}  // namespace ptxlab::calls
