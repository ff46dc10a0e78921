#pragma once

#include <functional>
#include <set>

#include "symbolic/cells.hpp"

namespace ptxlab::symbolic {

struct Access {
  const Array* array = nullptr;
  const Step* step = nullptr;
  Term guard;
  Term offset;
  Term value;  // of a store

  // Whether the order of the two could matter, were they at the same place.
  bool clashes_with(const Access& other) const;
};

// A condition that the proof must show to be impossible.
struct Obligation {
  Term condition;
  std::string failure;  // what it would mean
  // For a difference between the kernels: where it shows.
  const Array* array = nullptr;
  Term offset;
  launch::Scalar type = launch::Scalar::u8;
};
using Obligations = std::vector<Obligation>;

// What a kernel did, in one thread or in a whole launch.
struct Trace {
  Trace(World& inputs, size_t index);

  Cells& cells(const Array& array, uint64_t owner = 0);

  World& world;
  size_t kernel;
  Memory memory;  // without local memory, which each thread keeps
  std::map<std::string, const Array*> outputs;
  std::set<const Array*> loaded;
  std::deque<Step> steps;  // that were made for the parts of a copy
  Obligations faults;
  Terms alignments;  // that depend on the scalars, and are assumed
  Term traps;        // or divides by zero
  Term runs_on;      // past the limit of a loop that was unrolled

  std::function<void(const Access&)> on_access;
};

// Where the guard holds, the two memories must agree in all that the host can see.
void require_same_outputs(std::array<Trace*, 2> traces, std::array<const Memory*, 2> memories, Term guard,
                          bool is_final, Obligations& obligations);

// The final comparison of two traces, where neither has trapped or run on.
void require_same_results(std::array<Trace*, 2> traces, Term guard, Obligations& obligations);

}  // namespace ptxlab::symbolic
