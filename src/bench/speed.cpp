#include "bench/speed.hpp"

#include <cmath>

#include "exec/trouble.hpp"
#include "launch/workload.hpp"
#include "support/format.hpp"
#include "support/stopwatch.hpp"

namespace ptxlab::bench {
namespace {

// The default sweep ends before a size whose launch would take longer.
constexpr double longest_launch = 0.05;
constexpr size_t fewest_rounds = 6;

uint64_t bytes_moved(const launch::Plan& plan, int64_t n) {
  auto variables = variables_at(plan, n);
  uint64_t bytes = 0;
  for (const auto& argument : plan.arguments)
    if (argument.kind == launch::Argument::Kind::buffer)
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

class Sweep {
 public:
  Sweep(exec::Device& device, const launch::Plan& plan, const Options& options)
      : device_(device),
        plan_(plan),
        options_(options),
        sizes_(sweep_sizes(plan, device.info().l2_bytes)),
        rule_(options.threshold, sizes_.size()),
        speed_{.method = options.method, .threshold = options.threshold} {}

  Speed run(const std::function<void(int64_t)>& on_size) {
    for (int64_t n : sizes_) {
      if (plan_.sizes.empty() && would_take_long(n)) {
        speed_.warnings.push_back(
            sformat("stopped before n = {}, where a launch would be long; --size goes further", short_count(n)));
        break;
      }
      if (on_size) on_size(n);
      std::string trouble = exec::memory_shortfall(plan_, n, device_.info().memory_bytes / 2);
      if (trouble.empty()) trouble = measure(n);
      if (trouble.empty()) continue;
      if (speed_.points.empty())
        speed_.reason = trouble;
      else
        speed_.warnings.push_back(trouble);
      break;
    }
    conclude(speed_);
    return std::move(speed_);
  }

 private:
  // Time is taken to grow at least with the data, or as it last did if that is faster.
  bool would_take_long(int64_t n) const {
    if (speed_.points.empty()) return false;
    auto slower = [](const Point& point) { return std::max(point.baseline_seconds, point.candidate_seconds); };
    const Point& last = speed_.points.back();
    double power = plan_.degree;
    if (speed_.points.size() > 1) {
      const Point& earlier = speed_.points[speed_.points.size() - 2];
      power = std::log(slower(last) / slower(earlier)) /
              std::log(static_cast<double>(last.n) / static_cast<double>(earlier.n));
    }
    return slower(last) * std::pow(static_cast<double>(n) / static_cast<double>(last.n), std::max(power, 1.0)) >
           longest_launch;
  }

  // Returns what went wrong, if anything.
  std::string measure(int64_t n) {
    launch::Workload workload = make_workload(plan_, make_inputs(plan_, n, launch::Pattern::timing, options_.seed));
    // Alone first, so that a fault or a hang is put down to the right kernel.
    for (size_t kernel : {0, 1}) {
      auto request = exec::request_for(workload, kernel);
      request.wants_contents = false;
      if (auto failure = device_.run(request).failure)
        return exec::explain_failure(device_, plan_, n, request, *failure).message;
    }
    Point point{.n = n, .bytes = bytes_moved(plan_, n)};
    Stopwatch watch;
    for (size_t done = 0; done == 0 || (!rule_.is_settled(point.ratio) && watch.seconds() < options_.seconds_a_size);
         done = point.baseline_samples.size()) {
      auto outcome =
          device_.time({workload, options_.method, stats::StoppingRule::next_look(done) - done,
                        done == 0 ? fewest_rounds : 1, options_.seconds_a_size - watch.seconds(),
                        point.launches_per_sample, options_.seed * 7919 + static_cast<uint64_t>(n) * 31 + done,
                        done == 0 ? std::max<uint64_t>(point.bytes, 1) : 0});
      if (outcome.failure)
        return sformat("at n = {}, a kernel failed when it was launched repeatedly: {}", short_count(n),
                       outcome.failure->message);
      add_rounds(point, outcome.value);
    }
    point.verdict = judge(point.ratio, options_.threshold);
    point.baseline_seconds = stats::median(point.baseline_samples);
    point.candidate_seconds = stats::median(point.candidate_samples);
    point.bound = bound_of(point);
    speed_.points.push_back(std::move(point));
    return {};
  }

  void add_rounds(Point& point, const gpu::TimingResult& result) {
    if (point.baseline_samples.empty()) {
      point.launches_per_sample = result.batch;
      point.copy_seconds = result.copy_seconds;
      point.empty_seconds = result.empty_seconds;
    }
    std::ranges::copy(result.baseline, std::back_inserter(point.baseline_samples));
    std::ranges::copy(result.candidate, std::back_inserter(point.candidate_samples));
    point.ratio = rule_.interval(point.baseline_samples, point.candidate_samples);
    for (const auto& warning : result.warnings) add_once(speed_.warnings, warning);
  }

  exec::Device& device_;
  const launch::Plan& plan_;
  const Options& options_;
  std::vector<int64_t> sizes_;
  stats::StoppingRule rule_;
  Speed speed_;
};

}  // namespace

void conclude(Speed& speed) {
  if (speed.points.empty()) return;
  speed.source = "measured";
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

Speed measure_speed(exec::Device& device, const launch::Plan& plan, const Options& options,
                    const std::function<void(int64_t)>& on_size) {
  return Sweep(device, plan, options).run(on_size);
}

}  // namespace ptxlab::bench
