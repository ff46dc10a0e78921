#pragma once

#include "base/files.hpp"
#include "code/load/inputs.hpp"
#include "model/kernel.hpp"
#include "runtime/calls.hpp"

namespace ptxlab::host {

// Host code that has been built against the stand-in runtime, with the device code of the same sources. Threads may
// use it at once.
class Program {
 public:
  // The modules must be decoded. `functions` is as for toolchain::build_host_program().
  Program(const toolchain::Toolchain& tools, const std::vector<toolchain::CompileJob>& sources, load::Modules modules,
          const Strings& functions = {});

  const std::string& path() const { return path_; }
  const load::Modules& modules() const { return modules_; }
  // Of all the modules.
  const std::vector<load::Kernel>& kernels() const { return kernels_; }
  // The same object at each call.
  KernelRef device_kernel(size_t kernel) const;
  // The number of a kernel that device_kernel() gave.
  size_t number_of(const KernelRef& kernel) const;

  // The innermost of these that lies in the user's code.
  SourceLine place_of(const runtime::Callers& callers) const;
  // What that line calls the memory that it allocates: `partial` for `cudaMalloc(&partial, size)`.
  std::string name_allocated_at(const SourceLine& place) const;
  std::optional<load::DebugFunction> function_at(uint64_t address) const;

 private:
  TemporaryFolder folder_;
  std::string path_;
  load::Modules modules_;
  std::vector<load::Kernel> kernels_;
  load::HostDebugInfo debug_;
  mutable std::mutex mutex_;
  mutable std::vector<KernelRef> device_kernels_;
  mutable std::map<uint64_t, SourceLine> places_;
  mutable SourceFiles sources_;
};

}  // namespace ptxlab::host
