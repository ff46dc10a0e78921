#pragma once

#include "analysis/floats/exact_pair.hpp"

namespace ptxlab::floats {

// What one workload says of whether the sides are the same mathematics.
struct MathFinding {
  MathVerdict verdict = MathVerdict::tested;
  std::string reason;                     // if it is unknown
  std::optional<prove::Witness> witness;  // without its inputs
  long double gap = 0;                    // at the witness, relative to the size of the outputs
  int64_t agreed = 0;                     // finite values
  bool needed_constants = false;
  bool met_singularity = false;
  size_t more_exact_side = 0;  // whose constants leave less open
};

// `is_ordinary` says that the inputs are random and of a usual size, so that any kernel should have an answer for them.
MathFinding compare_math(const ExactPair& pair, const Workload& workload, const ExactRuns& runs,
                         const std::vector<Place>& places, Device& interpreter, bool is_ordinary);

// With just enough digits to tell it from the other.
std::string exact_text(long double value, long double other);

}  // namespace ptxlab::floats
