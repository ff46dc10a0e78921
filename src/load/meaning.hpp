#pragma once

#include "load/kernel.hpp"
#include "semantics/program.hpp"

namespace ptxlab::load {

// Null without PTX. The kernel must be decoded, and outlive the result.
std::shared_ptr<const semantics::Program> program_of(const Kernel& kernel);

}  // namespace ptxlab::load
