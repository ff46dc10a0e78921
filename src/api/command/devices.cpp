#include "analysis/cost/probe.hpp"
#include "api/command/commands.hpp"
#include "api/command/context.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/version.hpp"

namespace ptxlab::command {

report::Report doctor(Context& context) {
  Devices& devices = context.devices();
  const toolchain::Toolchain& tools = context.tools();
  report::Report report{.command = "doctor", .version = version()};
  for (const char* name : {"nvcc", "ptxas", "nvdisasm", "g++", "cvc5", "z3"}) {
    std::string path = tools.find(name);
    report.toolchain.push_back(
        {name, path, tools.version(name), path.empty() ? toolchain::Toolchain::how_to_install(name) : ""});
  }
  if (!context.options().hosts.empty()) devices.describe(report);
  report.devices = devices.all_gpus();
  if (report.devices.empty())
    report.notes.push_back(devices.why_no_gpu() +
                           ". Kernels run on the CPU instead, and their speed is only estimated.");
  for (const DeviceInfo& gpu : report.devices)
    if (std::string nvcc = tools.version("nvcc");
        parse_integer(split(nvcc, '.')[0]) > parse_integer(split(gpu.driver, '.')[0]))
      add_once(report.notes, sformat("nvcc {} is newer than the driver, which is for CUDA {}. What the driver cannot "
                                     "load runs on the CPU; update it, or set PTXLAB_NVCC to an older nvcc.",
                                     nvcc, gpu.driver));
  // The second place is that in a wheel with its own libraries.
  for (const char* prefix : {"/..", "/../../../.."}) {
    std::string shared = real_path(folder_of(context.options().program) + prefix + "/share/ptxlab");
    if (!is_folder(shared)) continue;
    report.notes.push_back(sformat("the manual and the examples are in {}.", shared));
    break;
  }
  return report;
}

report::Report probe(Context& context, const ProbeSettings& settings) {
  const std::string& path = settings.profile_to_save;
  if (!path.empty() && extension_of(path) != ".json")
    throw Error("--save {}: the file's name should end in .json", path);
  if (context.options().hosts.size() > 1) throw Error("--on: probe measures one GPU, so name one machine");
  Devices& devices = context.devices_to_run_on({}, {});
  std::string why;
  Device* device = devices.gpu_for(context.default_arch({}), why);
  if (!device) throw Error("probe needs a GPU; {}", why);
  report::Report report{.command = "probe", .version = version(), .device = device->info()};
  report.profile = cost::probe(*device, context.tools(), context.progress_callback());
  if (path.empty()) return report;
  write_file(path, to_json(*report.profile));
  report.notes.push_back(sformat("--profile {} estimates from this.", path));
  return report;
}

}  // namespace ptxlab::command
