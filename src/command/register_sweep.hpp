#pragma once

#include "command/workspace.hpp"

namespace ptxlab::command {

// Compiles the kernels again under a range of register limits, and adds what came of each to their report entries.
void sweep_registers(const Settings& settings, Workspace& workspace, const std::vector<load::Kernel>& kernels);

}  // namespace ptxlab::command
