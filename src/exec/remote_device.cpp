#include "exec/remote_device.hpp"

#include <sys/wait.h>

#include "support/error.hpp"
#include "support/process.hpp"
#include "support/stopwatch.hpp"

namespace ptxlab::exec {
namespace {

using Transfer = ChildProcess::Transfer;

// A busy relay is heard from every second.
constexpr double patience = 30;

const std::string& own_binary() {
  static const std::string bytes = read_file("/proc/self/exe");
  return bytes;
}

std::string last_lines(const std::string& text, size_t count) {
  Strings lines;
  for (std::string_view line : lines_of(text))
    if (!trim(line).empty()) add_once(lines, std::string(trim(line)));
  if (lines.size() > count) lines.erase(lines.begin(), lines.end() - static_cast<ptrdiff_t>(count));
  return join(lines, "; ");
}

}  // namespace

RemoteDevice::RemoteDevice(Place place, const Opening& opening) : place_(std::move(place)), opening_(opening) {
  Strings command = relay_command(place_, own_binary());
  if (find_on_path(command[0]).empty() && !is_file(command[0]))
    throw Error("--on {}: {} was not found on PATH", place_.name, command[0]);
  carrier_.emplace(command);
}

RemoteDevice::~RemoteDevice() { carrier_->dismiss(is_connected_ ? 2 : 0); }

void RemoteDevice::wait_for_relay(const std::function<void(const std::string&)>& progress) {
  constexpr size_t most_noise = 1 << 20;
  // Time enough to type a password. A queue may take any time.
  constexpr double login_seconds = 120;
  Stopwatch watch;
  for (std::string heard; !heard.ends_with(sformat("{}\n", is_ready));) {
    std::string byte(1, '\0');
    Transfer transfer = carrier_->read(byte, 0.5);
    if (transfer == Transfer::timed_out) {
      if (place_.kind != Place::Kind::slurm && watch.seconds() > login_seconds)
        lose(sformat("there was no answer in {} s", login_seconds));
      progress(sformat("waiting for {}. {}", place_.name, last_lines(carrier_->errors(), 1)));
      continue;
    }
    require(transfer);
    heard += byte;
    if (heard.size() > most_noise) lose("it prints without end");
    if (!heard.ends_with(sformat("{}\n", wants_binary))) continue;
    progress("copying ptxlab to " + place_.name);
    require(carrier_->write(own_binary(), patience));
  }
}

void RemoteDevice::connect(Strings& hosts, const std::function<void(const std::string&)>& progress) {
  wait_for_relay(progress);
  Reply reply = ask({.opening = opening_});
  is_connected_ = true;
  gpus_ = {reply.devices, reply.failure};
  is_interpreter_ = reply.interpreter.has_value();
  info_ = is_interpreter_ ? *reply.interpreter : reply.devices.at(opening_.gpu.value_or(0));
  // Slurm chose the node, and its options would only make the name long.
  info_.host = place_.kind == Place::Kind::slurm ? "slurm:" + reply.host : place_.name;
  hosts.push_back(info_.host);
  if (auto count = std::ranges::count(hosts, info_.host); count > 1) info_.host += sformat(" #{}", count);
  for (auto& gpu : gpus_.value) gpu.host = info_.host;
}

void RemoteDevice::lose(const std::string& how) {
  std::optional<int> status = carrier_->wait(1);
  std::string said = last_lines(carrier_->errors(), 3);
  carrier_->dismiss(0);
  if (contains(said, "GLIBC_") || contains(said, "Exec format error"))
    said += "; it needs a ptxlab built on a system as old as its own, for the same processor";
  if (said.empty() && status)
    said = WIFSIGNALED(*status) ? sformat("killed by signal {}", WTERMSIG(*status))
                                : sformat("exit status {}", WEXITSTATUS(*status));
  loss_ = sformat("{} {}: {}{}", place_.name, is_connected_ ? "was lost" : "could not be reached", how,
                  said.empty() ? "" : " (" + said + ")");
  throw Lost(loss_);
}

void RemoteDevice::require(Transfer transfer) {
  if (transfer == Transfer::timed_out) lose(sformat("it was silent for {} s", patience));
  if (transfer == Transfer::closed) lose(place_.kind == Place::Kind::slurm ? "the job ended" : "the connection ended");
}

void RemoteDevice::use_modules(const std::vector<std::string_view>& images) {
  next_images_.assign(images.begin(), images.end());
}

Reply RemoteDevice::ask(Request request) {
  if (!loss_.empty()) throw Lost(loss_);
  for (auto& image : std::exchange(next_images_, {})) {
    auto [known, is_new] = sent_.try_emplace(digest_of(image), sent_.size());
    request.modules.push_back({known->second, is_new ? std::move(image) : ""});
  }
  require(carrier_->write(encode(request), patience));
  Reply reply;
  try {
    require(receive(*carrier_, reply, patience, patience));
  } catch (const Error& error) {
    lose(error.what());
  }
  return reply;
}

Outcome<gpu::RunResult> RemoteDevice::run(gpu::RunRequest request) {
  Reply reply = ask({.run = std::move(request)});
  return {std::move(reply.run), reply.failure};
}

Outcome<gpu::TimingResult> RemoteDevice::time(gpu::TimingRequest request) {
  Reply reply = ask({.time = std::move(request)});
  return {std::move(reply.time), reply.failure};
}

}  // namespace ptxlab::exec
