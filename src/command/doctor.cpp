#include "command/commands.hpp"
#include "command/device_access.hpp"
#include "support/format.hpp"
#include "support/process.hpp"
#include "support/version.hpp"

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

}  // namespace ptxlab::command
