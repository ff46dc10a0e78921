#include "analysis/prove/testing.hpp"

#include "analysis/faults.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"

namespace ptxlab::prove {
namespace {

// Sizes that the user did not ask for are tested up to this much data, and while a run is this short.
constexpr uint64_t most_default_bytes = 12 << 20;
constexpr uint64_t most_interpreted_bytes = 1 << 20;
constexpr uint64_t most_given_bytes = uint64_t{2} << 30;
constexpr double longest_default_run = 0.25;

struct Trial {
  int64_t n = 0;
  ValueMix pattern = ValueMix::plain;
};

// Round sizes and plain values come first, since a difference there makes the clearest example.
std::vector<Trial> trials_for(const InputSpace& space, uint64_t most_bytes) {
  std::vector<Trial> trials;
  auto sizes = sweep_sizes(space, most_default_bytes);
  auto add = [&](int64_t n, int repeats, std::initializer_list<ValueMix> patterns) {
    for (ValueMix pattern : patterns) trials.insert(trials.end(), repeats, {n, pattern});
  };
  add(sizes[0], total_bytes(space, sizes[0]) > (most_bytes == most_interpreted_bytes ? 1 << 16 : 1 << 20) ? 1 : 4,
      {ValueMix::plain, ValueMix::edges, ValueMix::bits});
  for (int64_t n : space.ragged_sizes) add(n, 2, {ValueMix::plain});
  for (size_t index = 1; index < sizes.size(); ++index) {
    uint64_t bytes = total_bytes(space, sizes[index]);
    if (space.sizes.empty() && bytes > most_bytes) break;
    if (bytes <= 1 << 20) add(sizes[index], 1, {ValueMix::edges, ValueMix::bits});
    // Sums over edge values are soon all NaN, and would hide anything.
    add(sizes[index], 1, {ValueMix::plain});
  }
  return trials;
}

class Tester {
 public:
  Tester(const Setup& setup, const WorkloadSource& source, const InputSpace& space)
      : setup_(setup), runner_(setup, source, space) {}

  Results run() {
    bool is_interpreted = setup_.device.is_interpreter();
    for (const Trial& trial : trials_for(space(), is_interpreted ? most_interpreted_bytes : most_default_bytes)) {
      if (is_needless(trial)) continue;
      std::string shortfall =
          memory_shortfall(space(), trial.n, std::min(most_given_bytes, setup_.device.info().memory_bytes / 2));
      if (!shortfall.empty()) {
        remarks_.push_back(runs_ > 0 ? "not tested " + shortfall : shortfall);
        break;
      }
      if (auto verdict = attempt(trial)) return finished(std::move(*verdict));
    }
    if (undecided_) {
      if (auto verdict = try_special_values()) return finished(std::move(*verdict));
      return finished(std::move(*undecided_));
    }
    return finished(agreement());
  }

 private:
  const InputSpace& space() const { return runner_.space(); }

  bool is_needless(const Trial& trial) const {
    bool is_ragged = std::ranges::count(space().ragged_sizes, trial.n) > 0;
    if (sizes_.empty() || (!space().sizes.empty() && trial.n != sizes_.back())) return false;
    if (!setup_.device.is_interpreter()) return runner_.slowest_run() > longest_default_run && runs_ >= 3;
    return watch_.seconds() > setup_.seconds * (is_ragged ? 4 : 1);
  }

  std::optional<Results> attempt(const Trial& trial) {
    Inputs inputs = make_inputs(space(), trial.n, trial.pattern, setup_.seed * 1000 + attempts_);
    runner_.guard(attempts_++ % 2 == 0 ? Guard::after : Guard::before);
    if (!runner_.conform(inputs)) return std::nullopt;
    auto difference = runner_.run(inputs);
    if (!difference) return after_fault(trial);
    ++runs_;
    if (!setup_.wants_only_faults && (difference->exists() || (difference->inexact_count > 0 && !undecided_))) {
      Results results = runner_.explain_difference(std::move(inputs), *difference);
      if (!sizes_.empty() && sizes_[0] != trial.n && results.witness)
        results.reason = sformat("they agree at n = {}{}{}", short_count(sizes_[0]), results.reason.empty() ? "" : "; ",
                                 results.reason);
      if (results.witness || difference->exists()) return results;
      undecided_ = std::move(results);
    }
    if (std::ranges::count(sizes_, trial.n) == 0) sizes_.push_back(trial.n);
    wrote_anything_ |= difference->wrote_anything;
    needed_tolerance_ |= difference->needed_tolerance;
    for (size_t side : {0, 1})
      depends_on_order_ |=
          difference->inexact.at(side).is_thread_order && (!inexact_[0].exists() || !inexact_[1].exists());
    for (size_t side : {0, 1})
      if (!inexact_.at(side).exists()) inexact_.at(side) = difference->inexact.at(side);
    return std::nullopt;
  }

  // Approximate instructions are exact at a few values, and a difference may show there.
  std::optional<Results> try_special_values() {
    for (size_t choice = 0; choice < 52 && watch_.seconds() < 3 * setup_.seconds; ++choice) {
      Inputs inputs = make_inputs(space(), sizes_[0], ValueMix::plain, setup_.seed);
      for (size_t index = 0; index < space().arguments.size(); ++index) {
        const Argument& argument = space().arguments[index];
        if (argument.kind == Argument::Kind::scalar ? !argument.is_free : argument.fill != FillKind::data) continue;
        argument.element.each_scalar(inputs.contents[index].size(), [&](uint64_t offset, const Field& field) {
          auto edges = edge_values(field.type);
          if (is_float(field.type))
            write_scalar(inputs.contents[index], offset, field.type,
                         edges[(10 + choice + choice / 26 * index) % edges.size()]);
        });
      }
      if (auto difference = runner_.conform(inputs) ? runner_.run(inputs) : std::nullopt;
          difference && difference->exists())
        return runner_.explain_difference(std::move(inputs), *difference);
    }
    return std::nullopt;
  }

  std::optional<Results> after_fault(const Trial& trial) {
    if (!space().varied_by.empty()) return Results{};
    Results results = runner_.explain_fault(trial.n);
    if (runs_ > 0 && (runner_.both_are_faulty() || runner_.ran_out_of_time()) &&
        results.verdict != ResultsVerdict::unsafe) {
      if (remarks_.empty()) remarks_.push_back("some tests were left out: " + results.reason);
      return runner_.ran_out_of_time() && !undecided_ ? std::optional(agreement()) : std::nullopt;
    }
    if (runs_ > 0) results.reason += sformat(". They agreed in the {} before", counted(runs_, "run"));
    if (trial.pattern != ValueMix::plain) results.reason += "; this one had extreme values";
    if (runs_ == 0) results.timing_obstacle = "a launch failed: see the results";
    return results;
  }

  Results agreement() {
    if (runs_ == 0)
      return {.reason = remarks_.empty() ? "no test input fits --assume; give one with --arg or --size"
                                         : join(remarks_, "; ")};
    if (!wrote_anything_)
      return {
          .reason = "neither kernel changed any output, so there was nothing to compare; check the launch and --arg",
          .timing_obstacle = "the kernels did nothing with these arguments (--only speed times them anyway)"};
    std::string cause = inexact_.at(inexact_[0].exists() ? 0 : 1).text();
    // Where both rest on the same instruction, a GPU gives both the same value.
    if (inexact_[0].what != inexact_[1].what && !depends_on_order_)
      return {.reason = sformat("the results depend on {}, which only a GPU can tell", cause)};
    if (!cause.empty()) remarks_.push_back("on a GPU the results also depend on " + cause);
    return {.verdict = ResultsVerdict::tested, .reason = join(remarks_, "; ")};
  }

  Results finished(Results results) {
    results.runs = runs_;
    results.sizes = sizes_;
    results.needed_tolerance = needed_tolerance_;
    results.depends_on_order = depends_on_order_;
    std::ranges::sort(results.sizes);
    return results;
  }

  const Setup& setup_;
  PairRunner runner_;
  Stopwatch watch_;
  uint64_t attempts_ = 0;
  int64_t runs_ = 0;
  std::vector<int64_t> sizes_;
  Strings remarks_;
  bool wrote_anything_ = false;
  bool needed_tolerance_ = false;
  bool depends_on_order_ = false;
  std::array<InexactCause, 2> inexact_;
  std::optional<Results> undecided_;
};

}  // namespace

Results test_within(const Setup& setup, const WorkloadSource& source, const InputSpace& space) {
  return Tester(setup, source, space).run();
}

Results test_results(const Setup& setup, const WorkloadSource& source) {
  const InputSpace& space = source.space();
  if (!space.incomparable.empty()) return {.reason = space.incomparable};
  Results results = test_within(setup, source, space);
  if (results.verdict != ResultsVerdict::tested) return results;
  // A variation may break something that the kernels rely on, so only a difference counts against them.
  Setup brief = setup;
  brief.seconds /= 4;
  for (const auto& variation : source.variations()) {
    Results varied = test_within(brief, *variation, variation->space());
    if (varied.verdict == ResultsVerdict::tested) results.runs += varied.runs;
    if (varied.verdict != ResultsVerdict::differ) continue;
    varied.reason = "they agree at the launch listed, but not with " + variation->space().varied_by +
                    (varied.reason.empty() ? "" : "; " + varied.reason);
    return varied;
  }
  Strings remarks = space.caveats;
  if (!results.reason.empty()) remarks.push_back(results.reason);
  results.reason = join(remarks, "; ");
  results.assumptions = {{"no-alias", "the buffers do not overlap"}, {"launch", "the launch is the one listed"}};
  const Tolerance& tolerance = setup.tolerance;
  if (!tolerance.is_exact())
    results.assumptions.push_back({"user",
                                   sformat("floats may differ by --ulp {} or by --rtol {} and --atol {}", tolerance.ulp,
                                           tolerance.relative, tolerance.absolute),
                                   false});
  return results;
}

}  // namespace ptxlab::prove
