// What callables launch: the verdict on code, and the interpreter's look at each kernel that has PTX.
#pragma once

#include "analysis/diff/code.hpp"
#include "calls/subject.hpp"
#include "workload/capture/code.hpp"

namespace ptxlab::calls {

// One call's launches, in order.
struct Trace {
  std::vector<recorder::KernelStep> steps;
  DeviceWork work;
};

struct Inspection {
  std::optional<Fault> hazard;
  std::string kernel;  // that has it
  // The outcome with no rounding, in doubles. Only for a call whose work is one kernel that shadows can follow.
  std::optional<ValueSet> exact;
};

class Kernels {
 public:
  Kernels(Callables& callables, Watcher& watcher, const RunLimits& limits)
      : callables_(callables), watcher_(watcher), limits_(limits) {}

  // All throw as Subject::call() does.
  Trace trace(Subject& subject, size_t side);
  // Whether each launches the same machine code, in the same order. The changes list the kernels.
  diff::CodeComparison compare_code(const std::array<Trace, 2>& traces) const;
  // Whether they also have the same shapes and scalars. `again` tells which bytes of the parameters are only padding.
  static bool are_launched_alike(const std::array<Trace, 2>& traces, const Trace& again);
  // On the subject's current values.
  Inspection inspect(Subject& subject, size_t side, bool wants_exact);
  // Of the kernels that inspect() has met: which were checked for hazards, and why others were not.
  const Strings& checked() const { return checked_; }
  const Strings& unchecked() const { return unchecked_; }

 private:
  struct Code {
    std::optional<capture::ProgramModule> module;
    KernelRef kernel;  // null without PTX
  };
  struct Stretch {
    recorder::Range range;
    std::string content;
    load::RecordedMemory memory;
  };
  struct Snapshot {
    recorder::KernelStep step;
    std::vector<Stretch> stretches;
    bool is_whole = true;
  };

  void learn_code(const Trace& trace, std::map<uint64_t, capture::ProgramModule>& seen);
  Snapshot snapshot(const recorder::Notice& notice, capture::Process& process, const Subject& subject) const;
  Workload workload_of(Snapshot& snapshot, const std::vector<Array>& arrays) const;
  std::optional<ValueSet> exact_outcome(const Snapshot& snapshot, const Workload& workload,
                                        const std::vector<Array>& arrays, const Subject& subject,
                                        const Outcome& outcome) const;

  Callables& callables_;
  Watcher& watcher_;
  RunLimits limits_;
  capture::ProgramCode loaded_;
  std::map<uint64_t, Code> code_;  // by the function's handle
  Strings checked_;
  Strings unchecked_;
};

}  // namespace ptxlab::calls
