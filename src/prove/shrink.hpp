#pragma once

#include <functional>

#include "launch/workload.hpp"
#include "prove/results.hpp"

namespace ptxlab::prove {

// Makes failing inputs small: few values that are not zero, near the start of their buffers, with short digits, at a
// small size. `still_fails` must hold for the inputs given, and holds for those returned.
launch::Inputs shrink(const launch::Plan& plan, launch::Inputs inputs,
                      const std::function<bool(const launch::Inputs&)>& still_fails);

// Fills in the witness's size, scalars and inputs.
void describe_inputs(const launch::Plan& plan, const launch::Inputs& inputs, Witness& witness);

}  // namespace ptxlab::prove
