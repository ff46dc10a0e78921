#pragma once

#include "gpu/requests.hpp"

namespace ptxlab::exec {

// A value, or why there is none.
template <class T>
struct Outcome {
  T value{};
  std::optional<gpu::Failure> failure;
};

// Where kernels run. A failure spoils only the request that met it.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual const gpu::DeviceInfo& info() const = 0;
  virtual bool is_interpreter() const { return false; }
  // The cubins that a launch's `module` counts among. They must outlive the requests.
  virtual void use_modules(const std::vector<std::string_view>& images) = 0;
  virtual Outcome<gpu::RunResult> run(gpu::RunRequest request) = 0;
  virtual Outcome<gpu::TimingResult> time(gpu::TimingRequest request) = 0;
};

}  // namespace ptxlab::exec
