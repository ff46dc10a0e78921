#include "command/gpu_access.hpp"

#include "support/error.hpp"

namespace ptxlab::command {

GpuAccess::GpuAccess(const Settings& settings, bool will_run) : settings_(settings) {
  if (settings.gpu && (will_run || settings.archs.empty()))
    worker_ = std::make_unique<exec::WorkerDevice>(will_run ? *settings.gpu : -1, settings.timeout_seconds);
}

const gpu::DeviceInfo* GpuAccess::info() {
  if (!worker_) return nullptr;
  const auto& gpus = worker_->devices();
  if (*settings_.gpu < std::ssize(gpus.value)) return &gpus.value[*settings_.gpu];
  if (!settings_.gpu_is_required) return nullptr;
  throw Error("--device {}: {}", *settings_.gpu,
              gpus.failure ? gpus.failure->message : "this machine has " + counted(std::ssize(gpus.value), "GPU"));
}

exec::Device* GpuAccess::device_for(binary::Arch arch, std::string& why) {
  if (!worker_)
    why = "--device cpu rules out the GPU";
  else if (!info())
    why = "no GPU: " + (worker_->devices().failure ? worker_->devices().failure->message : "the driver lists none");
  else if (!arch.runs_on(info()->capability))
    why = sformat("code for {} does not run on this GPU; add --arch sm_{}", arch.name(), info()->capability);
  else
    return worker_.get();
  return nullptr;
}

}  // namespace ptxlab::command
