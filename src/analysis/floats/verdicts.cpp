// Chooses the sizes and the inputs on which mathematics and accuracy are judged. How much is tried depends on a count
// of the work done and not on the clock, so that a slow machine gives the same verdicts.
#include "analysis/floats/verdicts.hpp"

#include <cmath>

#include "analysis/floats/accuracy.hpp"
#include "analysis/floats/proof.hpp"
#include "analysis/floats/real_runs.hpp"
#include "analysis/floats/thresholds.hpp"
#include "base/error.hpp"
#include "engine/cpu/interpreter.hpp"

namespace ptxlab::floats {
namespace {

// Ten million units of work take about a second.
constexpr uint64_t most_work = 60'000'000;
constexpr uint64_t work_for_a_family = 300'000;
constexpr uint64_t work_for_long_sums = 1'500'000;
constexpr uint64_t most_shadowed_bytes = 16 << 20;
constexpr uint64_t bytes_for_a_family = 32 << 10;
constexpr uint64_t bytes_for_long_sums = 264 << 10;

bool has_finite_inputs(const Workload& workload, const prove::Witness& witness) {
  bool is_finite = std::ranges::all_of(witness.scalars, [](const prove::NamedValue& scalar) {
    return std::isfinite(parse_real(scalar.value).value_or(HUGE_VAL)) || scalar.value == "true" ||
           scalar.value == "false";
  });
  for (const Buffer& buffer : workload.buffers) {
    buffer.element.each_scalar(
        buffer.is_poisoned ? 0 : buffer.pattern.size(), [&](uint64_t offset, const Field& field) {
          is_finite &= std::isfinite(decode(field.type, read_scalar(buffer.pattern, offset, field.type)));
        });
  }
  return is_finite;
}

class FloatTests {
 public:
  FloatTests(const prove::Setup& setup, const WorkloadSource& source, const ExactPair& pair, double factor,
             prove::Results& results)
      : setup_(setup),
        source_(source),
        trials_(setup, source, pair),
        meter_(trials_, factor),
        factor_(factor),
        results_(results) {}

  // Returns why shadows cannot be had at any size, if so.
  std::string run() {
    try_witness();
    try_sizes();
    if (family_size_ == 0 && !trials_.has_difference())
      return obstacle_.empty() ? "no test input could be run" : obstacle_;
    if (space().has_recorded_data) measure(recorded, family_size_);
    try_variations();
    for (const Family& family : stressing_families) measure(family, family_size_);
    if (longest_size_ > family_size_) measure(long_sums, longest_size_);
    conclude();
    return {};
  }

  // With any buffers that had to grow.
  const InputSpace& space() const { return trials_.space(); }
  // Those that the user gave, or else those that were quick to run.
  std::vector<int64_t> sizes_to_prove() const {
    std::set<int64_t> sizes =
        space().sizes.empty() ? quick_sizes_ : std::set(space().sizes.begin(), space().sizes.end());
    return {sizes.begin(), sizes.end()};
  }

 private:
  // What showed other bits is the likeliest input to show other mathematics.
  void try_witness() {
    if (results_.verdict != ResultsVerdict::differ || !results_.witness) return;
    const prove::Witness& witness = *results_.witness;
    if (results_.example && !has_finite_inputs(results_.example->workload, witness)) return;
    bool was_run = results_.example && total_bytes(space(), witness.n) <= most_shadowed_bytes &&
                   trials_.attempt(*results_.example, witness);
    if (!was_run && !results_.is_slight) unfollowed_ = witness.n;
  }

  // Returns the work that it took, or 0.
  uint64_t try_size(int64_t n, bool is_needed) {
    if (total_bytes(space(), n) > most_shadowed_bytes) {
      obstacle_ = "the launch is too large to follow on the CPU";
      if (is_needed) too_large_.push_back(n);
      return 0;
    }
    uint64_t before = trials_.work();
    auto trial = trials_.attempt(ordinary, n);
    if (const auto& fault = trials_.fault()) {
      obstacle_ = trials_.fault_text();
      if (is_needed && !fault->is_hazard()) too_large_.push_back(n);
      if (is_needed && fault->is_hazard()) trials_.leave_open(obstacle_);
    }
    if (trial && (quick_sizes_.empty() || trial->work() <= work_for_a_family)) quick_sizes_.insert(n);
    if (trial) ordinary_trials_.insert_or_assign(n, std::move(*trial));
    return trials_.work() - before;
  }

  void try_sizes() {
    bool is_given = !space().sizes.empty();
    std::vector<int64_t> sizes = sweep_sizes(space(), bytes_for_long_sums);
    if (!is_given && space().small_size != 0) {
      for (int64_t n = space().small_size; n < sizes.front(); n *= 2) sizes.push_back(n);
    }
    std::ranges::sort(sizes);
    double work = 0;
    for (int64_t last = 0; int64_t n : sizes) {
      uint64_t bytes = total_bytes(space(), n);
      // A product of matrices does more work than it has data.
      if (last != 0)
        work *=
            std::pow(static_cast<double>(n) / static_cast<double>(last), space().degree == 1 ? 1 : space().degree + 1);
      if (!is_given && last != 0 && (work > work_for_long_sums || bytes > bytes_for_long_sums)) break;
      last = n;
      if (work > most_work) {
        too_large_.push_back(n);
        continue;
      }
      uint64_t taken = try_size(n, is_given || family_size_ == 0);
      if (taken == 0) continue;
      work = static_cast<double>(taken);
      longest_size_ = n;
      if (family_size_ == 0 || (taken <= work_for_a_family && (is_given || bytes <= bytes_for_a_family)))
        family_size_ = n;
    }
    for (int64_t n : space().ragged_sizes)
      if (family_size_ != 0 && (space().degree == 1 || n <= 2 * space().small_size || n <= 2 * longest_size_) &&
          has_time_for(sformat("n = {}", n)))
        try_size(n, false);
    if (auto trial = ordinary_trials_.extract(family_size_)) {
      if (!try_thresholds(trials_, trial.mapped(), most_work / 6)) left_out_.emplace_back("some thresholds");
      meter_.measure(ordinary, std::move(trial.mapped()));
    }
    ordinary_trials_.clear();
  }

  bool has_time_for(const std::string& what) {
    if (trials_.work() > most_work) left_out_.push_back(what);
    return !trials_.has_difference() && trials_.work() <= most_work;
  }

  void measure(const Family& family, int64_t n) {
    if (!has_time_for(family.name)) return;
    if (auto trial = trials_.attempt(family, n)) meter_.measure(family, std::move(*trial));
  }

  void try_variations() {
    // They have been run already, and gave the same bits.
    if (results_.verdict == ResultsVerdict::tested && !results_.needed_tolerance) return;
    uint64_t limit = trials_.work() + most_work / 3;
    for (const Variation& variation : source_.variations()) {
      if (variation.kind != Variation::Kind::inputs || trials_.has_difference()) continue;
      if (trials_.work() > limit) {
        add_once(left_out_, "some other launches");
        continue;
      }
      auto other = variation.make();
      if (!other) continue;
      const InputSpace& varied = other->space();
      if (!varied.obstacle.empty() || !varied.unlike_guesses.empty() || varied.fails_assertion ||
          varied.sizes.empty() || total_bytes(varied, varied.sizes[0]) > most_shadowed_bytes)
        continue;
      Trials trials(setup_, *other, trials_.pair());
      trials.attempt(ordinary, varied.sizes[0]);
      if (auto trial = variation.lengthens_loops ? trials.attempt(long_sums, varied.sizes[0]) : std::nullopt) {
        AccuracyMeter meter(trials, factor_);
        meter.measure(long_sums, std::move(*trial));
        meter_.take_over(meter, variation.description);
      }
      trials_.take_over(trials, variation.description);
    }
  }

  void conclude() {
    prove::Math math = trials_.verdict();
    auto add_remark = [&](const std::string& remark) { math.reason += "; " + remark; };
    for (int64_t n : too_large_) {
      if (math.verdict != MathVerdict::tested) break;
      prove::Math real = math_from_real_runs(setup_, source_, n, results_.verdict == ResultsVerdict::differ);
      if (real.verdict == MathVerdict::tested)
        add_remark(real.reason);
      else
        math = real;
    }
    if (math.verdict == MathVerdict::tested && unfollowed_) {
      bool is_runnable = results_.example && !results_.is_of_variation;
      math = is_runnable ? math_from_real_runs(setup_, source_, *unfollowed_, true) : prove::Math{};
      if (math.verdict != MathVerdict::differ)
        math = {
            .reason =
                "they agree in small runs, but the input on which their bits differ could not be run without rounding"};
    }
    if (math.verdict == MathVerdict::tested && !left_out_.empty()) add_remark("too slow to try: " + listed(left_out_));
    results_.math = math;
    results_.accuracy = meter_.verdict();
    if (meter_.caveat() && math.verdict == MathVerdict::tested && results_.accuracy->verdict != AccuracyVerdict::worse)
      results_.caveats.push_back(*meter_.caveat());
  }

  const prove::Setup& setup_;
  const WorkloadSource& source_;
  Trials trials_;
  AccuracyMeter meter_;
  double factor_;
  prove::Results& results_;
  std::map<int64_t, Trial> ordinary_trials_;  // by size
  std::set<int64_t> quick_sizes_;
  int64_t family_size_ = 0;
  int64_t longest_size_ = 0;
  std::vector<int64_t> too_large_;
  std::optional<int64_t> unfollowed_;  // the size of a gross difference that shadows could not look into
  std::string obstacle_;
  Strings left_out_;
};

void judge_from_real_runs(const prove::Setup& setup, const WorkloadSource& source, const std::string& why,
                          prove::Results& results) {
  bool differs = results.verdict == ResultsVerdict::differ;
  bool is_gross = differs && !results.is_slight;
  std::set<int64_t> sizes(results.sizes.begin(), results.sizes.end());
  if (results.mismatches && !results.is_of_variation) sizes.insert(results.mismatches->n);
  results.math = prove::Math{.reason = "no test input could be run"};
  for (int64_t n : sizes) {
    results.math = math_from_real_runs(setup, source, n, differs);
    if (results.math->verdict != MathVerdict::tested) break;
  }
  results.accuracy = prove::Accuracy{.reason = "there are no exact values to measure errors against"};
  if (results.math->verdict == MathVerdict::tested) {
    for (const Family& family : stressing_families) {
      auto failure = family.use == Family::Use::near_limits
                         ? std::nullopt
                         : failure_in_real_runs(setup, source, *sizes.begin(), family);
      if (!failure) continue;
      results.accuracy = failure;
      // The tests had no input of this family.
      if (results.verdict == ResultsVerdict::tested) {
        results.verdict = ResultsVerdict::differ;
        results.reason = failure->reason;
        results.witness = failure->witness;
        results.assumptions.clear();
      }
      break;
    }
    if (is_gross && results.accuracy->verdict != AccuracyVerdict::worse)
      results.math = prove::Math{
          .reason = "they agree on ordinary inputs, and real runs alone cannot tell why they differ on others"};
  }
  results.math->reason += " (" + why + ")";
}

// Whether each byte of two outputs could be 8-bit floats that are next to each other, or both zero.
bool are_neighbours_in_fp8(const prove::Witness& witness) {
  auto rank = [](const std::string& bits, size_t at) {
    int byte = std::stoi(bits.substr(at, 2), nullptr, 16);
    return byte < 0x80 ? byte : 0x80 - byte;
  };
  for (size_t at = 2; at < witness.baseline.bits.size(); at += 2)
    if (std::abs(rank(witness.baseline.bits, at) - rank(witness.candidate.bits, at)) > 1) return false;
  return witness.baseline.value != "unwritten" && witness.candidate.value != "unwritten";
}

// A cast to an 8-bit float rounds in the shadows too, so their gap counts only if real runs show a gross one.
void allow_for_fp8(const prove::Setup& setup, const WorkloadSource& source, prove::Results& results) {
  const prove::Witness found = results.math->witness.value();
  results.math = math_from_real_runs(setup, source, found.n, results.verdict == ResultsVerdict::differ);
  if (results.math->verdict != MathVerdict::differ || are_neighbours_in_fp8(*results.math->witness))
    results.math = prove::Math{.reason = sformat("{} is {} and {}, but a cast to an 8-bit float could explain that",
                                                 found.output, found.baseline.value, found.candidate.value)};
}

bool may_round(const WorkloadSource& source) {
  return !source.has_ptx() || std::ranges::any_of(source.kernels(), [](const KernelRef& kernel) {
    return has_float_arithmetic(*kernel->program);
  });
}

bool differs_in_untyped_floats(const WorkloadSource& source, const prove::Results& results) {
  return results.verdict == ResultsVerdict::differ && source.space().has_recorded_data && results.example &&
         results.example->workload.buffers[results.example->place.buffer].is_untyped() && may_round(source);
}

bool is_settled_by_bits(const WorkloadSource& source, const prove::Results& results) {
  switch (results.verdict) {
    case ResultsVerdict::identical:
    case ResultsVerdict::proved:
    case ResultsVerdict::unsafe: return true;
    case ResultsVerdict::unknown:
      if ((results.runs == 0 && !results.mismatches) || results.compared_nothing || results.rests_on_guess) return true;
      if (results.hazard || !source.space().unlike_guesses.empty() || !results.timing_obstacle.empty()) return true;
      break;
    case ResultsVerdict::bounded: return !results.needed_tolerance;
    case ResultsVerdict::tested:
    case ResultsVerdict::differ: break;
  }
  auto holds_floats = [](const Argument& argument) {
    return std::ranges::any_of(argument.element.fields, is_float, &Field::type);
  };
  if (!source.has_ptx()) return std::ranges::none_of(source.space().arguments, holds_floats);
  return !may_round(source);
}

void add_given_assumptions(const ComparisonOptions& options, prove::Math& math) {
  for (const auto& text : options.results.assumed) math.assumptions.push_back({"user", text, false});
  math.assumptions.push_back({"launch", "the launch is the one listed"});
}

// Two builds of one source agree only as far as the language says what it means.
void allow_for_second_build(const ExactPair& pair, prove::Math& math) {
  if (pair.has_second_build() && (math.verdict == MathVerdict::tested || math.verdict == MathVerdict::bounded))
    math.assumptions.push_back({"defined", "no signed integer overflows, and nothing else is undefined in C++", false});
}

// A few blocks may stand for a launch that is too large to run.
void prove_untested(const WorkloadSource& source, const ComparisonOptions& options, const toolchain::Toolchain& tools,
                    prove::Results& results) {
  prove::Math math;
  ExactPair pair(source.kernels(), tools, options.limits);
  prove_over_reals(source, source.space(), source.space().sizes, pair.programs(), options, tools.stop(), math);
  if (math.verdict != MathVerdict::bounded) return;
  allow_for_second_build(pair, math);
  add_given_assumptions(options, math);
  results.math = std::move(math);
}

}  // namespace

void follow_bits(prove::Results& results) {
  prove::Math math{.assumptions = results.assumptions};
  switch (results.verdict) {
    case ResultsVerdict::identical:
    case ResultsVerdict::proved: math.verdict = MathVerdict::proved; break;
    case ResultsVerdict::bounded: math.verdict = MathVerdict::bounded; break;
    case ResultsVerdict::tested: math.verdict = MathVerdict::tested; break;
    case ResultsVerdict::differ:
      math = {MathVerdict::differ, "nothing is rounded, so any difference counts", {}, results.witness};
      break;
    case ResultsVerdict::unsafe: math = {.reason = "a side is unsafe"}; break;
    case ResultsVerdict::unknown: math = {.reason = results.reason}; break;
  }
  bool is_same = math.verdict != MathVerdict::differ && math.verdict != MathVerdict::unknown;
  if (is_same) math.reason = "the bits are the same";
  math.follows_bits = true;
  results.accuracy = is_same ? prove::Accuracy{AccuracyVerdict::same, math.reason}
                             : prove::Accuracy{.reason = math.verdict == MathVerdict::differ ? "the mathematics differs"
                                                                                             : math.reason};
  results.math = std::move(math);
}

void add_verdicts(const WorkloadSource& source, Device* device, const ComparisonOptions& options,
                  const toolchain::Toolchain& tools, prove::Results& results) {
  if (differs_in_untyped_floats(source, results)) {
    results.math = {.reason = sformat("the type of {} is not known, so the difference may be rounding",
                                      results.example->workload.buffers[results.example->place.buffer].name)};
    results.accuracy = prove::Accuracy{.reason = results.math->reason};
    return;
  }
  if (is_settled_by_bits(source, results)) {
    follow_bits(results);
    if (results.was_too_slow && source.has_ptx() && may_round(source)) prove_untested(source, options, tools, results);
    return;
  }
  const InputSpace& space = source.space();
  smt::Solver solver(tools);
  prove::Assumed assumed(space, options.results.assumed, solver);
  cpu::Interpreter interpreter(options.limits, tools.stop());
  prove::Setup setup{device ? *device : interpreter, &interpreter, {}, options.seed, &assumed};
  if (source.has_ptx()) {
    ExactPair pair(source.kernels(), tools, options.limits);
    FloatTests tests(setup, source, pair, options.results.error_factor, results);
    if (std::string obstacle = tests.run(); !obstacle.empty()) judge_from_real_runs(setup, source, obstacle, results);
    // What the tests left open can be settled only where a proof covers every launch that they tried.
    if (results.math->verdict == MathVerdict::tested ||
        (results.math->verdict == MathVerdict::unknown && !space.sizes.empty() && !results.is_of_variation))
      prove_over_reals(source, tests.space(), tests.sizes_to_prove(), pair.programs(), options, tools.stop(),
                       *results.math);
    if (results.math->verdict == MathVerdict::differ && pair.casts_to_fp8()) allow_for_fp8(setup, source, results);
    allow_for_second_build(pair, *results.math);
  } else {
    judge_from_real_runs(setup, source, "there is no PTX", results);
  }

  prove::Math& math = *results.math;
  if (math.verdict == MathVerdict::differ && !space.unlike_guesses.empty()) math = {.reason = space.unlike_guesses};
  if (math.verdict == MathVerdict::differ) {
    Strings remarks = space.blind_spots;
    if (!math.reason.empty()) remarks.insert(remarks.begin(), math.reason);
    math.reason = join(remarks, "; ");
    results.accuracy = prove::Accuracy{.reason = "the mathematics differs"};
  } else if (math.verdict != MathVerdict::unknown) {
    add_given_assumptions(options, math);
  } else {
    results.accuracy = prove::Accuracy{.reason = "it is not known whether the mathematics is the same",
                                       .errors = results.accuracy->errors};
  }
  if (results.verdict == ResultsVerdict::tested && !results.needed_tolerance &&
      (math.verdict == MathVerdict::tested || math.verdict == MathVerdict::bounded) && results.accuracy->errors.empty())
    results.accuracy = prove::Accuracy{AccuracyVerdict::same, "the bits are the same"};
}

}  // namespace ptxlab::floats
