#pragma once

#include "engine/gpu/context.hpp"

namespace ptxlab::gpu {

// Compares the large buffers of one run on the GPU, with what they started as and with the first turn's. Bringing them
// back takes far longer than the kernels do.
class LargeBuffers {
 public:
  // Before the run takes any memory, which might push out what the first turn left.
  LargeBuffers(Context& context, const Workload& workload, const RunOptions& options);

  bool has(size_t buffer) const { return spares_.contains(buffer); }
  // `starts` has 0 for a buffer that the side does not reach.
  void collect(const std::vector<uint64_t>& starts, RunResult& result);

 private:
  BufferResult collect(size_t index, const std::vector<uint64_t>& starts);
  BufferResult against_held(size_t index, uint64_t start);
  double mean_size_of_held(size_t index, Scalar type);
  bool differs(uint64_t first, uint64_t second, uint64_t size);
  bool is_finite(uint64_t start, uint64_t size, Scalar type);
  bool sets_flag(const char* helper, const std::array<uint64_t, 3>& parameters);

  Context& context_;
  const Workload& workload_;
  const RunOptions& options_;
  std::map<size_t, uint64_t> spares_;  // by buffer: the address of as much memory again
  uint64_t flag_ = 0;
};

}  // namespace ptxlab::gpu
