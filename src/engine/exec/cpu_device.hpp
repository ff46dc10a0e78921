#pragma once

#include "engine/cpu/interpreter.hpp"
#include "model/device.hpp"

namespace ptxlab::exec {

// The interpreter, as a place to run kernels. It cannot time them.
class CpuDevice : public Device {
 public:
  // A launch's `module` counts among these programs.
  CpuDevice(std::vector<const semantics::Program*> programs, cpu::Limits limits);

  const DeviceInfo& info() const override { return info_; }
  bool is_interpreter() const override { return true; }
  void use_modules(const std::vector<std::string_view>& /*images*/) override {}
  Outcome<RunResult> run(RunRequest request) override;
  Outcome<TimingResult> time(TimingRequest request) override;

 private:
  std::vector<const semantics::Program*> programs_;
  cpu::Limits limits_;
  DeviceInfo info_;
};

}  // namespace ptxlab::exec
