#pragma once

#include <functional>

#include "model/inputs.hpp"

namespace ptxlab {

struct Plan;
class WorkloadSource;

// The same sides under other guesses, to test as well.
struct Variation {
  enum class Kind {
    inputs,  // that the kernels may well be given
    launch,  // that nobody asked for, so that a failure is only a caveat
  };

  Kind kind = Kind::inputs;
  std::string description;       // "with --size 64 --arg 'k=2*n'"
  bool lengthens_loops = false;  // so that rounding errors pile up
  // Guessing takes time, so it waits until the variation's turn. Null if that makes no launch.
  std::function<std::unique_ptr<WorkloadSource>()> make;
};

// Where workloads come from. Tests and timing know no more of a pair than this: they draw inputs from the space, at a
// size, and ask for the workload that has them.
class WorkloadSource {
 public:
  WorkloadSource() = default;
  WorkloadSource(const WorkloadSource&) = delete;
  WorkloadSource& operator=(const WorkloadSource&) = delete;
  virtual ~WorkloadSource() = default;

  virtual const InputSpace& space() const = 0;
  // Its first buffers are those of buffers_for(). The baseline is side 0.
  virtual Workload workload(const Inputs& inputs) const = 0;
  // All that any of its workloads launches.
  virtual std::vector<KernelRef> kernels() const = 0;
  // The most telling come first.
  virtual std::vector<Variation> variations() const { return {}; }
  // Guesses as good as those listed. If the sides agree under one, a difference says nothing about them.
  virtual std::vector<Variation> rivals() const { return {}; }
  // For the prover, if each side is one launch whose shape is a formula of the size.
  virtual const Plan* plan() const { return nullptr; }

  bool has_ptx() const {
    return std::ranges::all_of(kernels(), [](const KernelRef& kernel) { return kernel->program != nullptr; });
  }
};

}  // namespace ptxlab
