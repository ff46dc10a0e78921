#pragma once

#include "code/toolchain/compile.hpp"

namespace ptxlab::toolchain {

// Builds the sources against the stand-in CUDA runtime, into `folder`, and returns the program's path. Given the names
// of two host functions in the first source, the program calls those for ptxlab in place of its main().
std::string build_host_program(const Toolchain& tools, std::vector<CompileJob> sources, const Strings& functions,
                               const TemporaryFolder& folder);

// Likewise against the real runtime and libraries.
std::string build_for_gpu(const Toolchain& tools, const std::vector<CompileJob>& sources,
                          const TemporaryFolder& folder);

}  // namespace ptxlab::toolchain
