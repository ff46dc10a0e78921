#pragma once

#include "analysis/bench/speed.hpp"
#include "analysis/diff/code.hpp"
#include "analysis/prove/results.hpp"
#include "calls/callables.hpp"

namespace ptxlab::calls {

struct Findings {
  diff::CodeComparison code;
  prove::Results results;
  bench::Speed speed;
  std::vector<Choice> arguments;
  std::optional<DeviceInfo> gpu;
  Strings notes;
};

// Same code? Same results? Which is faster? An exception that either raises on the given inputs at a given size is
// passed on.
Findings compare(Callables& callables, Watcher& watcher, const std::vector<int64_t>& sizes,
                 const ComparisonOptions& options);

}  // namespace ptxlab::calls
