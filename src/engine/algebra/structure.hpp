// What Reals remembers beside a fingerprint.
#pragma once

#include <array>
#include <vector>

#include "engine/algebra/reals.hpp"

namespace ptxlab::algebra {

// The exponentials, to one base, of the two sides of a comparison and of their maximum.
struct Exponentials {
  std::array<Fingerprint, 2> of_side;
  Fingerprint of_maximum;
};

// To the bases 2 and e.
struct Comparison {
  std::array<Exponentials, 2> exponentials;
};

// What a real is where a comparison holds, and where it does not.
struct Cases {
  Fingerprint truth;
  std::shared_ptr<const Comparison> comparison;
  size_t greater_if_true = 0;  // the side
  Real if_true;
  Real if_false;
};

struct Structure {
  struct Summand {
    Fingerprint value;
    // If the value is some multiple of a logarithm: that logarithm, and its argument.
    Residue logarithm = 0;
    Fingerprint argument;
  };

  std::vector<Summand> summands;  // some of them; the rest is their difference from the whole
  Reals::MemberSet members;       // of which it is the maximum
  bool is_negated = false;        // so that it is minus that maximum
  Fingerprint operand;            // of a root, or the difference of a comparison
  int root_power = 0;             // 1 for a square root, and -1 for its inverse
  std::optional<uint8_t> signs;   // for which the comparison is true
  std::shared_ptr<const Comparison> comparison;
  std::shared_ptr<const Cases> cases;
};

inline const Structure& structure_of(const Real& a) {
  static const Structure none;
  return a.structure ? *a.structure : none;
}

inline Real with(const Fingerprint& value, Structure structure) {
  return {value, std::make_shared<const Structure>(std::move(structure))};
}

}  // namespace ptxlab::algebra
