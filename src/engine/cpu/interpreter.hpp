#pragma once

#include <stdexcept>

#include "model/device.hpp"
#include "model/semantics/program.hpp"

namespace ptxlab::cpu {

struct Limits {
  double seconds = 10;                 // for the launch
  uint64_t steps = uint64_t{1} << 28;  // for the warps of one block together
};

// What a GPU would refuse, or a fault of the kernel's.
struct Stopped : std::runtime_error {
  Fault failure;

  explicit Stopped(Fault why) : std::runtime_error(why.message), failure(std::move(why)) {}
};

// Runs the request's launch. With checks the blocks run in turn, and without them on all cores. Throws Stopped.
RunResult interpret(const semantics::Program& program, const RunRequest& request, const Limits& limits);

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

// Runs the request's `only_block`, or else its first. Throws Stopped.
Counts count_block(const semantics::Program& program, RunRequest request, const Limits& limits);

}  // namespace ptxlab::cpu
