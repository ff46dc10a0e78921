#pragma once

#include <set>

#include "engine/exec/protocol.hpp"

namespace ptxlab::exec {

// A GPU behind a worker process. A kernel that faults or hangs costs one worker, and the next request starts another.
class WorkerDevice : public Device {
 public:
  // Returns at once; `program worker` starts up meanwhile. With index -1 it only lists the GPUs.
  WorkerDevice(std::string program, int index, std::stop_token stop = {});

  // Waits for the worker's list.
  const OrFault<std::vector<DeviceInfo>>& devices();

  const DeviceInfo& info() const override { return devices_->value.at(index_); }
  OrFault<RunResult> run(const Workload& workload, size_t side, const RunOptions& options) override;
  std::string refusal(const ModuleRef& module) override;
  OrFault<TimingResult> time(const Workload& workload, const TimingRequest& request) override;

 private:
  struct Worker {
    Worker(const Strings& command, const std::stop_token& stop) : process(command, stop) {}

    ChildProcess process;
    RequestWriter writer;
    std::set<ModuleRef> loaded;
  };

  void start();
  Reply receive(double patience);
  Reply exchange(const Request& request, double patience);
  Reply ask(const Request& request, double patience);

  std::string program_;
  int index_;
  std::stop_token stop_;
  std::optional<Worker> worker_;
  std::optional<OrFault<std::vector<DeviceInfo>>> devices_;
};

}  // namespace ptxlab::exec
