#pragma once

#include <mutex>

#include "model/device.hpp"

namespace ptxlab::exec {

// One of several ways to a GPU, each for a thread that has much else to do. They take turns by the mutex.
class SharedGpu : public Device {
 public:
  SharedGpu(Device& gpu, std::mutex& mutex) : gpu_(gpu), mutex_(mutex), info_(gpu.info()) {
    // A schedule would keep two jobs off one card.
    info_.uuid.clear();
    limits = gpu.limits;
  }

  const DeviceInfo& info() const override { return info_; }
  bool is_lost() const override { return gpu_.is_lost(); }

  OrFault<RunResult> run(const Workload& workload, size_t side, const RunOptions& options) override {
    std::unique_lock lock = between_turns_ ? std::move(between_turns_) : std::unique_lock(mutex_);
    auto outcome = gpu_.run(workload, side, options);
    if (options.turn == Turn::first && !outcome.fault) between_turns_ = std::move(lock);
    return outcome;
  }

  OrFault<TimingResult> time(const Workload& workload, const TimingRequest& request) override {
    std::scoped_lock lock(mutex_);
    return gpu_.time(workload, request);
  }

 private:
  Device& gpu_;
  std::mutex& mutex_;
  DeviceInfo info_;
  std::unique_lock<std::mutex> between_turns_;  // so that nothing else runs before the second
};

}  // namespace ptxlab::exec
