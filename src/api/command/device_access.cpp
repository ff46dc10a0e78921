#include "api/command/device_access.hpp"

#include "base/error.hpp"
#include "model/kernel.hpp"

namespace ptxlab::command {
namespace {

std::string shortage(const Outcome<std::vector<DeviceInfo>>& gpus) {
  return gpus.failure         ? gpus.failure->message
         : gpus.value.empty() ? "the driver lists none"
                              : "the machine has " + counted(std::ssize(gpus.value), "GPU");
}

}  // namespace

DeviceAccess::DeviceAccess(const Settings& settings, bool will_run) : settings_(settings) {
  if (!will_run && !settings.archs.empty()) return;
  for (const auto& place : settings.places)
    remotes_.push_back(std::make_unique<exec::RemoteDevice>(
        place, exec::Handshake{settings.gpu, will_run, settings.timeout_seconds, settings.most_steps}));
  if (settings.gpu && remotes_.empty())
    worker_ = std::make_unique<exec::WorkerDevice>(will_run ? *settings.gpu : -1, settings.timeout_seconds);
}

void DeviceAccess::connect() {
  Strings losses;
  Strings hosts;
  for (size_t index = 0; index < remotes_.size(); ++index) {
    exec::RemoteDevice& remote = *remotes_[index];
    const exec::Place& place = settings_.places[index];
    try {
      remote.connect(hosts, settings_.progress);
    } catch (const Lost& lost) {
      losses.emplace_back(lost.what());
      continue;
    }
    devices_->push_back(&remote);
    std::ranges::copy(remote.gpus().value, std::back_inserter(all_gpus_));
    if (!remote.is_interpreter() || !settings_.gpu) continue;
    if (settings_.gpu_is_required)
      throw Error("--device {} on {}: {}", *settings_.gpu, place.name, shortage(remote.gpus()));
    reasons_.push_back(
        sformat("no GPU on {}: {}{}", place.name, shortage(remote.gpus()),
                place.kind == exec::Place::Kind::slurm ? "; ask for one as in --on slurm:--gpus=1" : ""));
  }
  if (losses.size() == remotes_.size()) throw Error("{}", join(losses, "\n"));
}

const std::vector<Device*>& DeviceAccess::devices() {
  if (devices_) return *devices_;
  devices_.emplace();
  if (!remotes_.empty()) connect();
  if (!worker_) return *devices_;
  all_gpus_ = worker_->devices().value;
  if (*settings_.gpu < std::ssize(all_gpus_))
    devices_->push_back(worker_.get());
  else if (settings_.gpu_is_required)
    throw Error("--device {}: {}", *settings_.gpu, shortage(worker_->devices()));
  else
    reasons_.push_back("no GPU: " + shortage(worker_->devices()) + "; --on borrows one");
  return *devices_;
}

const DeviceInfo* DeviceAccess::gpu() {
  auto found = std::ranges::find(devices(), false, &Device::is_interpreter);
  if (found == devices().end()) return nullptr;
  return worker_ ? &all_gpus_[*settings_.gpu] : &(*found)->info();
}

std::vector<DeviceInfo> DeviceAccess::all_gpus() {
  devices();
  return all_gpus_;
}

std::string DeviceAccess::why_no_gpu() {
  devices();
  return settings_.gpu ? join(reasons_, "; ") : "--device cpu rules out the GPU";
}

std::vector<Device*> DeviceAccess::gpus_for(binary::Arch arch, std::string& why) {
  std::vector<Device*> gpus;
  Strings misfits;
  for (Device* device : devices()) {
    const DeviceInfo& info = device->info();
    if (device->is_interpreter()) continue;
    if (arch.runs_on(info.capability))
      gpus.push_back(device);
    else
      misfits.push_back(sformat("code for {} does not run on {}; add --arch sm_{}", arch.name(),
                                info.host.empty() ? "this GPU" : "the " + info.label(), info.capability));
  }
  if (gpus.empty()) why = misfits.empty() ? why_no_gpu() : misfits[0];
  for (const auto& misfit : gpus.empty() || settings_.archs.size() > 1 ? Strings{} : misfits)
    add_once(notes_, misfit + ".");
  return gpus;
}

Device* DeviceAccess::gpu_for(binary::Arch arch, std::string& why) {
  auto gpus = gpus_for(arch, why);
  std::ranges::stable_sort(gpus, {}, &Device::is_lost);
  return gpus.empty() ? nullptr : gpus[0];
}

std::vector<Device*> DeviceAccess::interpreters() {
  std::vector<Device*> found;
  std::ranges::copy_if(devices(), std::back_inserter(found), &Device::is_interpreter);
  return found;
}

void DeviceAccess::describe(report::Report& report) {
  if (gpu() && !report.device) report.device = *gpu();
  if (remotes_.empty()) return;
  report.devices.clear();
  for (const Device* device : devices()) report.devices.push_back(device->info());
  for (const auto& remote : remotes_)
    if (!remote->loss().empty()) add_once(report.notes, remote->loss() + ".");
  for (const auto& reason : gpu() ? reasons_ : Strings{}) add_once(report.notes, reason + ".");
  for (const auto& note : notes_) add_once(report.notes, note);
}

void use_kernels(Device& device, const std::vector<load::Kernel>& kernels) {
  Strings programs;
  programs.reserve(kernels.size());
  std::vector<std::string_view> images;
  images.reserve(kernels.size());
  for (const auto& kernel : kernels)
    images.push_back(device.is_interpreter() ? programs.emplace_back(encode(exec::PortableProgram{
                                                   kernel.module->ptx_text, kernel.ptx()->name, machine_lines(kernel)}))
                                             : kernel.module->cubin.elf().image().view());
  device.use_modules(images);
}

}  // namespace ptxlab::command
