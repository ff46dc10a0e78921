#include "engine/exec/remote_device.hpp"

#include <sys/wait.h>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/parallel.hpp"
#include "base/process.hpp"

namespace ptxlab::exec {
namespace {

// ssh puts the name into a ProxyCommand or a Match line, which a shell reads.
void check_host(const std::string& host) {
  if (host.empty() || host.starts_with('-') || contains(host, "@-") ||
      !std::ranges::all_of(host, [](char c) { return is_word_character(c) || contains(".-@:%/+", {&c, 1}); }))
    throw Error("write it as ssh:HOST or ssh:USER@HOST; a port, a key or a jump host goes into ~/.ssh/config");
}

// srun takes the start of a long option for the whole, and short ones in a row.
bool disturbs_streams(const std::string& option) {
  if (size_t at = option.find_first_not_of("-EHOQXZsuv"); !option.starts_with("--"))
    return at != std::string::npos && contains("ilo", option.substr(at, 1));
  std::string name = option.substr(0, option.find('='));
  return std::ranges::any_of(Strings{"--pty", "--label", "--input", "--output"},
                             [&](const std::string& whole) { return whole.starts_with(name); });
}

// srun would run any other word as the job's program.
void check_options(const Strings& words) {
  bool may_be_value = false;
  for (const auto& word : words) {
    bool is_option = word.starts_with('-') && word != "-" && word != "--";
    if (!is_option && (!may_be_value || one_of(word, {":", "--"}))) throw Error("'{}' is not an option of srun", word);
    if (is_option && disturbs_streams(word))
      throw Error("{} would disturb the streams over which ptxlab speaks to the job", word);
    may_be_value = is_option && (word.starts_with("--") ? !contains(word, "=") : word.size() == 2);
  }
}

// Only digests, numbers and the plain names of libraries are put into it. It is one line without ' or !, so that any
// login shell can quote it. $1 is where a shared file system would have the program. For each file that the far side
// lacks, it says `wants_binary` and reads the file from its input. The copy proves itself whole, and able to run there.
std::string start_script(const Strings& files) {
  auto receive = [](const std::string& file, const std::string& target) {
    return sformat(R"(echo {}; head -c {} >"{}")", wants_binary, Bytes::map_file(file).size(), target);
  };
  std::string libraries;
  for (size_t index = 0; index + 1 < files.size(); ++index)
    libraries += sformat(R"(mkdir -p "$l" && t=$(mktemp "$f.XXXXXX") || exit; {} && mv -f "$t" "$l/{}" || exit; )",
                         receive(files[index], "$t"), file_name(files[index]));
  return sformat(
      R"(d="${{XDG_CACHE_HOME:-$HOME/.cache}}/ptxlab"; f="$d/worker-{0}"; l="$f.lib"; t=; {1})"
      R"(whole() {{ "$1" worker --is {0} </dev/null; }}; )"
      R"(if whole "$1" 2>/dev/null; then f="$1"; elif whole "$f" 2>/dev/null; then touch -c "$f" "$l" 2>/dev/null; else )"
      R"(mkdir -p "$d" || exit; trap "rm -f \"\$t\"" EXIT; trap exit HUP INT TERM PIPE; {2})"
      R"(t=$(mktemp "$f.XXXXXX") || exit; {3} && chmod 700 "$t" && whole "$t" && mv -f "$t" "$f" || exit; )"
      R"(find "$d" -maxdepth 1 -name "worker-*" -mtime +30 -exec rm -rf {{}} +; fi; exec "$f" worker --relay)",
      digest_of(Bytes::map_file(files.back()).view()).hex(),
      libraries.empty() ? "" : R"(export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$l"; )", libraries,
      receive(files.back(), "$t"));
}

// Starts `ptxlab worker --relay` there.
Strings relay_command(const RemoteHost& remote, const Strings& files) {
  if (remote.kind == RemoteHost::Kind::local) return {files.back(), "worker", "--relay"};
  if (remote.kind == RemoteHost::Kind::ssh)
    return {"ssh", "-T", "-o", "RemoteCommand=none", "--", remote.words[0], sformat("sh -c '{}'", start_script(files))};
  Strings command = {"srun", "--job-name=ptxlab"};
  command.insert(command.end(), remote.words.begin(), remote.words.end());
  command.insert(command.end(),
                 {"--nodes=1", "--ntasks=1", "--unbuffered", "/bin/sh", "-c", start_script(files), "sh", files.back()});
  return command;
}

Strings files_of(std::string program, const std::stop_token& stop) {
  Strings files;
  std::string listed_libraries = run_process({program, "worker", "--libraries"}, stop).output;
  for (std::string_view path : lines_of(listed_libraries)) {
    if (!std::ranges::all_of(file_name(std::string(path)),
                             [](char c) { return is_word_character(c) || contains(".-+", {&c, 1}); }))
      throw Error("--on: the library {} cannot be copied under that name", path);
    files.emplace_back(path);
  }
  files.push_back(std::move(program));
  return files;
}

}  // namespace

RemoteHost RemoteHost::parse(const std::string& text) {
  if (text == "local") return {Kind::local, text};
  if (text.starts_with("ssh:")) {
    check_host(text.substr(4));
    return {Kind::ssh, text, {text.substr(4)}};
  }
  if (text != "slurm" && !text.starts_with("slurm:"))
    throw Error("it should be ssh:HOST, slurm, 'slurm:SRUN OPTIONS' or local");
  RemoteHost remote{Kind::slurm, text, split_words(text == "slurm" ? "" : text.substr(6))};
  check_options(remote.words);
  return remote;
}

namespace {

using Transfer = ChildProcess::Transfer;

// A busy relay is heard from every second.
constexpr double relay_patience = 30;

std::string last_lines(const std::string& text, size_t count) {
  Strings lines;
  for (std::string_view line : lines_of(text))
    if (!trim(line).empty()) add_once(lines, std::string(trim(line)));
  if (lines.size() > count) lines.erase(lines.begin(), lines.end() - static_cast<ptrdiff_t>(count));
  return join(lines, "; ");
}

}  // namespace

RemoteDevice::RemoteDevice(RemoteHost remote, const Handshake& handshake, std::string program,
                           const std::stop_token& stop)
    : remote_(std::move(remote)), handshake_(handshake), files_(files_of(std::move(program), stop)) {
  Strings command = relay_command(remote_, files_);
  if (find_on_path(command[0]).empty() && !is_file(command[0]))
    throw Error("--on {}: {} was not found on PATH", remote_.name, command[0]);
  carrier_.emplace(command, stop);
}

RemoteDevice::~RemoteDevice() { carrier_->dismiss(is_connected_ ? 2 : 0); }

bool RemoteDevice::may_prompt() const {
  return remote_.kind == RemoteHost::Kind::ssh && !has_answered_ && !carrier_->is_readable();
}

void RemoteDevice::wait_for_relay(const std::function<void(const std::string&)>& progress) {
  constexpr size_t most_noise = 1 << 20;
  // Time enough to type a password. A queue may take any time.
  constexpr double login_seconds = 120;
  Stopwatch watch;
  size_t sent = 0;
  for (std::string heard; !heard.ends_with(sformat("{}\n", is_ready));) {
    std::string byte(1, '\0');
    Transfer transfer = carrier_->read(byte, 0.5);
    if (transfer == Transfer::timed_out) {
      if (remote_.kind != RemoteHost::Kind::slurm && watch.seconds() > login_seconds)
        lose(sformat("there was no answer in {} s", login_seconds));
      progress(sformat("waiting for {}. {}", remote_.name, last_lines(carrier_->errors(), 1)));
      continue;
    }
    require(transfer);
    has_answered_ = true;
    heard += byte;
    if (heard.size() > most_noise) lose("it prints without end");
    if (!heard.ends_with(sformat("{}\n", wants_binary))) continue;
    progress("copying ptxlab to " + remote_.name);
    if (sent == files_.size()) lose("it asks for ptxlab again");
    require(carrier_->write(Bytes::map_file(files_[sent++]).view(), relay_patience));
  }
}

void RemoteDevice::connect(Strings& hosts, const std::function<void(const std::string&)>& progress) {
  wait_for_relay(progress);
  Reply reply = ask({.handshake = handshake_});
  is_connected_ = true;
  gpus_ = {reply.devices, reply.fault};
  is_interpreter_ = reply.interpreter.has_value();
  info_ = is_interpreter_ ? *reply.interpreter : reply.devices.at(handshake_.gpu.value_or(0));
  // Slurm chose the node, and its options would only make the name long.
  info_.host = remote_.kind == RemoteHost::Kind::slurm ? "slurm:" + reply.host : remote_.name;
  hosts.push_back(info_.host);
  if (auto count = std::ranges::count(hosts, info_.host); count > 1) info_.host += sformat(" #{}", count);
  for (auto& gpu : gpus_.value) gpu.host = info_.host;
}

void RemoteDevice::lose(const std::string& how) {
  has_answered_ = true;
  std::optional<int> status = carrier_->wait(1);
  std::string said = last_lines(carrier_->errors(), 3);
  carrier_->dismiss(0);
  if (contains(said, "GLIBC_") || contains(said, "Exec format error"))
    said += "; it needs a ptxlab built on a system as old as its own, for the same processor";
  if (said.empty() && status)
    said = WIFSIGNALED(*status) ? sformat("killed by signal {}", WTERMSIG(*status))
                                : sformat("exit status {}", WEXITSTATUS(*status));
  loss_ = sformat("{} {}: {}{}", remote_.name, is_connected_ ? "was lost" : "could not be reached", how,
                  said.empty() ? "" : " (" + said + ")");
  throw DeviceLost(loss_);
}

void RemoteDevice::require(Transfer transfer) {
  if (transfer == Transfer::timed_out) lose(sformat("it was silent for {} s", relay_patience));
  if (transfer == Transfer::closed)
    lose(remote_.kind == RemoteHost::Kind::slurm ? "the job ended" : "the connection ended");
}

Reply RemoteDevice::ask(const Request& request) {
  if (!loss_.empty()) throw DeviceLost(loss_);
  require(carrier_->write(writer_.encode(request), relay_patience));
  Reply reply;
  try {
    require(receive(*carrier_, reply, relay_patience, relay_patience));
  } catch (const Error& error) {
    lose(error.what());
  }
  return reply;
}

OrFault<RunResult> RemoteDevice::run(const Workload& workload, size_t side, const RunOptions& options) {
  Reply reply = ask({.workload = workload, .side = side, .run = options, .limits = limits});
  return {std::move(reply.run), reply.fault};
}

std::string RemoteDevice::refusal(const ModuleRef& module) {
  try {
    Reply reply = ask({.modules_to_load = {module}});
    return reply.fault ? reply.fault->message : "";
  } catch (const DeviceLost&) {
    // The work that was meant for it will say so.
    return {};
  }
}

OrFault<TimingResult> RemoteDevice::time(const Workload& workload, const TimingRequest& request) {
  Reply reply = ask({.workload = workload, .time = request, .limits = limits});
  return {std::move(reply.time), reply.fault};
}

}  // namespace ptxlab::exec
