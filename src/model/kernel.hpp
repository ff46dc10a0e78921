#pragma once

#include "code/load/kernel.hpp"
#include "model/semantics/program.hpp"

namespace ptxlab {

semantics::MachineLines machine_lines(const load::Kernel& kernel);

// Null without PTX. The kernel must be decoded, and outlive the result.
std::shared_ptr<const semantics::Program> program_of(const load::Kernel& kernel);

}  // namespace ptxlab
