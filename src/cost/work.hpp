#pragma once

#include "cost/profile.hpp"
#include "cpu/counts.hpp"
#include "load/kernel.hpp"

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

// ptxas joins neighbouring accesses to shared memory into one wide one, which has none of their conflicts.
void discount_joined_accesses(const load::Kernel& kernel, const semantics::Program& program, cpu::Counts& counts);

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

}  // namespace ptxlab::cost
