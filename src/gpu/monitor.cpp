#include "gpu/monitor.hpp"

#include <dlfcn.h>

#include <array>

namespace ptxlab::gpu {

// nvml.h is not among the compiler's wheels, so the few calls are made by name. 0 is success.
template <class... Args>
int Monitor::call(const char* name, Args... arguments) const {
  void* address = library_ ? ::dlsym(library_, name) : nullptr;
  return address ? reinterpret_cast<int (*)(Args...)>(address)(arguments...) : -1;
}

Monitor::Monitor(CUdevice device) : library_(::dlopen("libnvidia-ml.so.1", RTLD_NOW)) {
  std::array<char, 32> bus{};
  CUDA_CHECKED(cuDeviceGetPCIBusId, bus.data(), bus.size(), device);
  if (call("nvmlInit_v2") != 0 || call("nvmlDeviceGetHandleByPciBusId_v2", bus.data(), &device_) != 0) {
    device_ = nullptr;
    return;
  }
  // A container may hide other processes, but not the load that they cause before we have launched anything.
  std::array<unsigned, 2> percent_busy{};
  was_busy_ = call("nvmlDeviceGetUtilizationRates", device_, percent_busy.data()) == 0 && percent_busy[0] >= 90;
}

Strings Monitor::disturbances() const {
  Strings found;
  if (!device_) return found;
  constexpr unsigned long long power = 0x4 | 0x80;
  constexpr unsigned long long heat = 0x8 | 0x20 | 0x40;
  unsigned long long reasons = 0;
  call("nvmlDeviceGetCurrentClocksThrottleReasons", device_, &reasons);
  if ((reasons & power) != 0) found.emplace_back("the GPU lowered its clock to stay within its power limit");
  if ((reasons & heat) != 0) found.emplace_back("the GPU lowered its clock because of heat");
  // With no room for the list, the call gives just the count.
  unsigned processes = 0;
  call("nvmlDeviceGetComputeRunningProcesses_v3", device_, &processes, static_cast<void*>(nullptr));
  if (processes > 1)
    found.emplace_back("another process is using the GPU");
  else if (was_busy_)
    found.emplace_back("the GPU was busy when ptxlab started");
  return found;
}

}  // namespace ptxlab::gpu
