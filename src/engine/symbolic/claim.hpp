#pragma once

#include "engine/symbolic/thread.hpp"
#include "model/term/graph.hpp"

namespace ptxlab::symbolic {

// That two kernels give the same results, as conditions that must all be impossible.
struct Claim {
  Obligations conflicts;  // between two threads of one kernel
  Obligations differences;
  Terms facts;         // of the launch
  Terms alignments;    // assumed
  Terms no_overflow;   // of a grid-stride index; assumed only if need be
  Term runs_on;        // past the rounds that were unrolled
  Term does_anything;  // without which the claim would be empty
  bool has_induction = false;
  bool strides = false;  // in a loop over the grid, whose threads keep apart only if its index does not overflow
  bool has_traps = false;
  // For a claim about any one thread: that thread, and all that it does in each kernel.
  std::optional<ThreadIndices> thread;
  std::array<std::vector<Access>, 2> accesses;
};

// For every size and thread. Loops of unknown length are unrolled this often, or with 0 proved by induction.
Claim claim_for_any_thread(SymbolicInputs& symbols, int rounds);

constexpr int rounds_in_a_launch = 8;

// For the whole launch at the size that the symbols was made with.
Claim claim_for_launch(SymbolicInputs& symbols, int64_t n);

// Adds the conditions under which two threads that run these accesses would get in each other's way.
void require_no_conflict(SymbolicInputs& symbols, size_t kernel, const ThreadIndices& thread,
                         const std::vector<Access>& accesses, const Terms& grid_multiples, Claim& claim);

// The terms as another thread has them.
Terms for_other_thread(const ThreadIndices& thread, const Terms& terms);

// What a solver that treats products and quotients as opaque should know of those in these terms.
Terms arithmetic_lemmas(const Terms& terms);

// Values on a few made-up inputs: terms that are equal agree on them, and others seldom do.
std::vector<std::vector<uint64_t>> samples_of(const term::Terms& terms);

// That one can stand for the other. Which NaN a computation gives is open, so two computed floats need only both be
// one.
term::Term are_alike(term::Term a, term::Term b);

}  // namespace ptxlab::symbolic
