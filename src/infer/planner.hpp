#pragma once

#include "infer/subject.hpp"
#include "launch/options.hpp"

namespace ptxlab::infer {

// Works out how to launch the kernels on the same arguments. What the options leave open is guessed from the PTX, and
// each guess is listed in the plan.
launch::Plan make_plan(const std::vector<Subject>& subjects, const launch::Options& options);

// Throws for an option that names no kernel or no argument of any of these.
void check_options(const std::vector<Subject>& subjects, const launch::Options& options);

// The value of --grid, --block or --shared for this kernel; empty if there is none.
std::string option_for(const Subject& subject, const Strings& values);

}  // namespace ptxlab::infer
