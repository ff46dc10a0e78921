#pragma once

#include "model/plan.hpp"
#include "ptxlab/settings.hpp"
#include "workload/infer/signature.hpp"

namespace ptxlab::infer {

std::vector<int64_t> parse_sizes(const Strings& lists);
// "16,16" or "16x16".
Strings parse_shape(const std::string& text);

// Overrides what `text` states: a scalar's value, or `TYPE[COUNT]:FILL` with each part optional, or `@FILE.npy`.
void apply_argument(Argument& argument, const std::string& text);

// Works out how to launch the kernels on the same arguments. What the options leave open is guessed from the PTX, and
// each guess is listed in the plan.
Plan make_plan(const std::vector<KernelInterface>& interfaces, const LaunchOptions& options);

std::optional<Shape> given_cluster(const KernelInterface& interface, const LaunchOptions& options);
// Why a kernel that works in clusters cannot be launched with these options; empty if it can.
std::string lack_of_cluster(const KernelInterface& interface, const LaunchOptions& options);
// Throws for an option that names no kernel or no argument of any of these.
void check_options(const std::vector<KernelInterface>& interfaces, const LaunchOptions& options);

// The value of --grid, --block or --shared for this kernel; empty if there is none.
std::string option_for(const KernelInterface& interface, const Strings& values);

}  // namespace ptxlab::infer
