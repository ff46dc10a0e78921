#pragma once

#include <functional>

#include "exec/device.hpp"
#include "exec/place.hpp"
#include "exec/protocol.hpp"
#include "support/hash.hpp"

namespace ptxlab::exec {

// A GPU or the interpreter behind a relay. One connection or job serves the whole command; when it ends early, each
// request throws Lost.
class RemoteDevice : public Device {
 public:
  // Returns at once; ssh connects, or the job queues, meanwhile.
  RemoteDevice(Place place, const Opening& opening);
  ~RemoteDevice() override;

  // Waits for as long as that takes, and tells `progress` what ssh or srun says. Its name is added to `hosts`, and
  // differs from those there. Throws Lost.
  void connect(Strings& hosts, const std::function<void(const std::string&)>& progress);
  const Outcome<std::vector<gpu::DeviceInfo>>& gpus() const { return gpus_; }
  // Empty until it is lost.
  const std::string& loss() const { return loss_; }

  const gpu::DeviceInfo& info() const override { return info_; }
  bool is_interpreter() const override { return is_interpreter_; }
  bool is_lost() const override { return !loss_.empty(); }
  void use_modules(const std::vector<std::string_view>& images) override;
  Outcome<gpu::RunResult> run(gpu::RunRequest request) override;
  Outcome<gpu::TimingResult> time(gpu::TimingRequest request) override;

 private:
  void wait_for_relay(const std::function<void(const std::string&)>& progress);
  Reply ask(Request request);
  void require(ChildProcess::Transfer transfer);
  [[noreturn]] void lose(const std::string& how);

  Place place_;
  Opening opening_;
  std::optional<ChildProcess> carrier_;
  bool is_connected_ = false;
  Outcome<std::vector<gpu::DeviceInfo>> gpus_;
  gpu::DeviceInfo info_;
  bool is_interpreter_ = true;
  std::string loss_;
  std::map<Digest, size_t> sent_;
  Strings next_images_;
};

}  // namespace ptxlab::exec
