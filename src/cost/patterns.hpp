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

// For one block of a kernel of the plan. Nothing if the interpreter cannot run it in this time.
std::optional<cpu::Counts> counts_at(const semantics::Program& program, const launch::Plan& plan, size_t kernel,
                                     int64_t n, double seconds);

// The worst on each line.
std::vector<Pattern> patterns_in(const semantics::Program& program, const cpu::Counts& counts);

// "a warp runs 18 PTX instructions, and touches 8 sectors"
std::string counts_text(const semantics::Program& program, const cpu::Counts& counts);

}  // namespace ptxlab::cost
