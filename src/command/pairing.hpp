#pragma once

#include "command/workspace.hpp"

namespace ptxlab::command {

using KernelPair = std::array<load::Kernel, 2>;

// Which kernels to compare, given the kernels of each input. Kernels that are left out are named in the report's notes.
std::vector<KernelPair> choose_pairs(const Settings& settings, Workspace& workspace,
                                     const std::vector<std::vector<load::Kernel>>& kernels);

}  // namespace ptxlab::command
