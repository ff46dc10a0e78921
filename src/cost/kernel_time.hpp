#pragma once

#include "cost/work.hpp"
#include "launch/plan.hpp"
#include "stats/ratio.hpp"

namespace ptxlab::cost {

// What the ratio of two estimated times may be off by, as a factor. See docs/benchmarks.md.
constexpr double ratio_error = 1.45;

struct KernelTime {
  double seconds = 0;
  std::string bottleneck;
  double seconds_in_turn = 0;  // if its few blocks, held at barriers, use one resource at a time; else the same
};

struct Launched {
  launch::Shape grid{};
  int64_t threads = 0;          // of a block
  int64_t resident_blocks = 1;  // on one SM
  uint64_t data_bytes = 0;      // of all its buffers
};

// The candidate's time over the baseline's, with an interval for the model's error.
stats::Ratio estimated_ratio(const KernelTime& baseline, const KernelTime& candidate);

// Of a launch in a replayed graph, with the cache warm.
KernelTime estimate_time(const semantics::Program& program, const cpu::Counts& counts,
                         const std::vector<Executed>& executed, const Launched& launched, const Profile& profile);

}  // namespace ptxlab::cost
