#pragma once

#include <optional>

#include "launch/launch.hpp"
#include "support/text.hpp"

namespace ptxlab::gpu {

struct DeviceInfo {
  int index = 0;
  std::string name;
  int capability = 0;  // 90 for sm_90
  int multiprocessors = 0;
  uint64_t l2_bytes = 0;
  uint64_t memory_bytes = 0;
  std::string driver;  // the CUDA version that it supports
};

// Why a request did not finish.
struct Failure {
  enum class Kind { bad_address, misaligned, assertion, rejected, out_of_memory, timed_out, overrun, other };

  Kind kind = Kind::other;
  std::string message;
  std::string buffer;  // for `overrun`
};
constexpr const char* enum_names(Failure::Kind /*tag*/) {
  return "bad-address misaligned assertion rejected out-of-memory timed-out overrun other";
}

// Pages are far larger than most buffers, so only one end of a buffer can touch an unmapped page at a time.
enum class Guard { after, before };
constexpr const char* enum_names(Guard /*tag*/) { return "after before"; }

struct RunRequest {
  launch::Workload workload;  // with one launch
  Guard guard = Guard::after;
  bool wants_contents = true;
};

struct BufferResult {
  bool changed = false;
  std::string content;  // left out for a buffer that did not change
};

struct RunResult {
  std::vector<BufferResult> buffers;
  std::string printed;
  double seconds = 0;
};

enum class TimingMethod { graph, cold, loop };
constexpr const char* enum_names(TimingMethod /*tag*/) { return "graph cold loop"; }

struct TimingRequest {
  launch::Workload workload;  // with two launches
  TimingMethod method = TimingMethod::graph;
  size_t rounds = 0;
  size_t fewest_rounds = 0;  // that are run even past the time limit
  double time_limit = 0;
  size_t batch = 0;  // launches a sample; 0 lets the device choose
  uint64_t seed = 0;
  uint64_t copy_bytes = 0;  // if not 0, also time an empty kernel, and a copy that moves this many bytes
};

struct TimingResult {
  std::vector<double> baseline;  // seconds a launch, one value a round
  std::vector<double> candidate;
  size_t batch = 0;
  double empty_seconds = 0;
  double copy_seconds = 0;
  Strings warnings;
};

}  // namespace ptxlab::gpu
