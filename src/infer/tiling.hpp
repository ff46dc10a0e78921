#pragma once

#include "infer/draft.hpp"

namespace ptxlab::infer {

// Experiments on one kernel with one block shape, at the probe size, to see how its blocks share the data.
class Tiling {
 public:
  Tiling(const Draft& draft, size_t kernel, const launch::Shape& block);

  // The elements along an axis that one block advances by; 0 if blocks along it all touch the same data.
  int64_t tile(size_t axis) const { return tile_.at(axis); }
  // From 0, where the shape breaks the kernel (shared memory overrun or read unset, two threads storing to one place),
  // to 1, where a block fills its tile.
  double fitness() const;

 private:
  Tracer tracer() const { return draft_.tracer(plan_, kernel_, draft_.probe_size()); }
  std::map<size_t, int64_t> first_elements(const launch::Shape& block) const;

  const Draft& draft_;
  size_t kernel_;
  launch::Plan plan_;
  launch::Shape tile_{};
  std::map<size_t, int64_t> advance_;  // by buffer, in elements, along x
};

// The number of blocks along an axis after which the kernel has nothing left to do at size n; 0 if it never runs out,
// since it does not check its index.
int64_t blocks_with_work(const Draft& draft, size_t kernel, size_t axis, int64_t n);

}  // namespace ptxlab::infer
