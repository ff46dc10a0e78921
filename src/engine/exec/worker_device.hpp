#pragma once

#include <memory>
#include <set>

#include "engine/exec/protocol.hpp"
#include "model/device.hpp"

namespace ptxlab::exec {

// A GPU behind a worker process. A kernel that faults or hangs costs one worker, and the next request starts another.
class WorkerDevice : public Device {
 public:
  // Returns at once; the worker starts up meanwhile. With index -1 it only lists the GPUs.
  WorkerDevice(int index, double timeout_seconds);

  // Waits for the worker's list.
  const Outcome<std::vector<DeviceInfo>>& devices();

  const DeviceInfo& info() const override { return devices_->value.at(index_); }
  void use_modules(const std::vector<std::string_view>& images) override;
  Outcome<RunResult> run(RunRequest request) override;
  Outcome<TimingResult> time(TimingRequest request) override;

 private:
  void start();
  Reply receive(double patience);
  Reply ask(Request request, double patience);

  int index_;
  double timeout_seconds_;
  std::unique_ptr<ChildProcess> worker_;
  std::optional<Outcome<std::vector<DeviceInfo>>> devices_;
  Strings images_;  // by the worker's number for them
  std::vector<size_t> in_use_;
  std::set<size_t> loaded_;
};

}  // namespace ptxlab::exec
