#pragma once

#include "analysis/cost/estimate.hpp"

// Which kinds of work one side does more of, and on which lines.
namespace ptxlab::cost {

// Of a whole launch.
struct Tallies {
  using ByLine = std::map<SourceLine, double>;

  std::string name;  // of the side
  ByLine sectors;    // that warps ask of global memory
  ByLine passes;     // through the banks of shared memory
  ByLine stack_accesses;
  ByLine instructions;  // of machine code, by warp
};

// The counts are those of one block, which stands for all.
Tallies tallies_of(const std::string& name, const load::Kernel& kernel, const semantics::Program& program,
                   const cpu::Counts& counts, int64_t blocks);

// "naive asks global memory for 32x as many sectors as tiled, 97% of them at line 12". Where one side is known to be
// slower, only what that one does more of.
Strings changes_between(const std::array<Tallies, 2>& sides, std::optional<size_t> slower);

}  // namespace ptxlab::cost
