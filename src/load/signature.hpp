#pragma once

#include "infer/subject.hpp"
#include "load/kernel.hpp"

namespace ptxlab::load {

// From the compiler's debug information; failing that from the mangled name, the PTX, or the sizes alone.
std::vector<launch::Parameter> parameters_of(const Kernel& kernel);

// Equal for kernels that can be given the same arguments.
std::string signature_of(const Kernel& kernel);

// The module's PTX variables that the kernel, its callees or their initialisers name.
Strings ptx_variables_used(const ptx::Module& module, const ptx::Function& kernel);

// The kernel, then the functions that it may call.
std::vector<const ptx::Function*> ptx_functions_used(const ptx::Module& module, const ptx::Function& kernel);

// The kernel must be decoded, and outlive the result.
infer::Subject subject_of(const Kernel& kernel, const std::string& label);

}  // namespace ptxlab::load
