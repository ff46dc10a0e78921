#include "api/command/context.hpp"
#include "base/error.hpp"

namespace ptxlab::command {
namespace {

std::string shortage(const OrFault<std::vector<DeviceInfo>>& gpus) {
  return gpus.fault           ? gpus.fault->message
         : gpus.value.empty() ? "the driver lists none"
                              : "the machine has " + counted(std::ssize(gpus.value), "GPU");
}

}  // namespace

Devices::Devices(const Context& context, bool will_run)
    : context_(context), options_(context.options()), will_run_(will_run) {
  if (options_.program.empty() && (options_.gpu || !options_.hosts.empty()))
    throw Error("the ptxlab program, which does all work on a GPU, was not found; set SessionOptions::program");
  for (const auto& host : options_.hosts)
    remotes_.push_back(std::make_unique<exec::RemoteDevice>(
        exec::RemoteHost::parse(host), exec::Handshake{options_.gpu, will_run}, options_.program, options_.stop));
  if (options_.gpu && remotes_.empty())
    worker_ = std::make_unique<exec::WorkerDevice>(options_.program, will_run ? *options_.gpu : -1, options_.stop);
}

bool Devices::has_losses() const { return std::ranges::any_of(remotes_, &Device::is_lost); }

bool Devices::may_prompt() const { return std::ranges::any_of(remotes_, &exec::RemoteDevice::may_prompt); }

void Devices::start_command(const RunLimits& limits, size_t arch_count) {
  if (worker_) worker_->limits = limits;
  for (const auto& remote : remotes_) remote->limits = limits;
  notes_misfits_ = arch_count <= 1;
  notes_.clear();
}

void Devices::connect() {
  Strings losses;
  Strings hosts;
  for (size_t index = 0; index < remotes_.size(); ++index) {
    exec::RemoteDevice& remote = *remotes_[index];
    exec::RemoteHost place = exec::RemoteHost::parse(options_.hosts[index]);
    try {
      remote.connect(hosts, context_.progress_callback());
    } catch (const DeviceLost& lost) {
      losses.emplace_back(lost.what());
      continue;
    }
    devices_->push_back(&remote);
    std::ranges::copy(remote.gpus().value, std::back_inserter(all_gpus_));
    if (!remote.is_interpreter() || !options_.gpu) continue;
    if (options_.gpu_is_required)
      throw Error("--device {} on {}: {}", *options_.gpu, place.name, shortage(remote.gpus()));
    reasons_.push_back(
        sformat("no GPU on {}: {}{}", place.name, shortage(remote.gpus()),
                place.kind == exec::RemoteHost::Kind::slurm ? "; ask for one as in --on slurm:--gpus=1" : ""));
  }
  if (losses.size() == remotes_.size()) throw Error("{}", join(losses, "\n"));
}

const std::vector<Device*>& Devices::devices() {
  if (devices_) return *devices_;
  devices_.emplace();
  if (!remotes_.empty()) connect();
  if (!worker_) return *devices_;
  all_gpus_ = worker_->devices().value;
  if (*options_.gpu < std::ssize(all_gpus_))
    devices_->push_back(worker_.get());
  else if (options_.gpu_is_required)
    throw Error("--device {}: {}", *options_.gpu, shortage(worker_->devices()));
  else
    reasons_.push_back("no GPU: " + shortage(worker_->devices()) + "; --on borrows one");
  return *devices_;
}

const DeviceInfo* Devices::gpu() {
  auto found = std::ranges::find(devices(), false, &Device::is_interpreter);
  if (found == devices().end()) return nullptr;
  return worker_ ? &all_gpus_[*options_.gpu] : &(*found)->info();
}

std::vector<DeviceInfo> Devices::all_gpus() {
  devices();
  return all_gpus_;
}

std::string Devices::why_no_gpu() {
  devices();
  return options_.gpu ? join(reasons_, "; ") : "--device cpu rules out the GPU";
}

std::vector<Device*> Devices::gpus_for(binary::Arch arch, std::string& why) {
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
  for (const auto& misfit : gpus.empty() || !notes_misfits_ ? Strings{} : misfits) add_once(notes_, misfit + ".");
  return gpus;
}

std::vector<Device*> Devices::gpus_for(std::span<const load::Kernel> kernels, std::string& why) {
  std::vector<Device*> gpus = gpus_for(kernels[0].arch(), why);
  std::string problem;
  std::erase_if(gpus, [&](Device* gpu) {
    return std::ranges::any_of(kernels, [&](const load::Kernel& kernel) {
      std::string refusal = gpu->refusal(kernel.module->code());
      if (refusal.empty()) return false;
      problem = sformat(
          "the driver of the {}, for CUDA {}, cannot load {}: {}; if a newer toolkit built it, update the driver or "
          "use an older nvcc",
          gpu->info().label(), gpu->info().driver, kernel.name.name, refusal);
      add_once(notes_, problem + ".");
      return true;
    });
  });
  if (gpus.empty() && !problem.empty()) why = problem;
  return gpus;
}

Device* Devices::gpu_for(binary::Arch arch, std::string& why) {
  auto gpus = gpus_for(arch, why);
  std::ranges::stable_sort(gpus, {}, &Device::is_lost);
  return gpus.empty() ? nullptr : gpus[0];
}

std::vector<Device*> Devices::interpreters() {
  std::vector<Device*> found;
  std::ranges::copy_if(devices(), std::back_inserter(found), &Device::is_interpreter);
  return found;
}

void Devices::describe(report::Report& report) {
  if (gpu() && !report.device) report.device = *gpu();
  for (const auto& note : notes_) add_once(report.notes, note);
  if (remotes_.empty()) return;
  report.devices.clear();
  for (const Device* device : devices()) report.devices.push_back(device->info());
  for (const auto& remote : remotes_)
    if (!remote->loss().empty()) add_once(report.notes, remote->loss() + ".");
  for (const auto& reason : gpu() ? reasons_ : Strings{}) add_once(report.notes, reason + ".");
}

Context::Context(SessionOptions options)
    : options_(std::move(options)),
      tools_(Cache(options_.cache_folder.value()), options_.program, options_.temporary_prefix, options_.stop) {}

void Context::check_stop() const {
  if (options_.stop.stop_requested()) throw Cancelled();
}

void Context::progress(const std::string& activity) const {
  check_stop();
  // It would be written over what ssh asks.
  if (options_.progress && !(devices_ && devices_->may_prompt())) options_.progress(activity);
}

std::function<void(const std::string&)> Context::progress_callback() const {
  return [this](const std::string& activity) { progress(activity); };
}

Devices& Context::devices_to_run_on(const RunLimits& limits, const BuildOptions& build) {
  if (!devices_ || !devices_->will_run()) devices_.emplace(*this, true);
  devices_->start_command(limits, parse_archs(build.archs).size());
  return *devices_;
}

Devices& Context::devices() { return devices_ ? *devices_ : devices_.emplace(*this, false); }

binary::Arch Context::default_arch(const BuildOptions& build) {
  if (!build.archs.empty()) return binary::Arch::parse(build.archs[0]);
  const DeviceInfo* gpu = devices().gpu();
  return {gpu ? gpu->capability : 90};
}

void Context::drop_lost_devices() {
  if (devices_ && devices_->has_losses()) drop_devices();
}

std::vector<binary::Arch> parse_archs(const Strings& names) {
  std::vector<binary::Arch> archs;
  for (const auto& name : names)
    if (auto arch = binary::Arch::parse(name); std::ranges::count(archs, arch) == 0) archs.push_back(arch);
  return archs;
}

}  // namespace ptxlab::command
