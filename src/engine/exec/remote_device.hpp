#pragma once

#include <functional>

#include <atomic>
#include "base/bytes.hpp"
#include "base/text.hpp"
#include "engine/exec/protocol.hpp"
#include "model/device.hpp"

namespace ptxlab::exec {

// Where --on says to run.
struct RemoteHost {
  enum class Kind { local, ssh, slurm };

  Kind kind = Kind::local;
  std::string name;  // as the user wrote it
  Strings words;     // the host, or srun's options

  static RemoteHost parse(const std::string& text);
};

// Each ends a line of the far side's output, which a login script may precede with anything.
constexpr std::string_view wants_binary = "ptxlab-wants-binary";
constexpr std::string_view is_ready = "ptxlab-is-ready";

// A GPU or the interpreter behind a relay. One connection or job serves the whole command; when it ends early, each
// request throws DeviceLost.
class RemoteDevice : public Device {
 public:
  // Returns at once; ssh connects, or the job queues, meanwhile.
  RemoteDevice(RemoteHost remote, const Handshake& handshake, std::string program, const std::stop_token& stop = {});
  ~RemoteDevice() override;

  // Waits for as long as that takes, and tells `progress` what ssh or srun says. Its name is added to `hosts`, and
  // differs from those there. Throws DeviceLost.
  void connect(Strings& hosts, const std::function<void(const std::string&)>& progress);
  const OrFault<std::vector<DeviceInfo>>& gpus() const { return gpus_; }
  // Whether ssh may be asking at the terminal for a password, or about a host key.
  bool may_prompt() const;
  // Empty until it is lost.
  const std::string& loss() const { return loss_; }

  const DeviceInfo& info() const override { return info_; }
  bool is_interpreter() const override { return is_interpreter_; }
  bool is_lost() const override { return !loss_.empty(); }
  OrFault<RunResult> run(const Workload& workload, size_t side, const RunOptions& options) override;
  std::string refusal(const ModuleRef& module) override;
  OrFault<TimingResult> time(const Workload& workload, const TimingRequest& request) override;

 private:
  void wait_for_relay(const std::function<void(const std::string&)>& progress);
  Reply ask(const Request& request);
  void require(ChildProcess::Transfer transfer);
  [[noreturn]] void lose(const std::string& how);

  RemoteHost remote_;
  Handshake handshake_;
  Strings files_;  // that the far side may ask for: the libraries that the program brings along, then the program
  std::optional<ChildProcess> carrier_;
  std::atomic<bool> has_answered_ = false;
  bool is_connected_ = false;
  OrFault<std::vector<DeviceInfo>> gpus_;
  DeviceInfo info_;
  bool is_interpreter_ = true;
  std::string loss_;
  RequestWriter writer_;
};

}  // namespace ptxlab::exec
