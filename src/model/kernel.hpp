#pragma once

#include <memory>

#include "code/load/kernel.hpp"
#include "model/semantics/program.hpp"

namespace ptxlab {

using ModuleRef = std::shared_ptr<const load::ModuleCode>;

// All that any device needs to run a kernel: a GPU takes the module's cubin, and the interpreter its PTX.
struct DeviceKernel {
  std::string symbol;
  ModuleRef module;
  std::vector<uint32_t> parameter_offsets;
  semantics::MachineLines machine;
  std::array<int64_t, 3> cluster{1, 1, 1};
  bool grid_counts_clusters = false;  // for the driver; a Launch always counts blocks
  // Null without PTX. It is not sent to another process, which lowers the PTX again.
  std::shared_ptr<const semantics::Program> program;
  std::optional<toolchain::CompileJob> source;  // if it was compiled from CUDA C++ here; this is not sent either
  std::string ptx_with_library_calls;           // of a recorded kernel, in place of its source
};
using KernelRef = std::shared_ptr<const DeviceKernel>;

// The kernel must be decoded. Threads may call this at once.
KernelRef device_kernel(const load::Kernel& kernel);

// The PTX of a build in which the math library's functions stay calls; empty if there is no such build.
// With the symbol of a kernel, it need only serve that one.
std::string ptx_with_library_calls(const toolchain::Toolchain& tools, const toolchain::CompileJob& job,
                                   const std::string& kernel = {});

// The kernel's own program, or else one made from its module's PTX. Null if there is none.
std::shared_ptr<const semantics::Program> program_of(const DeviceKernel& kernel);
// It must have a program of its own.
std::shared_ptr<const semantics::Program> program_for_bit_proofs(const DeviceKernel& kernel);

}  // namespace ptxlab
