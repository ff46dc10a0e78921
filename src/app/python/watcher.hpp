#pragma once

#include "calls/callables.hpp"

namespace ptxlab::python {

// The recorder of `record --exec`, inside this process, and CUPTI's records of what the GPU did.
class CuptiWatcher : public calls::Watcher {
 public:
  // The library to use if the process has none; it may be empty.
  explicit CuptiWatcher(std::string cupti_path) : cupti_path_(std::move(cupti_path)) {}

  void start() override;
  void stop() override;
  void watch(const std::function<void()>& call, const OnLaunch& on_launch) override;
  void start_measuring() override;
  void stop_measuring() override;
  calls::DeviceWork measure(const std::function<void()>& call) override;

 private:
  std::string cupti_path_;
  bool is_started_ = false;
};

}  // namespace ptxlab::python
