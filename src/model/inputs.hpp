#pragma once

#include "base/layout.hpp"
#include "base/random.hpp"
#include "model/plan.hpp"

namespace ptxlab {

enum class ValueMix {
  plain,   // small integers, and floats from -4 to 4
  edges,   // half of them limits, zeros, infinities, NaN, subnormals and powers of two
  bits,    // any bits
  timing,  // like plain, but floats are positive, so that no slow path for odd values is timed
};

std::vector<uint64_t> edge_values(Scalar type);

// Draws test values for one field.
class ValueSource {
 public:
  ValueSource(const Field& field, ValueMix pattern);
  uint64_t next(Random& random);

 private:
  uint64_t plain(Random& random) const;

  const Field* field_;
  ValueMix pattern_;
  std::vector<uint64_t> edges_;
};

// The bytes of each argument of a plan at one size. A buffer's may be shorter than the buffer, and then repeat.
struct Inputs {
  int64_t n = 0;
  std::vector<std::string> contents;
};

Inputs make_inputs(const Plan& plan, int64_t n, ValueMix pattern, uint64_t seed);

// Buffer i of the workload belongs to argument i, and is empty for a scalar. Launch i runs in module i.
Workload make_workload(const Plan& plan, const Inputs& inputs);

// The pattern, repeated to this size.
std::string repeat_to(const std::string& pattern, uint64_t size);

}  // namespace ptxlab
