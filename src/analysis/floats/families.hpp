#pragma once

#include "model/inputs.hpp"

namespace ptxlab::floats {

// A kind of input.
struct Family {
  enum class Use {
    all,
    not_for_errors,  // its sums are exact by luck, in one order and not in another
    near_limits,     // a failure is only a caveat
  };

  const char* name = "";
  const char* description = "";  // to follow "on"
  ValueMix mix = ValueMix::plain;
  Use use = Use::all;
};

constexpr Family ordinary = {"ordinary", "inputs from -4 to 4"};
constexpr Family recorded = {"recorded", "the recorded data", ValueMix::recorded};
constexpr Family long_sums = {"long sums", "many inputs from 0.5 to 1.5", ValueMix::timing};
constexpr auto stressing_families = std::to_array<Family>({
    {"narrow range", "inputs from 0.5 to 1.5", ValueMix::timing},
    {"negative", "inputs from -9 to -1", ValueMix::negative},
    {"small", "inputs up to 0.001", ValueMix::tiny},
    {"large", "inputs up to 200", ValueMix::large},
    {"large mean", "inputs from 1000 to 1001", ValueMix::large_mean},
    {"cancelling", "inputs near 1000 and -1000", ValueMix::cancelling},
    {"wide range", "inputs from 1/4096 to 4096 in size", ValueMix::wide},
    {"very negative", "inputs from -300 to -200", ValueMix::very_negative, Family::Use::not_for_errors},
    {"halves", "inputs that are multiples of 0.5", ValueMix::halves, Family::Use::not_for_errors},
    {"sparse", "inputs that are mostly 0", ValueMix::sparse, Family::Use::not_for_errors},
    {"zeros", "inputs that are all 0", ValueMix::zeros, Family::Use::not_for_errors},
    {"equal", "inputs that are all 3", ValueMix::equal, Family::Use::not_for_errors},
    {"masked", "inputs of which half are -inf", ValueMix::masked, Family::Use::near_limits},
    {"near overflow", "inputs near the largest float", ValueMix::near_overflow, Family::Use::near_limits},
    {"near underflow", "inputs near the smallest float", ValueMix::near_underflow, Family::Use::near_limits},
});

}  // namespace ptxlab::floats
