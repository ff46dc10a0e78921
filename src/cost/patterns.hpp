#pragma once

#include "cpu/counts.hpp"
#include "launch/plan.hpp"

namespace ptxlab::cost {

// A way of using memory or branching that wastes time.
struct Pattern {
  std::string kind;  // bank-conflict, uncoalesced, contended-atomic or divergence
  std::string message;
  std::string remedy;
  SourceLine source;
};

// For a block of a kernel of the plan, which stands for them all. Nothing if the interpreter cannot run it in this
// time, or if two others that are tried do a very different amount of work.
std::optional<cpu::Counts> counts_at(const semantics::Program& program, const launch::Plan& plan, size_t kernel,
                                     int64_t n, double seconds);

// The worst on each line.
std::vector<Pattern> patterns_in(const semantics::Program& program, const cpu::Counts& counts);

// "a warp runs 18 PTX instructions, and touches 8 sectors"
std::string counts_text(const semantics::Program& program, const cpu::Counts& counts);

}  // namespace ptxlab::cost
