#pragma once

#include "launch/layout.hpp"
#include "support/random.hpp"

namespace ptxlab::launch {

enum class Pattern {
  plain,   // small integers, and floats from -4 to 4
  edges,   // half of them limits, zeros, infinities, NaN, subnormals and powers of two
  bits,    // any bits
  timing,  // like plain, but floats are positive, so that no slow path for odd values is timed
};

std::vector<uint64_t> edge_values(Scalar type);

// Draws test values for one field.
class ValueSource {
 public:
  ValueSource(const Field& field, Pattern pattern);
  uint64_t next(Random& random);

 private:
  uint64_t plain(Random& random) const;

  const Field* field_;
  Pattern pattern_;
  std::vector<uint64_t> edges_;
};

}  // namespace ptxlab::launch
