// Calls both sides, finds the differences that need no precise values, and draws the conclusion.
#include "calls/judge.hpp"

#include <cmath>

#include "analysis/floats/verdicts.hpp"
#include "base/error.hpp"
#include "calls/run.hpp"

namespace ptxlab::calls {

void Judge::note_fault(size_t side, const std::string& circumstances, const Fault& fault) {
  has_lost_gpu_ = true;
  std::string reason = sformat("{} faulted on the GPU {}: {}", callables_.names.at(side), circumstances, fault.message);
  // An assertion says which inputs a kernel is not for.
  if (side == 0 || fault.kind == Fault::Kind::assertion) {
    obstacle_ = reason + "; say with assume= which inputs are valid";
    return;
  }
  results_.verdict = ResultsVerdict::unsafe;
  results_.reason = reason;
  results_.hazard = fault;
}

std::optional<Outcome> Judge::call(Subject& subject, size_t side, const Family& family) {
  std::string circumstances =
      sformat("{}on {}", callables_.takes_sizes ? "at n = " + short_count(subject.n()) + " " : "", family.description);
  try {
    return subject.call(side, family.description);
  } catch (const FaultError& error) {
    note_fault(side, circumstances, error.fault);
  } catch (const CallFailure& failure) {
    if (results_.runs == 0) throw;
    std::string what = sformat("{} raises an exception {}: {}", callables_.names[1], circumstances, failure.what());
    // To refuse a size is to say what it is for.
    if (side == 1 && family.use != Family::Use::near_limits && std::ranges::count(results_.sizes, subject.n()) > 0)
      obstacle_ = what + "; say with assume= which inputs are valid";
    else if (side == 1 && results_.caveats.empty())
      results_.caveats.push_back({what});
  }
  return std::nullopt;
}

ValueSet Judge::values_for(Subject& subject, const Family& family) {
  uint64_t seed = options_.seed * 1000 + draws_++;
  if (family.mix == given_inputs.mix) return subject.given();
  if (std::string_view(family.name) == nearly_the_same.name) return nearly(subject.current(), seed);
  return draw(is_ordinary(family) ? subject.with_other_integers() : subject.given(), family.mix, conditions_,
              subject.n(), seed);
}

bool Judge::try_family(Subject& subject, const Family& family) {
  floats::ErrorPool pool;
  for (size_t number = 0; !is_settled(); ++number) {
    subject.set(values_for(subject, family));
    auto baseline = call(subject, 0, family);
    auto candidate = baseline ? call(subject, 1, family) : std::nullopt;
    if (!candidate) break;
    ++results_.runs;
    if (std::ranges::count(results_.sizes, subject.n()) == 0) results_.sizes.push_back(subject.n());
    Run run{subject, family, {std::move(*baseline), std::move(*candidate)}};
    for (const Outcome& outcome : run.outcomes)
      has_outputs_ |= !std::ranges::equal(outcome.values, subject.current(), {}, &Values::bytes, &Values::bytes);
    has_varied_ |= std::ranges::any_of(subject.given(), [&](const Values& values) {
      return is_float(values.type) || conditions_.is_about(values.name);
    });
    bool has_more = compare(run, pool, number) && family.use == Family::Use::all;
    auto summaries = pool.summaries(false);
    bool is_close = std::ranges::any_of(summaries, [&](const floats::ErrorSummary& each) {
      return std::ranges::max(each.ratio) > options_.results.error_factor / 2 && !each.has_failed;
    });
    auto samples = static_cast<int64_t>(std::min<size_t>(pool.fewest_samples(), INT32_MAX));
    // A clear case needs few runs, and a verdict of worse or better needs enough samples and more than one run.
    bool needs_more =
        samples < 8 * enough_samples && (number < 2 || (is_close && (number < 3 || samples < enough_samples)));
    if (has_more && needs_more && is_drawn(family) && std::cmp_less(number, 2 * enough_samples)) continue;
    run.loses |= !is_settled() && judge_errors(run, pool);
    if (!is_settled() && !run.loses) agreed_at_.emplace(family.mix, subject.n());
    return run.loses;
  }
  return false;
}

bool Judge::have_same_structure(const Run& run) {
  auto describe = [&](size_t side) {
    Strings types;
    for (size_t output = run.subject.current().size(); output < run.outcomes.at(side).values.size(); ++output)
      types.push_back(run.of(side, output).name + ": " + run.of(side, output).type_text());
    return types.empty() ? "nothing" : join(types, ", ");
  };
  if (describe(0) == describe(1)) return true;
  results_.verdict = ResultsVerdict::differ;
  results_.witness.reset();
  results_.mismatches.reset();
  results_.reason =
      sformat("{} returns {}, and {} returns {}", callables_.names[0], describe(0), callables_.names[1], describe(1));
  math_ = {MathVerdict::differ, results_.reason};
  return false;
}

void Judge::note_bits(const Run& run, size_t output, const BitDifference& bits) {
  results_.verdict = ResultsVerdict::differ;
  results_.witness = run.witness(output, bits.worst);
  results_.mismatches = bits.mismatches;
  results_.mismatches->n = run.subject.n();
  results_.reason = sformat("on {}", run.family.description);
}

int64_t Judge::other_size_agreed_at(const Run& run) const {
  auto found = agreed_at_.find(run.family.mix);
  return found == agreed_at_.end() || found->second == run.subject.n() ? 0 : found->second;
}

void Judge::note_difference(const Run& run, size_t output, int64_t index, std::string reason) {
  if (reason.empty() && answers_.contains(digest_of(run.of(1, output).view())))
    reason = callables_.names[1] + " gives what it gave for other values";
  Strings remarks = {sformat("on {}{}", run.family.description,
                             callables_.takes_sizes ? " at n = " + short_count(run.subject.n()) : "")};
  if (!reason.empty()) remarks.insert(remarks.begin(), reason);
  if (int64_t n = other_size_agreed_at(run); n != 0) remarks.push_back("they agree at n = " + short_count(n));
  math_ = {MathVerdict::differ, join(remarks, "; "), {}, run.witness(output, index)};
}

bool Judge::is_plainly_different(const Run& run, size_t output, const BitDifference& bits) {
  for (size_t side : {1, 0}) {
    const ValueSet& inputs = run.subject.current();
    if (bits.unwritten.at(side) >= 0 && output >= inputs.size()) {
      note_difference(run, output, bits.unwritten.at(side), callables_.names.at(side) + " leaves it unwritten");
      (side == 0 ? math_->witness->baseline : math_->witness->candidate).value = "unwritten";
    } else if (output < inputs.size() && run.of(1 - side, output).bytes == inputs[output].bytes &&
               is_usual(run.family) && bits.mismatches.max_relative > rounding_limit(inputs[output])) {
      note_difference(run, output, bits.worst,
                      sformat("only {} changes its argument {}", callables_.names.at(side), inputs[output].name));
    }
    if (math_) return true;
  }
  if (!has_floats(run.outcomes[0].values)) note_difference(run, output, bits.worst, "");
  return math_.has_value();
}

bool Judge::is_random(const Run& run, size_t output) {
  if (std::exchange(is_steady_, true)) return false;
  auto again = call(run.subject, 0, run.family);
  if (!again || again->values.size() <= output || again->values[output].shape != run.of(0, output).shape)
    return is_settled();
  const Values& first = run.of(0, output);
  BitDifference bits = compare_bits(first, again->values[output], {run.outcomes[0].poison, again->poison}, {});
  if (bits.worst >= 0 &&
      find_outliers(first, again->values[output], first, gross_error, 0).counts[1] > first.count() / 100)
    obstacle_ = sformat("{}'s own results vary from call to call; if it draws random numbers, seed them inside it",
                        callables_.names[0]);
  return is_settled();
}

bool Judge::compare(Run& run, floats::ErrorPool& pool, size_t number) {
  if (!have_same_structure(run)) return false;
  std::vector<size_t> unequal;
  for (size_t output = 0; output < run.outcomes[0].values.size(); ++output) {
    if (run.of(0, output).bytes == run.of(1, output).bytes) continue;
    if (is_ordinary(run.family)) ordinary_sizes_.emplace(output, mean_size(run.of(0, output), run.of(0, output).type));
    BitDifference bits = compare_bits(run.of(0, output), run.of(1, output),
                                      {run.outcomes[0].poison, run.outcomes[1].poison}, options_.results.tolerance);
    results_.needed_tolerance |= bits.needed_tolerance;
    // Once errors are being gathered, a run in which they agree is a sample too.
    if (bits.worst < 0 && !bits.needed_tolerance && (number == 0 || !is_float(run.of(0, output).type))) continue;
    if (is_random(run, output)) return false;
    unequal.push_back(output);
    if (bits.worst < 0) continue;
    bool is_plain = is_plainly_different(run, output, bits);
    if (is_plain || !results_.witness) note_bits(run, output, bits);
    if (is_plain) return false;
  }
  auto precise = unequal.empty() ? std::nullopt : precise_values(run.subject, run.outcomes[0], unequal);
  for (size_t output : unequal)
    if (!is_settled()) judge_output(run, output, precise ? &precise->at(output) : nullptr, pool, number);
  if (is_settled()) return false;
  if (run.family.mix == given_inputs.mix)
    for (size_t output = run.subject.current().size(); output < run.outcomes[1].values.size(); ++output)
      answers_.insert(digest_of(run.of(1, output).view()));
  return !unequal.empty() && !run.loses;
}

void Judge::look_for_hazards(Subject& subject) {
  for (size_t side = 0; side < 2 && kernels_ && !has_lost_gpu_; ++side) {
    Inspection found;
    try {
      subject.set(subject.given());
      found = kernels_->inspect(subject, side, false);
    } catch (const FaultError& error) {
      note_fault(side, "at n = " + short_count(subject.n()), error.fault);
    } catch (const CallFailure&) {
      return;
    }
    if (!found.hazard) continue;
    std::string reason =
        sformat("{}{}'s kernel {}: {}", callables_.takes_sizes ? "at n = " + short_count(subject.n()) + ", " : "",
                callables_.names.at(side), found.kernel, found.hazard->message);
    if (side == 0) {
      results_.caveats.push_back({reason});
      continue;
    }
    results_ = {.verdict = ResultsVerdict::unsafe,
                .reason = reason,
                .caveats = results_.caveats,
                .runs = results_.runs,
                .hazard = found.hazard};
  }
}

prove::Results Judge::conclusion() const {
  prove::Results results = results_;
  std::ranges::sort(results.sizes);
  if (results.verdict != ResultsVerdict::unsafe && !math_ && (!obstacle_.empty() || results.runs == 0))
    results = {.reason = obstacle_.empty() ? "they could not be called" : obstacle_, .runs = results.runs};
  if (results.verdict == ResultsVerdict::tested && !has_outputs_)
    results = {.reason = "neither returns anything or changes an argument, so there is nothing to compare",
               .runs = results.runs};
  if (results.verdict == ResultsVerdict::tested && !has_varied_) {
    results.sizes.clear();
    results.reason =
        "no difference on the given inputs; no argument is an array of floats, so no other values were tried";
  }
  if (results.verdict == ResultsVerdict::unsafe) {
    results.witness.reset();
    results.mismatches.reset();
  }
  for (const std::string& text : options_.results.assumed) results.assumptions.push_back({"user", text, false});
  bool is_by_bits = results.verdict != ResultsVerdict::differ &&
                    !(results.verdict == ResultsVerdict::tested && results.needed_tolerance);
  if (is_by_bits) {
    floats::follow_bits(results);
    return results;
  }
  if (math_) {
    results.math = math_;
    results.accuracy = prove::Accuracy{.reason = "the mathematics differs"};
    return results;
  }
  std::string measure = !had_precise_                  ? "the baseline's own results"
                        : callables_.has_reference     ? "the reference"
                        : has_float64_.value_or(false) ? "the baseline in float64"
                                                       : "the baseline's kernel with no rounding";
  results.math =
      prove::Math{MathVerdict::tested,
                  sformat("no difference beyond rounding in {}, against {}{}{}", counted(results.runs, "run"), measure,
                          was_shadowed_ ? "; the candidate's kernel was also run with no rounding" : "",
                          met_threshold_ ? "; some outputs lie at thresholds, where one rounding decides" : ""),
                  {{"finite", "the inputs are finite", false}}};
  if (!unexplained_.empty())
    results.math = {.reason = sformat("real runs cannot tell whether the error on {} is only rounding",
                                      unexplained_[0].description)};
  if (!doubt_.empty()) results.math = {.reason = doubt_};
  results.accuracy =
      worse_ ? *worse_
      : !had_precise_
          ? prove::Accuracy{.reason = sformat(
                                "there are no precise values to measure errors against{}; give them with reference=",
                                float64_failure_.empty()
                                    ? ""
                                    : ", since the baseline fails in float64 (" + float64_failure_ + ")")}
      : !doubt_.empty()  ? prove::Accuracy{.reason = "it is not known whether the mathematics is the same"}
      : !better_.empty() ? prove::Accuracy{AccuracyVerdict::better, better_}
                         : prove::Accuracy{AccuracyVerdict::same,
                                           sformat("within {:g}x of the baseline's error on {} of input",
                                                   options_.results.error_factor, counted(results.runs, "set"))};
  results.accuracy->errors = errors_;
  return results;
}

}  // namespace ptxlab::calls
