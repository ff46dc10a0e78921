#pragma once

#include "analysis/bench/speed.hpp"
#include "calls/subject.hpp"

namespace ptxlab::calls {

struct TimingPlan {
  TimingOptions options;
  size_t sizes = 1;  // that share the chance of a false verdict
  uint64_t seed = 0;
  bool changes_arguments = false;
};

// On the given values. With no watcher there is only the wall time, and the verdict is on that. Throws as
// Subject::call() does.
bench::Point time_calls(Callables& callables, Watcher* watcher, CallerMemory& memory, Subject& subject,
                        const TimingPlan& plan);

}  // namespace ptxlab::calls
