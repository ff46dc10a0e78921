// Two sides are other mathematics if the exact values of an output differ. But shadows can differ for four other
// reasons, and a gap is reported only once each is ruled out:
//
//   a singularity   x / x is 1 wherever it is anything, so a NaN that came of dividing by zero proves nothing
//   constants       0.33333334f stands for a third too. Each constant is moved to the ends of the range that rounds to
//                   it, and the gap must be well beyond how far that moves the output
//   the shadows     they round too, so the gap must stay put at a far higher precision
//   unseen code     a polynomial that stands for a library function, bit tricks, or the order in which threads run
#include "analysis/floats/same_math.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/random.hpp"

namespace ptxlab::floats {
namespace {

using cpu::Exact;

// Infinite if just one is a number.
long double distance_between(const Exact& a, const Exact& b) {
  if (a.high == b.high && a.low == b.low) return 0;
  if (!std::isfinite(a.high) || !std::isfinite(b.high)) return std::isnan(a.high) && std::isnan(b.high) ? 0 : HUGE_VALL;
  return std::fabs(a - b);
}

// The same, but 0 below 2^-24 of the step between two floats, or two doubles.
long double gap_between(const Exact& a, const Exact& b, Scalar type) {
  long double gap = distance_between(a, b);
  if (!is_float(type) || gap == 0 || std::isinf(gap)) return gap;
  Scalar finest = type == Scalar::f64 ? type : Scalar::f32;
  long double step = std::max(std::ldexp(std::fabs(a.high), -fraction_bits(finest)), decode(finest, 1));
  return gap > 0x1p-24L * step ? gap : 0;
}

struct Suspect {
  Place place;
  std::array<Exact, 2> values;
  long double gap = 0;
  long double size = 0;                // of the values, or the mean of their buffer
  std::array<long double, 2> slack{};  // with the constants moved one way, and the other

  long double relative_gap() const { return std::isfinite(gap) ? gap / size : 1; }
};

class MathComparison {
 public:
  MathComparison(const ExactPair& pair, const Workload& workload, const ExactRuns& runs, bool is_ordinary)
      : pair_(pair), workload_(workload), runs_(runs), is_ordinary_(is_ordinary) {}

  MathFinding run(const std::vector<Place>& places, Device& interpreter) {
    find_suspects(places);
    allow_for_singularities(places.size());
    allow_for_constants(places.size());
    if (!suspects_.empty()) confirm_at_higher_precision();
    leave_open("constants that are a few roundings apart could explain that",
               [](const Suspect& suspect) { return suspect.gap <= 4 * std::ranges::max(suspect.slack); });
    allow_for_hidden_rounding();
    if (!suspects_.empty()) allow_for_thread_order(interpreter);
    if (suspects_.empty()) return finding_;
    const Suspect& worst = *std::ranges::max_element(suspects_, [](const Suspect& a, const Suspect& b) {
      // An earlier output makes the clearer example, unless a later one is much worse.
      return 2 * a.relative_gap() < b.relative_gap();
    });
    finding_.verdict = MathVerdict::differ;
    finding_.gap = worst.relative_gap();
    finding_.witness = {
        .output = name_at(workload_, worst.place), .baseline = shown(worst, 0), .candidate = shown(worst, 1)};
    return finding_;
  }

 private:
  prove::NamedValue shown(const Suspect& suspect, size_t side) const {
    const Place& place = suspect.place;
    const cpu::ExactRun& run = runs_.at(side);
    prove::NamedValue value = prove::named_value(name_at(workload_, place), place.type, bits_at(run.run, place));
    if (shadow_at(run, place))
      value.value = exact_text(suspect.values.at(side).high, suspect.values.at(1 - side).high);
    else if (is_unwritten(workload_, run.run, place))
      value.value = "unwritten";
    return value;
  }

  // Drops the suspects that pass the test, and leaves the question open if there were any.
  void leave_open(const std::string& cause, const std::function<bool(const Suspect&)>& test) {
    auto first = std::ranges::find_if(suspects_, test);
    if (first == suspects_.end()) return;
    finding_.verdict = MathVerdict::unknown;
    finding_.reason = sformat("{} is {} and {}, but {}", name_at(workload_, first->place), shown(*first, 0).value,
                              shown(*first, 1).value, cause);
    std::erase_if(suspects_, test);
  }

  void find_suspects(const std::vector<Place>& places) {
    std::map<size_t, std::pair<long double, int64_t>> totals;
    for (const Place& place : places) {
      Suspect found{place, {exact_at(runs_[0], place), exact_at(runs_[1], place)}};
      found.gap = gap_between(found.values[0], found.values[1], place.type);
      found.size = std::max(std::fabs(found.values[0].high), std::fabs(found.values[1].high));
      if (std::isfinite(found.size) && std::isfinite(found.gap)) {
        ++finding_.agreed;
        totals[place.buffer].first += found.size;
        ++totals[place.buffer].second;
      }
      if (found.gap > 0) suspects_.push_back(found);
    }
    for (Suspect& suspect : suspects_)
      if (auto [total, count] = totals[suspect.place.buffer]; count > 0)
        suspect.size = std::max(suspect.size, total / count);
  }

  void allow_for_singularities(size_t outputs) {
    if (!runs_[0].met_singularity && !runs_[1].met_singularity) return;
    auto is_singular = [&](const Suspect& suspect) { return !std::isfinite(suspect.gap); };
    // Random inputs do not land on a singularity half of the time.
    if (is_ordinary_ && 2 * static_cast<size_t>(std::ranges::count_if(suspects_, is_singular)) >= outputs) return;
    finding_.met_singularity = std::erase_if(suspects_, is_singular) > 0;
  }

  // One run for each constant, or where there are many, for each of a few groups.
  std::vector<std::pair<size_t, cpu::ShadowOptions>> nudged_runs(int direction) const {
    constexpr size_t most_groups = 12;
    std::vector<std::pair<size_t, cpu::ShadowOptions>> all;
    for (size_t side : {0, 1}) {
      size_t first = all.size();
      const auto& constants = runs_.at(side).constants;
      all.resize(first + std::min(constants.size(), most_groups), {side, {}});
      Random signs(side);
      for (size_t index = 0; const cpu::FloatConstant& constant : constants)
        all[first + index++ % most_groups].second.nudges[constant] = signs.below(2) == 0 ? direction : -direction;
    }
    return all;
  }

  void allow_for_constants(size_t outputs) {
    // The compiler may have made one constant of two, and rounded twice.
    constexpr long double same_within = 1.75;

    std::array<long double, 2> slack_by_side{};
    size_t unsettled = 0;
    for (size_t way = 0; way < 2 && !suspects_.empty(); ++way) {
      auto plan = nudged_runs(way == 0 ? 1 : -1);
      std::vector<std::vector<long double>> moves(plan.size());
      parallel_for(plan.size(), [&](size_t index) {
        const auto& [side, options] = plan[index];
        auto nudged = pair_.run(workload_, side, options);
        for (const Suspect& suspect : suspects_)
          moves[index].push_back(
              nudged.fault ? HUGE_VALL
                           : distance_between(suspect.values.at(side), exact_at(nudged.value, suspect.place)));
      });
      for (size_t index = 0; index < plan.size(); ++index) {
        for (size_t which = 0; which < suspects_.size(); ++which) {
          // Those of one group may cancel.
          long double move =
              moves[index][which] * std::sqrt(static_cast<long double>(plan[index].second.nudges.size()));
          suspects_[which].slack.at(way) += move;
          slack_by_side.at(plan[index].first) += std::isfinite(move) ? move : 0;
        }
      }
      finding_.needed_constants |= std::erase_if(suspects_, [&](const Suspect& suspect) {
                                     bool is_explained = suspect.gap <= same_within * std::ranges::max(suspect.slack);
                                     unsettled += is_explained && suspect.relative_gap() > 0.02 ? 1 : 0;
                                     return is_explained;
                                   }) > 0;
    }
    finding_.more_exact_side = slack_by_side[1] < slack_by_side[0] ? 1 : 0;
    if (is_ordinary_ && 4 * unsettled > outputs) {
      finding_.verdict = MathVerdict::unknown;
      finding_.reason = "the last digits of their constants change the results too much to compare them";
    }
  }

  void confirm_at_higher_precision() {
    // Enough that what cancels away is below the smallest value of the type.
    bool has_doubles =
        std::ranges::any_of(suspects_, [](const Suspect& each) { return each.place.type == Scalar::f64; });
    auto finer = pair_.run_both(workload_, {.precision = has_doubles ? 1280 : 384});
    if (finer.fault) {
      leave_open("a run at a higher precision failed: " + finer.fault->message, [](const Suspect&) { return true; });
      return;
    }
    auto finer_value = [&](const Suspect& suspect, size_t side) {
      return exact_at(finer.value.at(side), suspect.place);
    };
    std::erase_if(suspects_, [&](const Suspect& suspect) {
      return gap_between(finer_value(suspect, 0), finer_value(suspect, 1), suspect.place.type) == 0;
    });
    auto has_moved = [&](const Suspect& suspect) {
      return std::ranges::any_of(std::array<size_t, 2>{0, 1}, [&](size_t side) {
        return 16 * distance_between(suspect.values.at(side), finer_value(suspect, side)) >= suspect.gap;
      });
    };
    // Beside the other outputs, such a gap is nothing at either precision.
    std::erase_if(suspects_, [&](const Suspect& suspect) {
      return has_moved(suspect) && (!is_ordinary_ || suspect.relative_gap() < 0x1p-60L);
    });
    leave_open("those values change with the precision", has_moved);
  }

  void allow_for_hidden_rounding() {
    std::string bit_trick = pair_.rounding_by_hand();
    for (const cpu::ExactRun& run : runs_)
      if (!run.bit_trick.empty()) bit_trick = run.bit_trick;
    bool works_on_bits = !bit_trick.empty();
    std::string cause = works_on_bits ? "the work on a float's bits at " + bit_trick : pair_.unknown_library();
    for (const Side& side : workload_.sides) {
      if (side.host.sends_data) cause = "the host's rounding of what it copies to the device";
      if (!side.host.reads_results_at.empty())
        cause = "the rounded values that the host reads at " + side.host.reads_results_at;
    }
    if (cause.empty()) return;
    leave_open("so small a gap may come from " + cause, [&](const Suspect& suspect) {
      Scalar type = suspect.place.type;
      if (!is_float(type))
        return suspect.gap <= 1 && 16 * suspects_.size() < workload_.buffers[suspect.place.buffer].size;
      // Cancellation can make anything of a small error.
      return !is_ordinary_ || suspect.relative_gap() < (size_of(type) == 2 || works_on_bits ? 0x1p-7L : 0x1p-16L);
    });
  }

  void allow_for_thread_order(Device& interpreter) {
    for (size_t side : {0, 1}) {
      if (const HostActivity& host = workload_.sides[side].host; !host.inexact_cause.empty())
        leave_open(sformat("the host reads values at {} that depend on {}", host.reads_results_at, host.inexact_cause),
                   [](const Suspect& suspect) { return suspect.relative_gap() < 0x1p-4L; });
      auto checked = interpreter.run(workload_, side, {});
      if (checked.fault) {
        leave_open(sformat("{} has a fault on that input: {}", workload_.sides[side].name, checked.fault->message),
                   [&](const Suspect&) { return checked.fault->kind != Fault::Kind::timed_out; });
        continue;
      }
      const InexactCause& cause = checked.value.inexact;
      leave_open("that depends on " + cause.text(), [&](const Suspect& suspect) {
        const Place& place = suspect.place;
        return (cause.affects_all && !cause.has_error_bound) ||
               checked.value.buffers[place.buffer].is(Inexactness::inexact, place.offset, place.type);
      });
    }
  }

  const ExactPair& pair_;
  const Workload& workload_;
  const ExactRuns& runs_;
  bool is_ordinary_;
  std::vector<Suspect> suspects_;
  MathFinding finding_;
};

}  // namespace

std::string exact_text(long double value, long double other) {
  if (std::isnan(value)) return "nan";
  int digits = 7;
  while (digits < 19 && value != other && std::fabs(value - other) < std::fabs(value) * std::pow(10.0L, 2 - digits))
    ++digits;
  return sformat("{:.{}g}", value, digits);
}

MathFinding compare_math(const ExactPair& pair, const Workload& workload, const ExactRuns& runs,
                         const std::vector<Place>& places, Device& interpreter, bool is_ordinary) {
  return MathComparison(pair, workload, runs, is_ordinary).run(places, interpreter);
}

}  // namespace ptxlab::floats
