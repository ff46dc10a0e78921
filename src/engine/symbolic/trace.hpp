#pragma once

#include <functional>
#include <set>

#include "engine/symbolic/inputs.hpp"

namespace ptxlab::symbolic {

// One copy of an array, with what has been stored to it.
class Cells {
 public:
  Cells(SymbolicInputs& symbols, const Array& array, size_t kernel, uint64_t owner)
      : symbols_(&symbols), array_(&array), kernel_(kernel), owner_(owner) {}

  // The value is right wherever the guard holds.
  Term load(Term guard, Term offset, int bytes) const;
  void store(Term guard, Term offset, Term value);
  // Where the guard holds, every cell now has an unknown value, that of the named array.
  void forget(Term guard, const std::string& name, uint32_t generation);
  // The guard and offset of each cell that may have been stored to.
  std::vector<std::pair<Term, Term>> stores() const;

 private:
  struct Store {
    Term guard;
    Term offset;  // none if it forgets
    Term value;
    std::string name;
    uint32_t generation = 0;
  };

  Term cell(Term guard, Term offset) const;

  SymbolicInputs* symbols_;
  const Array* array_;
  size_t kernel_;
  uint64_t owner_;
  std::map<uint64_t, Term> known_;  // until the first store to a place that is not a constant
  std::vector<Store> later_;
};

// By the array's name.
using Memory = std::map<std::string, Cells>;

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
  Scalar type = Scalar::u8;
};
using Obligations = std::vector<Obligation>;

// What a kernel did, in one thread or in a whole launch.
struct Trace {
  Trace(SymbolicInputs& inputs, size_t index);

  Cells& cells(const Array& array, uint64_t owner = 0);

  SymbolicInputs& symbols;
  size_t kernel;
  Memory memory;  // without local memory, which each thread keeps
  std::map<std::string, const Array*> outputs;
  std::set<const Array*> loaded;
  std::set<const Array*> loaded_noncoherently;
  std::deque<Step> steps;  // that were made for the parts of a copy
  Obligations faults;
  Terms alignments;  // that depend on the scalars, and are assumed
  Term traps;        // or divides by zero
  Term runs_on;      // past the limit of a loop that was unrolled
  Term strays;       // before a buffer, or past the size that the user stated

  std::function<void(const Access&)> on_access;
};

// Where the guard holds, the two memories must agree in all that the host can see.
void require_same_outputs(std::array<Trace*, 2> traces, std::array<const Memory*, 2> memories, Term guard,
                          bool is_final, Obligations& obligations);

// The final comparison of two traces, where neither has trapped or run on.
void require_same_results(std::array<Trace*, 2> traces, Term guard, Obligations& obligations);

// Where both do, the input may be one for which neither was written.
Obligation one_strays(std::array<const Trace*, 2> traces);

}  // namespace ptxlab::symbolic
