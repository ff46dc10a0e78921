#pragma once

#include "load/kernel.hpp"
#include "semantics/lower.hpp"

namespace ptxlab::load {

semantics::MachineLines machine_lines(const Kernel& kernel);

// Null without PTX. The kernel must be decoded, and outlive the result.
std::shared_ptr<const semantics::Program> program_of(const Kernel& kernel);

}  // namespace ptxlab::load
