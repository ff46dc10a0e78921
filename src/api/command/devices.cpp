#include "analysis/cost/probe.hpp"
#include "api/command/commands.hpp"
#include "api/command/device_access.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/version.hpp"

namespace ptxlab::command {

report::Report doctor(const Settings& settings) {
  using toolchain::Toolchain;
  DeviceAccess access(settings, false);
  Toolchain tools{Cache(settings.cache_folder)};
  report::Report report{.command = "doctor", .version = version()};
  for (const char* name : {"nvcc", "ptxas", "nvdisasm", "g++", "cvc5", "z3"}) {
    std::string path = Toolchain::find(name);
    report.toolchain.push_back({name, path, tools.version(name), path.empty() ? Toolchain::how_to_install(name) : ""});
  }
  if (!settings.places.empty()) access.describe(report);
  report.devices = access.all_gpus();
  if (report.devices.empty())
    report.notes.push_back(access.why_no_gpu() +
                           ". Kernels run on the CPU instead, and their speed is only estimated.");
  if (std::string shared = real_path(folder_of(own_executable()) + "/../share/ptxlab"); is_folder(shared))
    report.notes.push_back(sformat("the manual and the examples are in {}.", shared));
  return report;
}

report::Report probe(const Settings& settings) {
  if (settings.places.size() > 1) throw Error("--on: probe measures one GPU, so name one machine");
  DeviceAccess access(settings, true);
  std::string why;
  Device* device = access.gpu_for(access.default_arch(), why);
  if (!device) throw Error("probe needs a GPU; {}", why);
  report::Report report{.command = "probe", .version = version(), .device = device->info()};
  report.profile = cost::probe(*device, toolchain::Toolchain(Cache(settings.cache_folder)), settings.progress);
  if (settings.profile_path.empty()) return report;
  write_file(settings.profile_path, to_json(*report.profile));
  report.notes.push_back(sformat("--profile {} estimates from this.", settings.profile_path));
  return report;
}

}  // namespace ptxlab::command
