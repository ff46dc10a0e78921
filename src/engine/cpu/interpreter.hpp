#pragma once

#include <map>
#include <mutex>
#include <stop_token>

#include "model/device.hpp"
#include "model/inputs.hpp"

namespace ptxlab::cpu {

// Checking a buffer takes many times its own size, so an interpreter claims only this share of the machine's memory.
constexpr uint64_t memory_for_a_byte = 32;
// A closer estimate, for one run.
uint64_t memory_needed(const InputSpace& space, int64_t n, bool checks);

// Runs PTX on this machine. With checks the blocks run in turn, and without them on all cores. It cannot time anything.
// Threads may call run() at once.
class Interpreter : public Device {
 public:
  explicit Interpreter(const RunLimits& run_limits = {}, std::stop_token stop = {});

  const DeviceInfo& info() const override { return info_; }
  bool is_interpreter() const override { return true; }
  bool can_run_both(const Workload& workload) const override;
  OrFault<RunResult> run(const Workload& workload, size_t side, const RunOptions& options) override;
  OrFault<TimingResult> time(const Workload& workload, const TimingRequest& request) override;

 private:
  DeviceInfo info_;
  std::stop_token stop_;
  std::mutex mutex_;
  std::map<KernelRef, std::shared_ptr<const semantics::Program>> programs_;
};

// What the warps of one block did at one step.
struct StepCounts {
  uint64_t executions = 0;  // by a warp, or by part of one
  uint64_t lanes = 0;
  // Of a vector's first element, for the whole vector.
  semantics::Space space = semantics::Space::generic;
  uint64_t passes = 0;  // through the banks of shared memory; else the 128-byte lines touched
  uint64_t fewest_passes = 0;
  uint64_t sectors = 0;  // of 32 bytes
  uint64_t fewest_sectors = 0;
  uint64_t new_sectors = 0;  // that the block had not read before
  uint64_t repeats = 0;      // of an atomic: the most lanes at one address
};

using Counts = std::vector<StepCounts>;  // by step

// Runs one block of a side that is one launch. Nothing if it faults.
std::optional<Counts> count_block(const Workload& workload, size_t side, const Shape& block, const RunLimits& limits);

}  // namespace ptxlab::cpu
