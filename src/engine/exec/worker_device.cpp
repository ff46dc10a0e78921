#include "engine/exec/worker_device.hpp"

#include "base/error.hpp"

namespace ptxlab::exec {
namespace {

// A driver that has to wake the card first can take this long.
constexpr double start_patience = 120;

double launches_in(const Side& side) { return std::max(1.0, static_cast<double>(side.launches().size())); }

}  // namespace

WorkerDevice::WorkerDevice(std::string program, int index, std::stop_token stop)
    : program_(std::move(program)), index_(index), stop_(std::move(stop)) {
  start();
}

void WorkerDevice::start() { worker_.emplace(Strings{program_, "worker", sformat("--device={}", index_)}, stop_); }

const OrFault<std::vector<DeviceInfo>>& WorkerDevice::devices() {
  if (!devices_) {
    Reply greeting = receive(start_patience);
    devices_ = {greeting.devices, greeting.fault};
  }
  return *devices_;
}

Reply WorkerDevice::receive(double patience) {
  Reply reply;
  auto status = exec::receive(worker_->process, reply, patience, start_patience);
  if (status == ChildProcess::Transfer::timed_out)
    reply.fault = {Fault::Kind::timed_out, sformat("no answer within {:.3g} s", patience)};
  if (status == ChildProcess::Transfer::closed) reply.fault = {Fault::Kind::other, "the GPU worker process died"};
  if (reply.fault && reply.fault->kind != Fault::Kind::overrun) worker_.reset();
  return reply;
}

Reply WorkerDevice::exchange(const Request& request, double patience) {
  worker_->process.write(worker_->writer.encode(request), start_patience);
  return receive(patience);
}

Reply WorkerDevice::ask(const Request& request, double patience) {
  if (request.run || request.time) check_invariants(request.workload);
  PTXLAB_ASSERT(index_ >= 0 && index_ < std::ssize(devices().value));
  if (!worker_) {
    start();
    if (Reply greeting = receive(start_patience); greeting.fault) return greeting;
  }
  // Starting up and loading are asked for apart, so that they do not count against the kernel's time limit.
  Request loading;
  for (size_t side = 0; side < request.workload.sides.size(); ++side)
    for (const Launch* launch : request.workload.sides[side].launches())
      if ((request.time || side == request.side) && worker_->loaded.insert(launch->kernel->module).second)
        loading.modules_to_load.push_back(launch->kernel->module);
  if (!loading.modules_to_load.empty())
    if (Reply reply = exchange(loading, start_patience); reply.fault)
      return {.fault = Fault{Fault::Kind::other, "its code cannot be loaded: " + reply.fault->message}};
  return exchange(request, patience);
}

OrFault<RunResult> WorkerDevice::run(const Workload& workload, size_t side, const RunOptions& options) {
  Reply reply =
      ask({.workload = workload, .side = side, .run = options}, limits.seconds * launches_in(workload.sides.at(side)));
  return {std::move(reply.run), reply.fault};
}

std::string WorkerDevice::refusal(const ModuleRef& module) {
  if (worker_ && worker_->loaded.contains(module)) return {};
  Reply reply = ask({.modules_to_load = {module}}, start_patience);
  if (!reply.fault) worker_->loaded.insert(module);
  return reply.fault ? reply.fault->message : "";
}

OrFault<TimingResult> WorkerDevice::time(const Workload& workload, const TimingRequest& request) {
  // Each side has already finished once within the timeout; a round holds up to 32 runs.
  double slower = limits.seconds * std::max(launches_in(workload.sides.at(0)), launches_in(workload.sides.at(1)));
  Reply reply = ask({.workload = workload, .time = request},
                    request.time_limit + slower * static_cast<double>(8 * (request.fewest_rounds + 2)));
  return {std::move(reply.time), reply.fault};
}

}  // namespace ptxlab::exec
