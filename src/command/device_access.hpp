#pragma once

#include "command/settings.hpp"
#include "exec/remote_device.hpp"
#include "exec/worker_device.hpp"
#include "load/kernel.hpp"
#include "report/report.hpp"

namespace ptxlab::command {

// The GPU of this machine, or the devices that --on names. They start up at once, and are waited for when first needed.
class DeviceAccess {
 public:
  // With `will_run` false a GPU is only asked what it is, and no context is made.
  DeviceAccess(const Settings& settings, bool will_run);

  // The first; null if there is none. Throws if the user asked for a certain one.
  const gpu::DeviceInfo* gpu();
  std::vector<gpu::DeviceInfo> all_gpus();
  binary::Arch default_arch() { return {gpu() ? gpu()->capability : 90}; }
  std::string why_no_gpu();

  // The GPUs that run code for this architecture. If there is none, `why` says so.
  std::vector<exec::Device*> gpus_for(binary::Arch arch, std::string& why);
  // One of those, or null.
  exec::Device* gpu_for(binary::Arch arch, std::string& why);
  // Those on other machines.
  std::vector<exec::Device*> interpreters();

  // Adds the devices, and what became of the machines.
  void describe(report::Report& report);

 private:
  const std::vector<exec::Device*>& devices();
  void connect();

  const Settings& settings_;
  std::unique_ptr<exec::WorkerDevice> worker_;
  std::vector<std::unique_ptr<exec::RemoteDevice>> remotes_;
  std::optional<std::vector<exec::Device*>> devices_;
  std::vector<gpu::DeviceInfo> all_gpus_;
  Strings reasons_;  // why a machine has no GPU to offer
  Strings notes_;
};

// Gives the device these kernels as its modules, in the form that it runs.
void use_kernels(exec::Device& device, const std::vector<load::Kernel>& kernels);

}  // namespace ptxlab::command
