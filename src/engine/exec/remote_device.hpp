#pragma once

#include <functional>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "engine/exec/protocol.hpp"
#include "model/device.hpp"

namespace ptxlab::exec {

// Where --on says to run.
struct Place {
  enum class Kind { local, ssh, slurm };

  Kind kind = Kind::local;
  std::string name;  // as the user wrote it
  Strings words;     // the host, or srun's options

  static Place parse(const std::string& text);
};

// Each ends a line of the far side's output, which a login script may precede with anything.
constexpr std::string_view wants_binary = "ptxlab-wants-binary";
constexpr std::string_view is_ready = "ptxlab-is-ready";

// Starts `ptxlab worker --relay` at the place. If there is no copy of `binary` there, the command says `wants_binary`
// and reads one from its input.
Strings relay_command(const Place& place, std::string_view binary);

// A GPU or the interpreter behind a relay. One connection or job serves the whole command; when it ends early, each
// request throws Lost.
class RemoteDevice : public Device {
 public:
  // Returns at once; ssh connects, or the job queues, meanwhile.
  RemoteDevice(Place place, const Handshake& handshake);
  ~RemoteDevice() override;

  // Waits for as long as that takes, and tells `progress` what ssh or srun says. Its name is added to `hosts`, and
  // differs from those there. Throws Lost.
  void connect(Strings& hosts, const std::function<void(const std::string&)>& progress);
  const Outcome<std::vector<DeviceInfo>>& gpus() const { return gpus_; }
  // Empty until it is lost.
  const std::string& loss() const { return loss_; }

  const DeviceInfo& info() const override { return info_; }
  bool is_interpreter() const override { return is_interpreter_; }
  bool is_lost() const override { return !loss_.empty(); }
  void use_modules(const std::vector<std::string_view>& images) override;
  Outcome<RunResult> run(RunRequest request) override;
  Outcome<TimingResult> time(TimingRequest request) override;

 private:
  void wait_for_relay(const std::function<void(const std::string&)>& progress);
  Reply ask(Request request);
  void require(ChildProcess::Transfer transfer);
  [[noreturn]] void lose(const std::string& how);

  Place place_;
  Handshake handshake_;
  std::optional<ChildProcess> carrier_;
  bool is_connected_ = false;
  Outcome<std::vector<DeviceInfo>> gpus_;
  DeviceInfo info_;
  bool is_interpreter_ = true;
  std::string loss_;
  std::map<Digest, size_t> sent_;
  Strings next_images_;
};

}  // namespace ptxlab::exec
