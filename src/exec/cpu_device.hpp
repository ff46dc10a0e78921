#pragma once

#include "cpu/interpreter.hpp"
#include "exec/device.hpp"

namespace ptxlab::exec {

// The interpreter, as a place to run kernels. It cannot time them.
class CpuDevice : public Device {
 public:
  // A launch's `module` counts among these programs.
  CpuDevice(std::vector<const semantics::Program*> programs, cpu::Limits limits);

  const gpu::DeviceInfo& info() const override { return info_; }
  bool is_interpreter() const override { return true; }
  void use_modules(const std::vector<std::string_view>& /*images*/) override {}
  Outcome<gpu::RunResult> run(gpu::RunRequest request) override;
  Outcome<gpu::TimingResult> time(gpu::TimingRequest request) override;

 private:
  std::vector<const semantics::Program*> programs_;
  cpu::Limits limits_;
  gpu::DeviceInfo info_;
};

}  // namespace ptxlab::exec
