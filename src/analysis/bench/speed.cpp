#include "analysis/bench/speed.hpp"

#include <cmath>

#include "analysis/faults.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "model/inputs.hpp"

namespace ptxlab::bench {
namespace {

// The default sweep ends before a size whose launch would take longer.
constexpr double longest_launch = 0.05;
constexpr size_t fewest_rounds = 6;

uint64_t bytes_moved(const InputSpace& space, int64_t n) {
  auto variables = variables_at(space, n);
  uint64_t bytes = 0;
  for (const auto& argument : space.arguments)
    if (argument.kind == Argument::Kind::buffer)
      bytes += bytes_of(argument, variables) * ((argument.is_read ? 1 : 0) + (argument.is_written ? 1 : 0));
  return bytes;
}

Bound bound_of(const Point& point) {
  if (point.baseline_seconds <= 1.15 * point.empty_seconds) return Bound::launch;
  // Until a copy takes clearly longer than a launch, keeping up with it says nothing about memory.
  if (point.baseline_seconds <= point.copy_seconds / 0.6)
    return point.copy_seconds > 2e-6 ? Bound::memory : Bound::launch;
  return point.baseline_seconds <= 1.5 * point.empty_seconds ? Bound::launch : Bound::other;
}

// Time is taken to grow at least with the data, or as it last did if that is faster.
bool would_take_long(const InputSpace& space, const std::vector<const Point*>& points, int64_t n) {
  if (points.empty() || !space.sizes.empty()) return false;
  auto slower = [](const Point& point) { return std::max(point.baseline_seconds, point.candidate_seconds); };
  const Point& last = *points.back();
  double power = space.degree;
  if (points.size() > 1) {
    const Point& earlier = *points[points.size() - 2];
    power = std::log(slower(last) / slower(earlier)) /
            std::log(static_cast<double>(last.n) / static_cast<double>(earlier.n));
  }
  return slower(last) * std::pow(static_cast<double>(n) / static_cast<double>(last.n), std::max(power, 1.0)) >
         longest_launch;
}

void add_rounds(Point& point, const TimingResult& result) {
  PTXLAB_ASSERT(result.baseline.size() == result.candidate.size());
  if (point.baseline_samples.empty()) {
    point.launches_per_sample = result.batch;
    point.copy_seconds = result.copy_seconds;
    point.empty_seconds = result.empty_seconds;
  }
  std::ranges::copy(result.baseline, std::back_inserter(point.baseline_samples));
  std::ranges::copy(result.candidate, std::back_inserter(point.candidate_samples));
}

}  // namespace

Workload workload_to_time(const WorkloadSource& source, int64_t n, uint64_t seed) {
  const InputSpace& space = source.space();
  return source.workload(make_inputs(space, n, space.has_recorded_data ? ValueMix::recorded : ValueMix::timing, seed));
}

std::string host_obstacle(const Workload& workload) {
  constexpr uint64_t most_bytes_over_bus = 4096;
  for (const Side& side : workload.sides) {
    if (side.host.fault) return {};
    if (side.host.overlaps_streams()) return side.name + " uses several streams at once, which ptxlab cannot time";
    if (side.host.bytes_over_bus > most_bytes_over_bus)
      return side.name + " copies data to or from the host, which ptxlab cannot time";
  }
  return workload.sides[0].host.waits_for_results == workload.sides[1].host.waits_for_results
             ? ""
             : "one side waits for the GPU more often than the other, which ptxlab cannot time";
}

Sweep::Sweep(const WorkloadSource& source, const TimingOptions& options, uint64_t seed, const DeviceInfo& model)
    : source_(source),
      space_(source.space()),
      options_(options),
      seed_(seed),
      sizes_(sweep_sizes(space_, model.l2_bytes)) {}

std::optional<std::string> Sweep::reason_to_stop_before(int64_t n) const {
  std::vector<const Point*> points;
  for (int64_t size : sizes_) {
    auto found = attempts_.find(size);
    if (found == attempts_.end() && would_take_long(space_, points, size))
      return sformat("stopped before n = {}, where a launch would be long; --size goes further", short_count(size));
    if (size == n) break;
    if (found != attempts_.end() && !found->second.obstacle.empty()) return found->second.obstacle;
    if (found != attempts_.end()) points.push_back(&found->second.point);
  }
  return std::nullopt;
}

void Sweep::measure(int64_t n, Device& device) {
  if (std::scoped_lock lock(mutex_); auto reason = reason_to_stop_before(n)) {
    attempts_[n] = {.obstacle = *reason};
    return;
  }
  Attempt attempt{{.n = n, .bytes = bytes_moved(space_, n), .card = device.info().label()}};
  attempt.obstacle = memory_shortfall(space_, n, device.info().memory_bytes / 2);
  if (attempt.obstacle.empty()) attempt.obstacle = sample(device, attempt);
  std::scoped_lock lock(mutex_);
  attempts_[n] = std::move(attempt);
}

std::string Sweep::sample(Device& device, Attempt& attempt) const {
  Point& point = attempt.point;
  int64_t n = point.n;
  Workload workload = workload_to_time(source_, n, seed_);
  if (std::string obstacle = host_obstacle(workload); !obstacle.empty())
    return sformat("at n = {}, {}", short_count(n), obstacle);
  if (!workload.sides[0].host.submissions.empty())
    attempt.warnings.emplace_back("only the work on the GPU is timed, and not the host's code, allocations or waits");
  // Alone first, so that a fault or a hang is put down to the right kernel.
  RunOptions alone{.wants_contents = false};
  for (size_t side : {0, 1})
    if (auto fault = device.run(workload, side, alone).fault)
      return explain_fault(with_buffer_named(*fault, device, workload, side, alone), workload, side, n);
  stats::StoppingRule rule(options_.threshold, sizes_.size());
  Stopwatch watch;
  for (size_t done = 0; done == 0 || (!rule.is_settled(point.ratio) && watch.seconds() < options_.seconds_a_size);
       done = point.baseline_samples.size()) {
    auto outcome =
        device.time(workload, {options_.method, stats::StoppingRule::next_look(done) - done,
                               done == 0 ? fewest_rounds : 1, options_.seconds_a_size - watch.seconds(),
                               point.launches_per_sample, seed_ * 7919 + static_cast<uint64_t>(n) * 31 + done,
                               done == 0 ? std::max<uint64_t>(point.bytes, 1) : 0});
    if (outcome.fault)
      return sformat("at n = {}, a kernel failed when it was launched repeatedly: {}", short_count(n),
                     outcome.fault->message);
    add_rounds(point, outcome.value);
    point.ratio = rule.interval(point.baseline_samples, point.candidate_samples);
    for (const auto& warning : outcome.value.warnings)
      add_once(attempt.warnings, device.info().host.empty() ? warning : device.info().host + ": " + warning);
  }
  point.verdict = verdict_of(point.ratio, options_.threshold);
  point.baseline_seconds = stats::median(point.baseline_samples);
  point.candidate_seconds = stats::median(point.candidate_samples);
  point.bound = bound_of(point);
  return {};
}

Speed Sweep::result(Strings& missing) const {
  Speed speed{.method = options_.method, .threshold = options_.threshold};
  for (int64_t n : sizes_) {
    auto found = attempts_.find(n);
    std::string obstacle = found == attempts_.end() ? reason_to_stop_before(n).value_or("") : found->second.obstacle;
    if (!obstacle.empty()) {
      (speed.points.empty() ? speed.reason : speed.warnings.emplace_back()) = obstacle;
      break;
    }
    if (found == attempts_.end()) {
      missing.push_back(short_count(n));
      continue;
    }
    speed.points.push_back(found->second.point);
    for (const auto& warning : found->second.warnings) add_once(speed.warnings, warning);
  }
  conclude(speed);
  if (missing.empty()) return speed;
  if (!speed.points.empty()) speed.verdict = SpeedVerdict::inconclusive;
  speed.reason = sformat("the GPU was lost before n = {} could be timed", listed(missing));
  return speed;
}

const Point& Speed::widest_gap() const {
  return *std::ranges::max_element(points, {}, [&](const Point& point) {
    return std::pair(point.verdict == verdict, std::fabs(std::log(point.ratio.estimate)));
  });
}

void conclude(Speed& speed) {
  if (speed.points.empty()) return;
  speed.source = SpeedSource::measured;
  std::map<SpeedVerdict, Strings> sizes;
  for (const Point& point : speed.points) sizes[point.verdict].push_back(short_count(point.n));
  bool faster = sizes.contains(SpeedVerdict::faster);
  bool slower = sizes.contains(SpeedVerdict::slower);
  if (faster != slower) {
    speed.verdict = faster ? SpeedVerdict::faster : SpeedVerdict::slower;
  } else if (faster) {
    speed.verdict = SpeedVerdict::inconclusive;
    speed.reason = sformat("it depends on the size: faster at n = {}, slower at n = {}; set --size to the one you use",
                           listed(sizes[SpeedVerdict::faster]), listed(sizes[SpeedVerdict::slower]));
  } else if (sizes.contains(SpeedVerdict::inconclusive)) {
    speed.verdict = SpeedVerdict::inconclusive;
    speed.reason =
        sformat("at n = {} the interval is not clear of the threshold; try a longer --max-time or another --threshold",
                listed(sizes[SpeedVerdict::inconclusive]));
  } else {
    speed.verdict = SpeedVerdict::no_difference;
  }
}

}  // namespace ptxlab::bench
