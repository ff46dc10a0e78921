#include "analysis/floats/real_runs.hpp"

#include <cmath>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace ptxlab::floats {
namespace {

using Runs = std::optional<std::array<RunResult, 2>>;

// A value in whose bits the sides differ.
struct Mismatch {
  Place place;
  std::array<uint64_t, 2> bits{};

  long double value(size_t side) const { return decode(place.type, bits.at(side)); }
};

using Runner = std::function<Runs(Device&, const Workload&)>;

Runner both_with(const RunOptions& options) {
  return [options](Device& device, const Workload& workload) -> Runs {
    auto [first, second] = prove::run_sides(device, workload, {0, 1}, options, prove::Contents::differing);
    if (first.fault || second.fault) return std::nullopt;
    return std::array{std::move(first.value), std::move(second.value)};
  };
}

// One run of both sides.
class RealRun {
 public:
  RealRun(const prove::Setup& setup, const WorkloadSource& source, int64_t n, ValueMix mix, const Runner& run)
      : space_(source.space()), inputs_(make_inputs(space_, n, mix, setup.seed)) {
    if (setup.assumed && !setup.assumed->conform(space_, inputs_)) return;
    workload_ = source.workload(inputs_);
    runs_ = run(setup.device, workload_);
    for (size_t index = 0; runs_ && index < workload_.buffers.size(); ++index) {
      std::string& first = (*runs_)[0].buffers[index].content;
      std::string& second = (*runs_)[1].buffers[index].content;
      if (first.empty() != second.empty() && !workload_.buffers[index].is_variable)
        (first.empty() ? first : second) = workload_.buffers[index].initial_content();
    }
  }

  bool exists() const { return runs_.has_value(); }
  int64_t n() const { return inputs_.n; }
  bool is_unwritten(const Mismatch& found, size_t side) const {
    return workload_.buffers[found.place.buffer].is_poison(found.bits.at(side), found.place.type);
  }
  // Null if the buffer came back whole.
  const Survey* survey_of(size_t buffer) const {
    const BufferResult& result = (*runs_)[1].buffers[buffer];
    return result.is_held ? &result.survey : nullptr;
  }

  // The mean size of the baseline's values in a buffer, and their number.
  std::pair<long double, int64_t> scale_of(const Place& place) {
    const Buffer& buffer = workload_.buffers[place.buffer];
    if (const Survey* survey = survey_of(place.buffer))
      return {survey->scales.of_baseline, buffer.size / size_of(place.type)};
    auto [known, is_new] = scales_.try_emplace(place.buffer);
    auto& [mean, count] = known->second;
    if (!is_new) return known->second;
    std::string_view content = (*runs_)[0].buffers[place.buffer].content;
    buffer.element.each_scalar(content.size(), [&](uint64_t offset, const Field& field) {
      long double size = std::fabs(decode(field.type, read_scalar(content, offset, field.type)));
      known->second.first += std::isfinite(size) && is_float(field.type) ? size : 0;
      ++known->second.second;
    });
    mean /= count;
    return known->second;
  }

  // Of a surveyed buffer, only the excerpts.
  void each_mismatch(const std::function<void(const Mismatch&)>& visit) const {
    for (size_t index = 0; exists() && index < workload_.buffers.size(); ++index) {
      if (!is_compared(workload_, index, (*runs_)[0], (*runs_)[1])) continue;
      const Layout& element = workload_.buffers[index].element;
      for (const Excerpt& excerpt : (*runs_)[1].buffers[index].survey.excerpts)
        visit({{index, excerpt.offset, element.fields[0].type}, excerpt.bits});
      std::string_view first = (*runs_)[0].buffers[index].content;
      std::string_view second = (*runs_)[1].buffers[index].content;
      if (first == second) continue;
      auto end =
          static_cast<uint64_t>(first.rend() - std::mismatch(first.rbegin(), first.rend(), second.rbegin()).first);
      element.each_scalar(std::min(round_up(end, element.size), first.size()),
                          [&](uint64_t offset, const Field& field) {
                            Place place{index, offset, field.type};
                            Mismatch found{place, {bits_at((*runs_)[0], place), bits_at((*runs_)[1], place)}};
                            if (!field.is_pointer && found.bits[0] != found.bits[1]) visit(found);
                          });
    }
  }

  prove::Witness witness_of(const Mismatch& found) const {
    std::string output = name_at(workload_, found.place);
    auto shown = [&](size_t side) {
      prove::NamedValue named = prove::named_value(output, found.place.type, found.bits.at(side));
      if (is_unwritten(found, side)) named.value = "unwritten";
      return named;
    };
    prove::Witness witness{.output = output, .baseline = shown(0), .candidate = shown(1)};
    describe_inputs(space_, inputs_, witness);
    return witness;
  }

 private:
  const InputSpace& space_;
  Inputs inputs_;
  Workload workload_;
  Runs runs_;
  std::map<size_t, std::pair<long double, int64_t>> scales_;
};

prove::Math math_of(RealRun run, bool is_steady) {
  if (!run.exists()) return {.reason = sformat("the sides could not be run at n = {}", short_count(run.n()))};
  std::optional<Mismatch> gross;
  std::map<size_t, int64_t> gross_counts;
  long double largest = 0;
  bool is_beyond_rounding = false;
  run.each_mismatch([&](const Mismatch& found) {
    const Place& place = found.place;
    auto [mean, count] = run.scale_of(place);
    long double a = found.value(0);
    long double b = found.value(1);
    if (a == b || (std::isnan(a) && std::isnan(b))) return;
    bool is_finite = std::isfinite(a) && std::isfinite(b);
    long double gap =
        is_finite && is_float(place.type) ? std::fabs(a - b) / std::max({std::fabs(a), std::fabs(b), mean}) : 1;
    largest = std::max(largest, gap);
    is_beyond_rounding |= gap > (size_of(place.type) == 2 ? 0x1p-6L : place.type == Scalar::f64 ? 0x1p-44L : 0x1p-15L);
    // A few outputs may lie at a threshold, where one rounding decides.
    const Survey* survey = run.survey_of(place.buffer);
    bool is_common =
        gap > gross_gap && is_finite &&
        (is_float(place.type) ? 100 : 4) * (survey ? survey->gross_gaps : ++gross_counts[place.buffer]) > count;
    if (!gross && (is_common || run.is_unwritten(found, 0) != run.is_unwritten(found, 1))) gross = found;
  });
  std::string how = sformat("judged from real runs alone at n = {}", short_count(run.n()));
  if (gross && is_steady)
    return {MathVerdict::differ, how + ": the gap is far beyond rounding", {}, run.witness_of(*gross)};
  if (is_beyond_rounding)
    return {.reason = sformat("{}: a relative gap of {:.2g} may or may not be rounding", how, largest)};
  return {MathVerdict::tested, how + ", so a change as small as rounding would not show"};
}

}  // namespace

prove::Math math_from_real_runs(const prove::Setup& setup, const WorkloadSource& source, int64_t n, bool is_steady) {
  return math_of({setup, source, n, ValueMix::plain, both_with({})}, is_steady);
}

Screen::Finding Screen::look_at(const prove::Setup& setup, const WorkloadSource& source, int64_t n) {
  Finding finding;
  auto run = [&](Device& device, const Workload& workload) -> Runs {
    std::optional<Baseline> baseline = std::exchange(baseline_, std::nullopt);
    if (!baseline || !have_same_buffers(baseline->workload, workload) ||
        !are_launched_alike(baseline->workload.sides[0], workload.sides[0])) {
      auto first = device.run(workload, 0, {.turn = Turn::first});
      if (first.fault) return std::nullopt;
      baseline = {workload, std::move(first.value)};
    }
    auto second = device.run(workload, 1, {.turn = Turn::second});
    if (second.fault) return std::nullopt;
    finding.seconds = second.value.seconds;
    finding.queueing_seconds = second.value.queueing_seconds;
    std::array runs = {baseline->run, std::move(second.value)};
    prove::hand_over_contents(runs[0], runs[1]);
    baseline_ = std::move(baseline);
    return runs;
  };
  finding.math = math_of({setup, source, n, ValueMix::plain, run}, true);
  return finding;
}

std::optional<prove::Accuracy> failure_in_real_runs(const prove::Setup& setup, const WorkloadSource& source, int64_t n,
                                                    const Family& family) {
  RealRun run(setup, source, n, family.mix, both_with({.surveys_only_failures = true}));
  std::optional<Mismatch> failing;
  bool has_baseline_failed = false;
  run.each_mismatch([&](const Mismatch& found) {
    // Near the largest float, one rounding may decide which side overflows.
    Format format = format_of(found.place.type);
    has_baseline_failed |=
        is_float(found.place.type) && !(std::fabs(found.value(0)) < to_double(format, infinity(format) - 1) / 2);
    if (!failing && !std::isfinite(found.value(1))) failing = found;
  });
  if (!failing || has_baseline_failed) return std::nullopt;
  return prove::Accuracy{AccuracyVerdict::worse,
                         sformat("{} on {}", std::isnan(failing->value(1)) ? "NaN" : "infinity", family.description),
                         run.witness_of(*failing)};
}

}  // namespace ptxlab::floats
