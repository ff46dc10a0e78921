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
  double patience = 1;  // how many times the usual time may have passed for it still to run

  bool has_extreme_values(const InputSpace& space) const {
    return pattern != ValueMix::plain && pattern != ValueMix::recorded && n != space.failing_size;
  }
};

bool holds_only_recorded_data(const InputSpace& space) {
  return space.has_recorded_data && std::ranges::none_of(space.arguments, [](const Argument& argument) {
           return argument.fill == FillKind::data;
         });
}

// Round sizes and plain values come first, since a difference there makes the clearest example.
std::vector<Trial> trials_for(const InputSpace& space, uint64_t most_bytes) {
  std::vector<Trial> trials;
  auto sizes = sweep_sizes(space, most_default_bytes);
  auto add = [&](int64_t n, int repeats, std::initializer_list<ValueMix> patterns, double patience = 1) {
    for (ValueMix pattern : patterns) trials.insert(trials.end(), repeats, {n, pattern, patience});
  };
  using enum ValueMix;
  if (space.has_recorded_data) add(sizes[0], 1, {recorded});
  if (holds_only_recorded_data(space)) {
    // This one differs only in the poison in its outputs.
    add(sizes[0], 1, {plain});
    return trials;
  }
  int64_t small = space.small_size != 0 && space.sizes.empty() ? space.small_size : sizes[0];
  if (small != sizes[0]) add(sizes[0], 1, {plain});
  add(small, total_bytes(space, small) > (most_bytes == most_interpreted_bytes ? 1 << 15 : 1 << 20) ? 1 : 4,
      {plain, edges, bits}, 2);
  for (int64_t n : space.ragged_sizes) add(n, n < 64 ? 2 : 1, {plain}, 4);
  for (const auto& [n, what] : space.later_kernels)
    if (total_bytes(space, n) <= 32 * most_bytes) add(n, 1, {plain}, 8);
  add(small, 1, {negative, masked, large, zeros, all_masked, equal, sparse, tiny, large_mean, huge}, 4);
  for (size_t index = 1; index < sizes.size(); ++index) {
    uint64_t bytes = total_bytes(space, sizes[index]);
    if (space.sizes.empty() && bytes > most_bytes) break;
    if (bytes <= 1 << 20) add(sizes[index], 1, {ValueMix::edges, ValueMix::bits});
    // Sums over edge values are soon all NaN, and would hide anything.
    add(sizes[index], 1, {ValueMix::plain});
  }
  return trials;
}

struct Finding {
  Trial trial;
  Inputs inputs;
  Difference difference;
};

class Tester {
 public:
  Tester(const Setup& setup, const WorkloadSource& source, const InputSpace& space)
      : setup_(setup), runner_(setup, source, space) {}

  Results run() {
    bool is_interpreted = setup_.device.is_interpreter();
    for (const Trial& trial : setup_.is_brief
                                  ? std::vector<Trial>(3, {space().sizes.at(0)})
                                  : trials_for(space(), is_interpreted ? most_interpreted_bytes : most_default_bytes)) {
      if (is_over_ || is_needless(trial)) continue;
      std::string shortfall =
          memory_shortfall(space(), trial.n, std::min(most_given_bytes, setup_.device.info().memory_bytes / 2));
      if (!shortfall.empty()) {
        remarks_.push_back(runs_ > 0 ? "not tested " + shortfall : shortfall);
        break;
      }
      if (auto verdict = attempt(trial)) return finished(std::move(*verdict));
    }
    if (int64_t n = setup_.is_brief ? 0 : space().failing_size; n != 0 && !setup_.wants_only_faults)
      if (auto verdict = attempt({n, ValueMix::zeros})) return finished(std::move(*verdict));
    for (const auto& [n, what] : space().later_kernels)
      if (!sizes_.empty() && std::ranges::max(sizes_) < n)
        remarks_.push_back(
            sformat("not tested at n = {}, where {}; try --size {}", short_count(n), what, short_count(n)));
    if (slight_) return finished(explain(*slight_));
    if (undecided_) {
      if (auto verdict = try_special_values()) return finished(std::move(*verdict));
      return finished(std::move(*undecided_));
    }
    return finished(agreement());
  }

 private:
  const InputSpace& space() const { return runner_.space(); }

  bool is_needless(const Trial& trial) const {
    // Any reordered sum overflows in another way on extreme values, which would make a poor witness.
    if (slight_ && !slight_->difference.is_of_nan_bits && !is_moderate(trial.pattern)) return true;
    if (sizes_.empty() || (!space().sizes.empty() && std::ranges::count(sizes_, trial.n) == 0)) return false;
    if (space().later_kernels.contains(trial.n) && std::ranges::count(sizes_, trial.n) == 0) return false;
    if (!setup_.device.is_interpreter()) return runner_.slowest_run() > longest_default_run && runs_ >= 3;
    return watch_.seconds() > setup_.seconds * trial.patience;
  }

  // Where the sides agreed before they failed at this size.
  void add_domain(Results& results, const Trial& trial) {
    if (space().has_recorded_data)
      results.reason = (trial.pattern == ValueMix::recorded ? "it shows on the recorded data"
                        : slight_ && slight_->trial.pattern == ValueMix::recorded
                            ? "on the recorded data they agree but for rounding"
                            : "on the recorded data they agree") +
                       (results.reason.empty() ? "" : "; " + results.reason);
    if (sizes_.empty() || std::ranges::count(sizes_, trial.n) > 0) return;
    std::string domain =
        space().sizes.empty() ? domain_of_agreement(runner_, sizes_, trial.n, slight_.has_value()) : "";
    std::string agreement =
        sformat("they agree at n = {}{}{}", short_count(sizes_[0]), slight_ ? " but for rounding" : "",
                domain.empty() ? "" : ", and in the tests were " + domain);
    if (results.witness)
      results.reason = agreement + (results.reason.empty() ? "" : "; " + results.reason);
    else
      add_remark(results, agreement);
  }

  Results explain(const Finding& found) {
    Results results = runner_.explain_difference(found.inputs, found.difference);
    if (results.witness) add_domain(results, found.trial);
    return results;
  }

  std::optional<Results> attempt(const Trial& trial) {
    Inputs inputs = make_inputs(space(), trial.n, trial.pattern, setup_.seed * 1000 + attempts_);
    runner_.guard(attempts_++ % 2 == 0 ? Guard::after : Guard::before);
    if (!runner_.conform(inputs)) return std::nullopt;
    auto difference = runner_.run(inputs);
    if (!difference) return after_fault(trial);
    ++runs_;
    if (!setup_.wants_only_faults && difference->exists() && !difference->is_gross) {
      // A matrix of the sweep's size takes long to make small.
      bool is_smaller = slight_ && space().degree > 1 && trial.n == space().small_size && trial.n < slight_->trial.n &&
                        !difference->is_of_nan_bits;
      if (!slight_ || is_smaller || (slight_->difference.is_of_nan_bits && !difference->is_of_nan_bits))
        slight_ = {trial, std::move(inputs), *difference};
    } else if (!setup_.wants_only_faults &&
               (difference->exists() || (difference->inexact_count > 0 && !undecided_ && !slight_))) {
      Results results = explain({trial, std::move(inputs), *difference});
      if (results.witness || results.mismatches) return results;
      undecided_ = std::move(results);
      undecided_->may_differ = true;
    }
    if (std::ranges::count(sizes_, trial.n) == 0) sizes_.push_back(trial.n);
    wrote_anything_ |= difference->wrote_anything;
    needed_tolerance_ |= difference->needed_tolerance;
    met_open_nan_ |= difference->met_open_nan;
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
    Results results = runner_.explain_fault(trial.n);
    if (results.verdict == ResultsVerdict::unsafe) {
      if (trial.has_extreme_values(space())) results.reason += "; this run had extreme values";
      // Each further fault would cost a GPU its worker.
      if (setup_.device.is_interpreter() && !setup_.wants_only_faults) add_domain(results, trial);
      if (runs_ == 0) results.timing_obstacle = "a launch failed: see the results";
      return results;
    }
    // An assertion says which inputs a kernel is not for.
    bool is_excluded = runner_.both_are_faulty() || (runner_.fault().kind == Fault::Kind::assertion &&
                                                     (setup_.device.is_interpreter() || ++failed_assertions_ < 4));
    if (runs_ > 0 &&
        (is_excluded || runner_.ran_out_of_time() || runner_.fault().kind == Fault::Kind::assertion || slight_)) {
      if (remarks_.empty()) remarks_.push_back("some tests were left out: " + results.reason);
      is_over_ = !is_excluded;
      return std::nullopt;
    }
    results.was_stopped = true;
    results.was_too_slow = runs_ == 0 && runner_.ran_out_of_time();
    if (runs_ > 0) results.reason += sformat(". They agreed in the {} before", counted(runs_, "run"));
    if (trial.has_extreme_values(space())) results.reason += "; this one had extreme values";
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
          .compared_nothing = true,
          .timing_obstacle = "the kernels did nothing with these arguments (--only speed times them anyway)"};
    std::string cause = inexact_.at(inexact_[0].exists() ? 0 : 1).text();
    // Where both rest on the same instruction, a GPU gives both the same value.
    if (inexact_[0].what != inexact_[1].what && !depends_on_order_)
      return {.reason = sformat("the results depend on {}, which only a GPU can tell", cause)};
    if (!cause.empty()) remarks_.push_back("on a GPU the results also depend on " + cause);
    if (met_open_nan_) remarks_.emplace_back("where both give a NaN, its bits may differ");
    return {.verdict = ResultsVerdict::tested, .reason = join(remarks_, "; ")};
  }

  Results finished(Results results) {
    results.runs = runs_;
    results.sizes = sizes_;
    results.needed_tolerance = needed_tolerance_;
    results.depends_on_order = depends_on_order_;
    results.met_open_nan = met_open_nan_;
    results.has_only_recorded_data = holds_only_recorded_data(space());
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
  bool met_open_nan_ = false;
  bool is_over_ = false;
  int failed_assertions_ = 0;
  std::optional<Results> undecided_;
  std::optional<Finding> slight_;  // which stands unless a worse one turns up
};

}  // namespace

void add_remark(Results& results, const std::string& remark) {
  results.reason += (results.reason.empty() ? "" : "; ") + remark;
}

Results test_within(const Setup& setup, const WorkloadSource& source, const InputSpace& space) {
  return Tester(setup, source, space).run();
}

}  // namespace ptxlab::prove
