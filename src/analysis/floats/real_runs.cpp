#include "analysis/floats/real_runs.hpp"

#include <cmath>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace ptxlab::floats {
namespace {

// One run of both sides.
class RealRun {
 public:
  RealRun(const prove::Setup& setup, const WorkloadSource& source, int64_t n, ValueMix mix)
      : space_(source.space()), inputs_(make_inputs(space_, n, mix, setup.seed)) {
    if (setup.assumed && !setup.assumed->conform(space_, inputs_)) return;
    workload_ = source.workload(inputs_);
    runs_ = run_for_real(setup.device, workload_);
  }

  bool exists() const { return runs_.has_value(); }
  long double value(size_t side, const Place& place) const {
    return decode(place.type, bits_at(runs_->at(side), place));
  }
  bool is_half_written(const Place& place) const {
    return is_unwritten(workload_, (*runs_)[0], place) != is_unwritten(workload_, (*runs_)[1], place);
  }

  // The mean size of the baseline's values in a buffer, and their number.
  std::pair<long double, int64_t> scale_of(size_t buffer) {
    auto [known, is_new] = scales_.try_emplace(buffer);
    auto& [mean, count] = known->second;
    if (!is_new) return known->second;
    workload_.buffers[buffer].element.each_scalar(
        (*runs_)[0].buffers[buffer].content.size(), [&](uint64_t offset, const Field& field) {
          long double size = std::fabs(value(0, {buffer, offset, field.type}));
          known->second.first += std::isfinite(size) && is_float(field.type) ? size : 0;
          ++known->second.second;
        });
    mean /= count;
    return known->second;
  }

  // Wherever the bits differ.
  void each_difference(const std::function<void(const Place&)>& visit) const {
    for (size_t index = 0; exists() && index < workload_.buffers.size(); ++index) {
      std::string_view first = (*runs_)[0].buffers[index].content;
      std::string_view second = (*runs_)[1].buffers[index].content;
      if (!is_compared(workload_, index, (*runs_)[0], (*runs_)[1]) || first == second) continue;
      auto end =
          static_cast<uint64_t>(first.rend() - std::mismatch(first.rbegin(), first.rend(), second.rbegin()).first);
      const Layout& element = workload_.buffers[index].element;
      element.each_scalar(std::min(round_up(end, element.size), first.size()),
                          [&](uint64_t offset, const Field& field) {
                            Place place{index, offset, field.type};
                            if (!field.is_pointer && bits_at((*runs_)[0], place) != bits_at((*runs_)[1], place))
                              visit(place);
                          });
    }
  }

  prove::Witness witness_at(const Place& place) const {
    std::string output = name_at(workload_, place);
    auto shown = [&](const RunResult& run) {
      prove::NamedValue named = prove::named_value(output, place.type, bits_at(run, place));
      if (is_unwritten(workload_, run, place)) named.value = "unwritten";
      return named;
    };
    prove::Witness witness{.output = output, .baseline = shown((*runs_)[0]), .candidate = shown((*runs_)[1])};
    describe_inputs(space_, inputs_, witness);
    return witness;
  }

 private:
  const InputSpace& space_;
  Inputs inputs_;
  Workload workload_;
  std::optional<std::array<RunResult, 2>> runs_;
  std::map<size_t, std::pair<long double, int64_t>> scales_;
};

}  // namespace

prove::Math math_from_real_runs(const prove::Setup& setup, const WorkloadSource& source, int64_t n, bool is_steady) {
  constexpr long double gross_gap = 0.25;
  RealRun run(setup, source, n, ValueMix::plain);
  if (!run.exists()) return {.reason = sformat("the sides could not be run at n = {}", short_count(n))};
  std::optional<Place> gross;
  std::map<size_t, int64_t> gross_counts;
  long double largest = 0;
  bool is_beyond_rounding = false;
  run.each_difference([&](const Place& place) {
    auto [mean, count] = run.scale_of(place.buffer);
    long double a = run.value(0, place);
    long double b = run.value(1, place);
    if (a == b || (std::isnan(a) && std::isnan(b))) return;
    bool is_finite = std::isfinite(a) && std::isfinite(b);
    long double gap =
        is_finite && is_float(place.type) ? std::fabs(a - b) / std::max({std::fabs(a), std::fabs(b), mean}) : 1;
    largest = std::max(largest, gap);
    is_beyond_rounding |= gap > (size_of(place.type) == 2 ? 0x1p-6L : place.type == Scalar::f64 ? 0x1p-44L : 0x1p-15L);
    // A few outputs may lie at a threshold, where one rounding decides.
    bool is_common =
        gap > gross_gap && is_finite && (is_float(place.type) ? 100 : 4) * ++gross_counts[place.buffer] > count;
    if (!gross && (is_common || run.is_half_written(place))) gross = place;
  });
  std::string how = sformat("judged from real runs alone at n = {}", short_count(n));
  if (gross && is_steady)
    return {MathVerdict::differ, how + ": the gap is far beyond rounding", {}, run.witness_at(*gross)};
  if (is_beyond_rounding)
    return {.reason = sformat("{}: a relative gap of {:.2g} may or may not be rounding", how, largest)};
  return {MathVerdict::tested, how + ", so a change as small as rounding would not show"};
}

std::optional<prove::Accuracy> failure_in_real_runs(const prove::Setup& setup, const WorkloadSource& source, int64_t n,
                                                    const Family& family) {
  RealRun run(setup, source, n, family.mix);
  std::optional<Place> failing;
  bool has_baseline_failed = false;
  run.each_difference([&](const Place& place) {
    // Near the largest float, one rounding may decide which side overflows.
    Format format = format_of(place.type);
    has_baseline_failed |=
        is_float(place.type) && !(std::fabs(run.value(0, place)) < to_double(format, infinity(format) - 1) / 2);
    if (!failing && !std::isfinite(run.value(1, place))) failing = place;
  });
  if (!failing || has_baseline_failed) return std::nullopt;
  return prove::Accuracy{
      AccuracyVerdict::worse,
      sformat("{} on {}", std::isnan(run.value(1, *failing)) ? "NaN" : "infinity", family.description),
      run.witness_at(*failing)};
}

}  // namespace ptxlab::floats
