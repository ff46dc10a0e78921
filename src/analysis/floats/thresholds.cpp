// Random inputs seldom reach a clamp at 65504, and never land between a threshold of 448 and one of 449. So one set of
// inputs is scaled until the first value that is held against such a constant equals it. Trials are then made just
// below and just above that scale, and far enough either way for all the other values to follow.
#include "analysis/floats/thresholds.hpp"

#include <cmath>

namespace ptxlab::floats {
namespace {

// Beyond these, a constant stands for zero or for infinity.
constexpr double smallest_size = 1e-13;
constexpr double largest_size = 1e7;
// Far more than the rounding of a constant, and less than its fourth digit.
constexpr double step_aside = 0x1p-16;
constexpr int most_search_steps = 8;

constexpr Family near_threshold = {"threshold", "inputs near a threshold", ValueMix::timing,
                                   Family::Use::not_for_errors};

bool is_in_reach(double value) { return std::fabs(value) > smallest_size && std::fabs(value) < largest_size; }

class ThresholdSearch {
 public:
  ThresholdSearch(Trials& trials, int64_t n, uint64_t most_work)
      : trials_(trials),
        base_(make_inputs(trials.space(), n, ValueMix::timing, trials.setup().seed)),
        limit_(trials.work() + most_work) {}

  bool run(const ExactRuns& ordinary) {
    // The number of sides that have each.
    std::map<double, int> holders;
    std::vector<std::tuple<size_t, double, double>> targets;
    for (size_t side : {0, 1}) {
      for (auto [threshold, value] : ordinary.at(side).thresholds) {
        if (!is_in_reach(threshold)) continue;
        ++holders[threshold];
        targets.insert(targets.end(), {{side, threshold, 1}, {side, threshold, -1}});
      }
    }
    std::ranges::stable_sort(targets, {}, [&](const auto& target) { return holders[std::get<1>(target)]; });
    std::vector<double> tried;
    for (auto [side, threshold, sign] : targets) {
      if (trials_.has_difference()) break;
      if (trials_.work() + search_work_ > limit_) return false;
      auto scale = scale_for(side, threshold, sign);
      auto is_alike = [&](double other) { return std::fabs(*scale / other - 1) < step_aside / 2; };
      if (!scale || std::ranges::any_of(tried, is_alike)) continue;
      tried.push_back(*scale);
      for (double factor : {4.0, 0.25, 1 + step_aside, 1 - step_aside})
        if (auto inputs = scaled(*scale * factor)) trials_.attempt(near_threshold, std::move(*inputs));
    }
    return true;
  }

 private:
  // Nothing if a value would not fit its type.
  std::optional<Inputs> scaled(double scale) const {
    Inputs inputs = base_;
    bool fits = true;
    for (size_t index = 0; index < inputs.contents.size(); ++index) {
      const Argument& argument = trials_.space().arguments[index];
      if (!holds_free_floats(argument)) continue;
      std::string& content = inputs.contents[index];
      argument.element.each_scalar(content.size(), [&](uint64_t offset, const Field& field) {
        if (!is_float(field.type)) return;
        uint64_t bits = encode(field.type, scale * decode(field.type, read_scalar(content, offset, field.type)));
        fits &= std::isfinite(decode(field.type, bits));
        write_scalar(content, offset, field.type, bits);
      });
    }
    return fits ? std::optional(std::move(inputs)) : std::nullopt;
  }

  const std::map<double, double>& compared_at(size_t side, double scale) {
    auto [known, is_new] = compared_.try_emplace({side, scale});
    if (auto inputs = is_new ? scaled(scale) : std::nullopt) {
      auto outcome = trials_.pair().run(trials_.source().workload(*inputs), side, {});
      search_work_ += outcome.value.work;
      if (!outcome.fault) known->second = std::move(outcome.value.thresholds);
    }
    return known->second;
  }

  // By the secant method on logarithms, which takes one step if the value goes as a power of the scale.
  std::optional<double> scale_for(size_t side, double threshold, double sign) {
    // A value that equals the threshold would pass for the constant itself.
    double aim = threshold * (1 + step_aside / 16);
    auto miss_at = [&](double scale) {
      const auto& compared = compared_at(side, scale);
      return compared.contains(threshold) ? std::log(compared.at(threshold) / aim) : std::nan("");
    };
    double last = sign;
    double scale = 2 * sign;
    for (int step = 0; step < most_search_steps && is_in_reach(scale) && std::isfinite(miss_at(last)); ++step) {
      double miss = miss_at(scale);
      // Halves can come no closer.
      if (std::fabs(miss) < step_aside / 8 || (miss == miss_at(last) && step > 0)) return scale;
      double next = scale * std::pow(scale / last, -miss / (miss - miss_at(last)));
      last = std::exchange(scale, next);
    }
    return is_in_reach(scale) && last != sign ? std::optional(scale) : std::nullopt;
  }

  Trials& trials_;
  Inputs base_;
  uint64_t limit_;
  uint64_t search_work_ = 0;
  std::map<std::pair<size_t, double>, std::map<double, double>> compared_;  // by side and scale
};

}  // namespace

bool try_thresholds(Trials& trials, const Trial& trial, uint64_t most_work) {
  return ThresholdSearch(trials, trial.inputs.n, most_work).run(trial.exact);
}

}  // namespace ptxlab::floats
