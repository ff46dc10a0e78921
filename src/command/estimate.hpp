#pragma once

#include "command/settings.hpp"
#include "explain/explanation.hpp"
#include "infer/subject.hpp"
#include "load/kernel.hpp"

// What the interpreter's counts say of speed.
namespace ptxlab::command {

// Adds the causes to a speed that was measured. One that was not is estimated, if there is a profile.
void add_counts(const Settings& settings, const std::array<load::Kernel, 2>& kernels,
                const std::vector<infer::Subject>& subjects, const launch::Plan& plan, bool estimates,
                bench::Speed& speed);

// Bank conflicts and uncoalesced accesses, at the launch that would be guessed.
std::vector<explain::Finding> access_findings(const Settings& settings, const load::Kernel& kernel);

}  // namespace ptxlab::command
