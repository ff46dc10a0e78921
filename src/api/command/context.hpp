#pragma once

#include <span>
#include "api/report/report.hpp"
#include "code/toolchain/toolchain.hpp"
#include "engine/exec/remote_device.hpp"
#include "engine/exec/schedule.hpp"
#include "engine/exec/worker_device.hpp"
#include "ptxlab/session.hpp"

namespace ptxlab::command {

class Context;

// The GPU of this machine, or the devices that --on names. They start up at once, and are waited for when first needed.
class Devices {
 public:
  // With `will_run` false a GPU is only asked what it is, and no CUDA context is made.
  Devices(const Context& context, bool will_run);

  bool will_run() const { return will_run_; }
  bool has_losses() const;
  bool may_prompt() const;
  // With several architectures, a card that runs only some of them is worth no note.
  void start_command(const RunLimits& limits, size_t arch_count);

  // The first; null if there is none. Throws if the user asked for a certain one.
  const DeviceInfo* gpu();
  std::vector<DeviceInfo> all_gpus();
  std::string why_no_gpu();

  // The GPUs that run code for this architecture. If there is none, `why` says so.
  std::vector<Device*> gpus_for(binary::Arch arch, std::string& why);
  // Those of them whose drivers load these kernels.
  std::vector<Device*> gpus_for(std::span<const load::Kernel> kernels, std::string& why);
  // One for an architecture, or null.
  Device* gpu_for(binary::Arch arch, std::string& why);
  // Those on other machines.
  std::vector<Device*> interpreters();

  // Adds the devices, and what became of the machines.
  void describe(report::Report& report);

 private:
  const std::vector<Device*>& devices();
  void connect();

  const Context& context_;
  const SessionOptions& options_;
  bool will_run_;
  std::unique_ptr<exec::WorkerDevice> worker_;
  std::vector<std::unique_ptr<exec::RemoteDevice>> remotes_;
  std::optional<std::vector<Device*>> devices_;
  std::vector<DeviceInfo> all_gpus_;
  Strings reasons_;  // why a machine has no GPU to offer
  bool notes_misfits_ = true;
  Strings notes_;
};

// What a session gives each command.
class Context {
 public:
  // Every default has been filled in.
  explicit Context(SessionOptions options);

  const SessionOptions& options() const { return options_; }
  const toolchain::Toolchain& tools() const { return tools_; }
  void check_stop() const;
  // Also checks for a stop.
  void progress(const std::string& activity) const;
  std::function<void(const std::string&)> progress_callback() const;
  void run_jobs(std::vector<exec::Job>& jobs) const { schedule(jobs, progress_callback()); }

  // Call once in a command, and early: they start up while it compiles.
  Devices& devices_to_run_on(const RunLimits& limits, const BuildOptions& build);
  // Those, or else ones that can only be asked what they are.
  Devices& devices();
  // The first that the options name, or else the GPU's, or else sm_90.
  binary::Arch default_arch(const BuildOptions& build);
  void drop_devices() { devices_.reset(); }
  void drop_lost_devices();

 private:
  SessionOptions options_;
  toolchain::Toolchain tools_;
  std::optional<Devices> devices_;
};

// Each once. Throws for a name that is none.
std::vector<binary::Arch> parse_archs(const Strings& names);

}  // namespace ptxlab::command
