#pragma once

#include "gpu/driver.hpp"
#include "support/text.hpp"

namespace ptxlab::gpu {

// Asks NVML, where it is installed, about what would disturb a measurement.
class Monitor {
 public:
  explicit Monitor(CUdevice device);
  Strings disturbances() const;

 private:
  template <class... Args>
  int call(const char* name, Args... arguments) const;

  void* library_;
  void* device_ = nullptr;
  bool was_busy_ = false;
};

}  // namespace ptxlab::gpu
