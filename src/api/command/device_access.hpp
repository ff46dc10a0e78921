#pragma once

#include "api/command/settings.hpp"
#include "api/report/report.hpp"
#include "code/load/kernel.hpp"
#include "engine/exec/remote_device.hpp"
#include "engine/exec/worker_device.hpp"

namespace ptxlab::command {

// The GPU of this machine, or the devices that --on names. They start up at once, and are waited for when first needed.
class DeviceAccess {
 public:
  // With `will_run` false a GPU is only asked what it is, and no context is made.
  DeviceAccess(const Settings& settings, bool will_run);

  // The first; null if there is none. Throws if the user asked for a certain one.
  const DeviceInfo* gpu();
  std::vector<DeviceInfo> all_gpus();
  binary::Arch default_arch() { return {gpu() ? gpu()->capability : 90}; }
  std::string why_no_gpu();

  // The GPUs that run code for this architecture. If there is none, `why` says so.
  std::vector<Device*> gpus_for(binary::Arch arch, std::string& why);
  // One of those, or null.
  Device* gpu_for(binary::Arch arch, std::string& why);
  // Those on other machines.
  std::vector<Device*> interpreters();

  // Adds the devices, and what became of the machines.
  void describe(report::Report& report);

 private:
  const std::vector<Device*>& devices();
  void connect();

  const Settings& settings_;
  std::unique_ptr<exec::WorkerDevice> worker_;
  std::vector<std::unique_ptr<exec::RemoteDevice>> remotes_;
  std::optional<std::vector<Device*>> devices_;
  std::vector<DeviceInfo> all_gpus_;
  Strings reasons_;  // why a machine has no GPU to offer
  Strings notes_;
};

// Gives the device these kernels as its modules, in the form that it runs.
void use_kernels(Device& device, const std::vector<load::Kernel>& kernels);

}  // namespace ptxlab::command
