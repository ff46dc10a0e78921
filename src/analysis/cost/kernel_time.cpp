// Each resource would take some time for the launch if it were the only limit. The estimate is a soft maximum of
// those, since resources that are nearly as busy as each other overlap less than perfectly.
#include <cmath>

#include "analysis/cost/estimate.hpp"

namespace ptxlab::cost {
namespace {

using semantics::Space;
using semantics::Step;

// These were fitted to the kernels of benchmarks/kernels/fitting.cu.
constexpr double softness = 4;
constexpr double block_start_cycles = 500;
constexpr double cached_share_of_l2 = 0.6;
constexpr double atomic_cycles = 3.5;  // between updates of one address

// What the ratio of two estimated times may be off by, as a factor: see docs/benchmarks.md. The ratio for blocks that
// take turns is already the far end of a range.
constexpr double ratio_error = 1.75;
constexpr double in_turn_error = 1.45;

// Of one block.
struct Traffic {
  double passes = 0;  // through L1 and shared memory
  double l2_sectors = 0;
  double own_sectors = 0;
  double partial_sectors = 0;  // stored to in part, so that DRAM must supply the rest
  double loads = 0;
  double missing_loads = 0;
  double contended_updates = 0;
  double scattered_updates = 0;  // of which one block cannot show how many meet
};

Traffic traffic_of(const semantics::Program& program, const cpu::Counts& counts) {
  Traffic traffic;
  for (size_t index = 0; index < counts.size(); ++index) {
    const Step& step = program.steps[index];
    const cpu::StepCounts& own = counts[index];
    auto times = static_cast<double>(own.executions);
    if (own.passes == 0 || own.space == Space::constant || step.origin->has_modifier("param")) continue;
    bool is_atomic = step.kind == Step::Kind::atomic;
    traffic.passes += static_cast<double>(
        is_atomic && own.space == Space::shared ? 2 * std::max(own.passes, own.repeats) : own.passes);
    if (own.space != Space::global) continue;
    bool is_load = step.kind == Step::Kind::load || step.kind == Step::Kind::async_copy;
    traffic.l2_sectors += static_cast<double>(is_load ? own.new_sectors : is_atomic ? 2 * own.sectors : 4 * own.passes);
    if (step.kind == Step::Kind::store && own.new_sectors >= 2 * own.fewest_sectors)
      traffic.partial_sectors += static_cast<double>(own.new_sectors);
    traffic.own_sectors += static_cast<double>(own.new_sectors);
    traffic.loads += is_load ? times : 0;
    traffic.missing_loads += is_load ? std::min(times, static_cast<double>(own.new_sectors)) : 0;
    // ptxas adds up a warp's integers before it updates one address.
    if (is_atomic && own.new_sectors * 4 <= own.executions * 2 + 2)
      traffic.contended_updates += step.primitive.op == term::Op::float_add ? static_cast<double>(own.repeats) : times;
    else if (is_atomic)
      traffic.scattered_updates += static_cast<double>(own.lanes);
  }
  return traffic;
}

}  // namespace

KernelTime estimate_time(const semantics::Program& program, const cpu::Counts& counts,
                         const std::vector<Executed>& executed, const Launched& launched, const Profile& profile) {
  const auto& [l1, l2, dram] = std::tie(profile.memory[0], profile.memory[1], profile.memory[2]);
  Traffic traffic = traffic_of(program, counts);
  auto blocks = static_cast<double>(volume(launched.grid));
  double touched_bytes = std::min(static_cast<double>(launched.data_bytes), 32 * traffic.own_sectors * blocks);
  double dram_bytes =
      touched_bytes > cached_share_of_l2 * static_cast<double>(profile.device.l2_bytes) ? touched_bytes : 0;
  if (dram_bytes > 0) dram_bytes += 2 * 32 * traffic.partial_sectors * blocks;
  double from_dram = std::min(1.0, dram_bytes / std::max(32 * traffic.own_sectors * blocks, 1.0));
  double missing = traffic.missing_loads / std::max(traffic.loads, 1.0);
  // Loads that are issued together wait for the slowest.
  double load_cycles = std::lerp(l1.latency_cycles, std::lerp(l2.latency_cycles, dram.latency_cycles, from_dram),
                                 std::min(1.0, 4 * missing));
  Work work = work_of(executed, profile, load_cycles);
  work.pipes["LSU"] += traffic.passes;

  double blocks_each = std::ceil(blocks / profile.device.multiprocessors);
  double waves = std::max(1.0, blocks_each / static_cast<double>(launched.resident_blocks));
  double warps = std::ceil(static_cast<double>(launched.threads) / 32);
  auto [pipe, cycles] = work.busiest();
  double l2_seconds = 32 * traffic.l2_sectors * blocks / l2.bytes_per_second;
  double dram_seconds = dram_bytes / dram.bytes_per_second;
  std::map<std::string, double> limits = {
      {pipe == "issue" ? "instruction issue"
       : pipe == "LSU" ? "L1 and shared memory"
                       : "the " + pipe + " pipe",
       blocks_each * cycles / profile.clock_hz},
      {"latency", waves * (work.chain / warps + (waves > 1 ? block_start_cycles : 0)) / profile.clock_hz},
      {"L2 bandwidth", l2_seconds},
      {"DRAM bandwidth", dram_seconds},
      {"atomics", traffic.contended_updates * blocks * atomic_cycles / profile.clock_hz},
      {"the launch of blocks", blocks * profile.block_seconds}};
  double sum = 0;
  double in_turn = 0;
  for (const auto& [name, seconds] : limits) {
    sum += std::pow(seconds, softness);
    in_turn += seconds;
  }
  double overlapped = std::pow(sum, 1 / softness);
  bool takes_turns =
      launched.resident_blocks <= 2 && std::ranges::count(program.steps, Step::Kind::barrier, &Step::kind) > 0;
  auto [name, seconds] = *std::ranges::max_element(limits, {}, &std::pair<const std::string, double>::second);
  bool is_launch_bound = seconds < profile.launch_seconds;
  return {profile.launch_seconds + overlapped,
          is_launch_bound ? "the launch" : name,
          profile.launch_seconds + (takes_turns ? in_turn : overlapped),
          is_launch_bound,
          !is_launch_bound && seconds == std::max(l2_seconds, dram_seconds),
          std::max(seconds, profile.launch_seconds),
          static_cast<int64_t>(warps * std::min(blocks_each, static_cast<double>(launched.resident_blocks))),
          profile.launch_seconds + overlapped + traffic.scattered_updates * blocks * atomic_cycles / profile.clock_hz};
}

stats::Ratio estimated_ratio(const KernelTime& baseline, const KernelTime& candidate) {
  double ratio = candidate.seconds / baseline.seconds;
  double in_turn = candidate.seconds_in_turn / baseline.seconds_in_turn;
  return {ratio, std::min(candidate.seconds / baseline.seconds_if_contended / ratio_error, in_turn / in_turn_error),
          std::max(candidate.seconds_if_contended / baseline.seconds * ratio_error, in_turn * in_turn_error)};
}

}  // namespace ptxlab::cost
