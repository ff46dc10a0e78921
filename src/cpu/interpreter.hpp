#pragma once

#include <stdexcept>

#include "gpu/requests.hpp"
#include "semantics/program.hpp"

namespace ptxlab::cpu {

struct Limits {
  double seconds = 10;                 // for the launch
  uint64_t steps = uint64_t{1} << 28;  // for the warps of one block together
};

// What a GPU would refuse, or a fault of the kernel's.
struct Stopped : std::runtime_error {
  gpu::Failure failure;

  explicit Stopped(gpu::Failure why) : std::runtime_error(why.message), failure(std::move(why)) {}
};

// Runs the request's launch. With checks the blocks run in turn, and without them on all cores. Throws Stopped.
gpu::RunResult interpret(const semantics::Program& program, const gpu::RunRequest& request, const Limits& limits);

}  // namespace ptxlab::cpu
