#pragma once

#include "analysis/prove/results.hpp"

namespace ptxlab::floats {

// Sets `math` and `accuracy` beside what the bits have shown, and may add a caveat. Exact values come from the
// interpreter here, and real ones from the device, if there is one.
void add_verdicts(const WorkloadSource& source, Device* device, const ComparisonOptions& options,
                  const toolchain::Toolchain& tools, prove::Results& results);

// Sets both from the verdict on the bits. That is all there is to say without floats, or where the bits are the same.
void follow_bits(prove::Results& results);

}  // namespace ptxlab::floats
