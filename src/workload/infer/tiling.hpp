#pragma once

#include "workload/infer/inference.hpp"

namespace ptxlab::infer {

// In steps of the tracer, for a look at one block.
constexpr int64_t quick_budget = 200'000;

// Experiments on one kernel with one block shape, at the probe size, to see how its blocks share the data.
class Tiling {
 public:
  Tiling(const Inference& inference, size_t kernel, const Shape& block);

  // The elements along an axis that one block advances by; 0 if blocks along it all touch the same data.
  int64_t tile(size_t axis) const { return tile_.at(axis); }
  // From 0, where the shape breaks the kernel (shared memory overrun or read unset, two threads storing to one place),
  // to 1, where a block fills its tile.
  double fitness() const;
  bool fails_assertion() const;
  // Whether a block takes a row of a matrix with a thread for each element, however long the row is.
  bool needs_thread_per_column() const;

 private:
  Tracer tracer() const { return inference_.tracer(plan_, kernel_, inference_.probe_size()); }
  // No tile is a multiple of it, so a step of one tile cannot pass for a step of whole rows.
  int64_t stepping_size() const { return inference_.probe_size() * (inference_.is_matrix ? 3 : 1); }
  std::map<size_t, int64_t> first_elements(const Shape& block) const;

  const Inference& inference_;
  size_t kernel_;
  Plan plan_;
  Shape tile_{};
  std::map<size_t, int64_t> advance_;  // by buffer, in elements, along x
};

}  // namespace ptxlab::infer
