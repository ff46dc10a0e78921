// The values that callables are tried on.
#pragma once

#include "base/expression.hpp"
#include "calls/arrays.hpp"
#include "model/inputs.hpp"

namespace ptxlab::calls {

using ValueSet = std::vector<Values>;  // by array

// Conditions in C's syntax. Each is about the size `n`, or about every element of one array.
class Conditions {
 public:
  explicit Conditions(const Strings& texts);

  // Throws if one names no array, or if the user's own values break one.
  void check(const ValueSet& given, int64_t n) const;
  bool allows_size(int64_t n) const;
  bool is_about(const std::string& array) const;
  bool allows(const std::string& array, double value, int64_t n) const;

 private:
  struct Condition {
    std::string text;
    Expression tree;
    std::string array;  // empty for one about the size
  };
  std::vector<Condition> conditions_;
};

// Values of a family in place of the given ones. Integers are often indices, and so change only where a condition says
// what they may be. An array that the family cannot fill within the conditions gets its given values in another order.
ValueSet draw(const ValueSet& given, ValueMix mix, const Conditions& conditions, int64_t n, uint64_t seed);

// Two neighbours of an array that may change places, and are unlike. Integers that are in order must stay so.
std::optional<int64_t> place_to_swap(const Values& values, Random& random);
// With a few such swaps, in the floats if there are any.
ValueSet nearly(const ValueSet& values, uint64_t seed);
bool has_floats(const ValueSet& values);

// Each float is moved a few steps up or down. With the same seed, `is_mirrored` moves each the other way.
ValueSet nudged(const ValueSet& values, uint64_t seed, bool is_mirrored);

}  // namespace ptxlab::calls
