#pragma once

#include "analysis/prove/results.hpp"
#include "engine/cpu/identity.hpp"

// Proofs for whole launches, which the interpreter makes by running them on unknowns.
namespace ptxlab::prove {

struct LaunchProof {
  std::vector<int64_t> sizes;  // the first of those asked for, as far as it got
  std::string obstacle;        // at the next one
  bool is_too_large = false;   // which is all that stopped it there
  double error_bound = 0;
  // "in all blocks at n = 100, with k = 3; the chance of an error is below 2^-84"
  std::string scope;
  std::vector<Assumption> assumptions;
};

// How the programs were lowered decides whether it is about bits or about real numbers.
LaunchProof prove_on_unknowns(const WorkloadSource& source, const InputSpace& space, const std::vector<int64_t>& sizes,
                              const cpu::Programs& programs, const cpu::IdentityOptions& options,
                              const std::stop_token& stop);

// Whether a side has instructions that a solver does not follow, or is too slow on.
bool is_beyond_solvers(const WorkloadSource& source);

// `bounded` if both sides put the same inputs through the same operations, however these travel. Else `unknown`.
Results prove_same_operations(const WorkloadSource& source, const std::vector<int64_t>& tested_sizes,
                              const cpu::IdentityOptions& options, const std::stop_token& stop);

}  // namespace ptxlab::prove
