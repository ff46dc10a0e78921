#pragma once

#include "symbolic/world.hpp"

namespace ptxlab::symbolic {

// One copy of an array, with what has been stored to it.
class Cells {
 public:
  Cells(World& world, const Array& array, size_t kernel, uint64_t owner)
      : world_(&world), array_(&array), kernel_(kernel), owner_(owner) {}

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

  World* world_;
  const Array* array_;
  size_t kernel_;
  uint64_t owner_;
  std::map<uint64_t, Term> known_;  // until the first store to a place that is not a constant
  std::vector<Store> later_;
};

// By the array's name.
using Memory = std::map<std::string, Cells>;

}  // namespace ptxlab::symbolic
