#include "cost/probe.hpp"

#include "command/commands.hpp"
#include "command/device_access.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/version.hpp"

namespace ptxlab::command {

report::Report probe(const Settings& settings) {
  if (settings.places.size() > 1) throw Error("--on: probe measures one GPU, so name one machine");
  DeviceAccess access(settings, true);
  std::string why;
  exec::Device* device = access.gpu_for(access.default_arch(), why);
  if (!device) throw Error("probe needs a GPU; {}", why);
  report::Report report{.command = "probe", .version = version(), .device = device->info()};
  report.profile = cost::probe(*device, toolchain::Toolchain(Cache(settings.cache_folder)), settings.progress);
  if (settings.profile_path.empty()) return report;
  write_file(settings.profile_path, to_json(*report.profile));
  report.notes.push_back(sformat("--profile {} estimates from this.", settings.profile_path));
  return report;
}

}  // namespace ptxlab::command
