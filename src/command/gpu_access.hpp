#pragma once

#include "command/settings.hpp"
#include "exec/worker_device.hpp"

namespace ptxlab::command {

// The GPU that the settings ask for, if there is one.
class GpuAccess {
 public:
  // With `will_run` false the GPU is only asked what it is, and no context is made.
  GpuAccess(const Settings& settings, bool will_run);

  // Null if there is none. Throws if the user asked for a certain one.
  const gpu::DeviceInfo* info();
  // Null if kernels for this architecture cannot run, and then `why` says so.
  exec::Device* device_for(binary::Arch arch, std::string& why);
  binary::Arch default_arch() { return {info() ? info()->capability : 90}; }

 private:
  const Settings& settings_;
  std::unique_ptr<exec::WorkerDevice> worker_;
};

}  // namespace ptxlab::command
