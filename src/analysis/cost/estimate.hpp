#pragma once

#include "analysis/cost/profile.hpp"
#include "base/statistics.hpp"
#include "code/load/kernel.hpp"
#include "engine/cpu/interpreter.hpp"
#include "model/plan.hpp"

namespace ptxlab::cost {

// A SASS instruction, and how often the warps of one block run it.
struct Executed {
  const sass::Instruction* instruction = nullptr;
  double times = 0;
  bool jumps = false;  // a branch or call that is mostly taken
};

// The interpreter counts PTX; the line table says which SASS each line became. Empty without that table.
std::vector<Executed> executed_sass(const load::Kernel& kernel, const semantics::Program& program,
                                    const cpu::Counts& counts);

// ptxas joins neighbouring accesses to shared memory into one wide one, which has none of their conflicts. It may
// also add up a warp's integers before one atomic, and keep a local array in registers.
void discount_saved_accesses(const load::Kernel& kernel, const semantics::Program& program, cpu::Counts& counts);

// Cycles of one SM.
struct Work {
  std::map<std::string, double> pipes;  // that each is busy; "issue" is the schedulers
  double chain = 0;                     // that the warps would take one after another, each alone

  std::pair<std::string, double> busiest() const;
  // How much longer than the busiest pipe they all take, since those that are nearly as busy get in its way.
  double crowding() const;
};

// `load_cycles` is the latency of a load from global memory.
Work work_of(const std::vector<Executed>& executed, const Profile& profile, double load_cycles);

// A way of using memory or branching that wastes time.
struct Pattern {
  std::string kind;  // bank-conflict, uncoalesced, contended-atomic or divergence
  std::string message;
  std::string remedy;
  SourceLine source;
};

// For a block of a kernel of the plan, which stands for them all. Nothing if the interpreter cannot run it in this
// time, or if two others that are tried do a very different amount of work.
std::optional<cpu::Counts> counts_at(const Plan& plan, size_t kernel, int64_t n, double seconds);

// The worst on each line.
std::vector<Pattern> patterns_in(const semantics::Program& program, const cpu::Counts& counts);

// "a warp runs 18 PTX instructions, and touches 8 sectors"
std::string counts_text(const semantics::Program& program, const cpu::Counts& counts);

struct KernelTime {
  double seconds = 0;
  std::string bottleneck;
  double seconds_in_turn = 0;  // if its few blocks, held at barriers, use one resource at a time; else the same
  bool is_launch_bound = false;
  bool is_memory_bound = false;
  double seconds_at_peak = 0;       // if the bottleneck were the only limit
  int64_t resident_warps = 0;       // on one SM
  double seconds_if_contended = 0;  // if its scattered atomics all meet those of other blocks
};

struct Launched {
  Shape grid{};
  int64_t threads = 0;          // of a block
  int64_t resident_blocks = 1;  // on one SM
  uint64_t data_bytes = 0;      // of all its buffers
};

// The candidate's time over the baseline's, with an interval for the model's error.
stats::Ratio estimated_ratio(const KernelTime& baseline, const KernelTime& candidate);

// Of a launch in a replayed graph, with the cache warm.
KernelTime estimate_time(const semantics::Program& program, const cpu::Counts& counts,
                         const std::vector<Executed>& executed, const Launched& launched, const Profile& profile);

}  // namespace ptxlab::cost
