#pragma once

#include <mutex>

#include "base/statistics.hpp"
#include "model/device.hpp"
#include "model/source.hpp"

namespace ptxlab::bench {

enum class Bound { launch, memory, other };
constexpr const char* enum_names(Bound /*tag*/) { return "launch memory other"; }

// Of a call from its start until the GPU is idle.
struct WallTime {
  stats::Ratio ratio;
  double baseline_seconds = 0;
  double candidate_seconds = 0;
};

struct Point {
  int64_t n = 0;
  SpeedVerdict verdict = SpeedVerdict::inconclusive;
  stats::Ratio ratio;
  double baseline_seconds = 0;
  double candidate_seconds = 0;
  uint64_t bytes = 0;          // of the buffers read, plus those written
  double copy_seconds = 0;     // of a plain copy that moves as many
  double empty_seconds = 0;    // of an empty kernel on the baseline's grid
  Bound bound = Bound::other;  // of the baseline
  size_t launches_per_sample = 0;
  std::vector<double> baseline_samples;
  std::vector<double> candidate_samples;
  Strings bottlenecks;           // of each kernel, in an estimate
  std::string card;              // on which both were timed
  std::optional<WallTime> wall;  // of callables; the rest is their device time, or this again if there is no card
};

struct Speed {
  SpeedVerdict verdict = SpeedVerdict::not_measured;
  std::optional<SpeedSource> source;
  std::string reason;
  TimingMethod method = TimingMethod::graph;
  double threshold = 0;
  std::vector<Point> points;
  Strings warnings;
  Strings causes;  // from the interpreter's counts

  // Of the points that have its verdict, if any has. There must be a point.
  const Point& widest_gap() const;
  bool at_some_size(SpeedVerdict wanted) const { return std::ranges::count(points, wanted, &Point::verdict) > 0; }
};

// Times the two sides over the source's sizes, which several cards of one model may share out.
class Sweep {
 public:
  Sweep(const WorkloadSource& source, const TimingOptions& options, uint64_t seed, const DeviceInfo& model);

  const std::vector<int64_t>& sizes() const { return sizes_; }
  // Does nothing if an earlier size has ended the sweep. Threads may call it at once.
  void measure(int64_t n, Device& device);
  // `missing` gets the sizes that should have been measured, but were not.
  Speed result(Strings& missing) const;

 private:
  struct Attempt {
    Point point;
    std::string obstacle;
    Strings warnings;
  };

  std::optional<std::string> reason_to_stop_before(int64_t n) const;
  // Returns what went wrong, if anything.
  std::string sample(Device& device, Attempt& attempt) const;

  const WorkloadSource& source_;
  const InputSpace& space_;
  TimingOptions options_;
  uint64_t seed_;
  std::vector<int64_t> sizes_;
  std::mutex mutex_;
  std::map<int64_t, Attempt> attempts_;
};

// On the recorded data, if there is any.
Workload workload_to_time(const WorkloadSource& source, int64_t n, uint64_t seed);

// A side is timed as one stream of work on the device. Says why that would misjudge these, if it would.
std::string host_obstacle(const Workload& workload);

// Sets the verdict and its reason from the points.
void conclude(Speed& speed);

}  // namespace ptxlab::bench
