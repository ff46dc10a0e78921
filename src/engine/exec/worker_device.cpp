#include "engine/exec/worker_device.hpp"

#include "base/error.hpp"

namespace ptxlab::exec {
namespace {

using Kind = Fault::Kind;

// A driver that has to wake the card first can take this long.
constexpr double start_patience = 120;

}  // namespace

WorkerDevice::WorkerDevice(int index, double timeout_seconds) : index_(index), timeout_seconds_(timeout_seconds) {
  start();
}

void WorkerDevice::start() {
  worker_ = std::make_unique<ChildProcess>(Strings{own_executable(), "worker", sformat("--device={}", index_)});
  loaded_.clear();
}

const Outcome<std::vector<DeviceInfo>>& WorkerDevice::devices() {
  if (!devices_) {
    Reply greeting = receive(start_patience);
    devices_ = {greeting.devices, greeting.failure};
  }
  return *devices_;
}

void WorkerDevice::use_modules(const std::vector<std::string_view>& images) {
  in_use_.clear();
  for (std::string_view image : images) {
    auto known = std::ranges::find(images_, image);
    in_use_.push_back(known - images_.begin());
    if (known == images_.end()) images_.emplace_back(image);
  }
}

Reply WorkerDevice::receive(double patience) {
  Reply reply;
  auto status = exec::receive(*worker_, reply, patience, start_patience);
  if (status == ChildProcess::Transfer::timed_out)
    reply.failure = {Kind::timed_out, sformat("no answer within {:.3g} s", patience)};
  if (status == ChildProcess::Transfer::closed) reply.failure = {Kind::other, "the GPU worker process died"};
  if (reply.failure && reply.failure->kind != Kind::overrun) worker_.reset();
  return reply;
}

Reply WorkerDevice::ask(Request request, double patience) {
  if (!worker_) {
    start();
    if (Reply greeting = receive(start_patience); greeting.failure) return greeting;
  }
  // Starting up and loading are asked for apart, so that they do not count against the kernel's time limit.
  Request loading;
  for (auto& launch : (request.run ? request.run->workload : request.time->workload).launches) {
    launch.module = in_use_.at(launch.module);
    if (loaded_.insert(launch.module).second) loading.modules.push_back({launch.module, images_[launch.module]});
  }
  if (!loading.modules.empty()) {
    worker_->write(encode(loading), start_patience);
    if (Reply reply = receive(start_patience); reply.failure)
      return {.failure = Fault{Kind::other, "its code cannot be loaded: " + reply.failure->message}};
  }
  worker_->write(encode(request), start_patience);
  return receive(patience);
}

Outcome<RunResult> WorkerDevice::run(RunRequest request) {
  Reply reply = ask({.run = std::move(request)}, timeout_seconds_);
  return {std::move(reply.run), reply.failure};
}

Outcome<TimingResult> WorkerDevice::time(TimingRequest request) {
  // Each kernel has already finished one launch within the timeout; a round holds up to 32.
  double patience = request.time_limit + timeout_seconds_ * static_cast<double>(8 * (request.fewest_rounds + 2));
  Reply reply = ask({.time = std::move(request)}, patience);
  return {std::move(reply.time), reply.failure};
}

}  // namespace ptxlab::exec
