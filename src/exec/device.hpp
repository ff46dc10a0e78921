#pragma once

#include <stdexcept>

#include "gpu/requests.hpp"

namespace ptxlab::exec {

// A value, or why there is none.
template <class T>
struct Outcome {
  T value{};
  std::optional<gpu::Failure> failure;
};

// The machine that held a device has gone. It says nothing about the kernel, so it is no Failure.
struct Lost : std::runtime_error {
  using std::runtime_error::runtime_error;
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
  virtual bool is_lost() const { return false; }
  // What a launch's `module` counts among: cubins, or for an interpreter elsewhere, encoded programs.
  virtual void use_modules(const std::vector<std::string_view>& images) = 0;
  virtual Outcome<gpu::RunResult> run(gpu::RunRequest request) = 0;
  virtual Outcome<gpu::TimingResult> time(gpu::TimingRequest request) = 0;
};

}  // namespace ptxlab::exec
