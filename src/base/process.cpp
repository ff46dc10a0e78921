#include "base/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <deque>
#include <span>

#include "base/error.hpp"
#include "base/parallel.hpp"

namespace ptxlab {
namespace {

using Transfer = ChildProcess::Transfer;

struct Pipe {
  Descriptor reading;
  Descriptor writing;
};

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("cannot make a pipe: {}", last_system_error());
  ::fcntl(ends[0], F_SETPIPE_SZ, 1 << 20);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::vector<char*> pointers_to(Strings& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

pid_t spawn(Strings command, const std::string& folder, Strings environment, std::array<int, 3> streams) {
  size_t changed = environment.size();
  for (char** entry = environ; *entry != nullptr; ++entry) {
    std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    if (std::none_of(environment.begin(), environment.begin() + static_cast<ptrdiff_t>(changed),
                     [&](const std::string& own) { return (own + "=").starts_with(name); }))
      environment.emplace_back(*entry);
  }
  std::erase_if(environment, [](const std::string& entry) { return !contains(entry, "="); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; ++stream) posix_spawn_file_actions_adddup2(&actions, streams.at(stream), stream);
  if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  pid_t id = -1;

  int error = ::posix_spawnp(&id, command[0].c_str(), &actions, nullptr, pointers_to(command).data(),
                             pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw Error("cannot start {}{}: {}", command[0], folder.empty() ? "" : " in " + folder, std::strerror(error));
  return id;
}

void check_stop(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Cancelled();
}

// As poll(), but it looks for a stop ten times a second.
int wait_for(std::span<pollfd> streams, double seconds, const std::stop_token& stop) {
  for (Stopwatch watch;;) {
    int ready = ::poll(streams.data(), streams.size(),
                       static_cast<int>(std::clamp((seconds - watch.seconds()) * 1000, 1.0, 100.0)));
    check_stop(stop);
    if (ready != 0 || watch.seconds() >= seconds) return ready;
  }
}

// Writing to a child that has died raises SIGPIPE, which would end a program that has no handler for it.
ssize_t write_without_signal(int descriptor, std::string_view bytes) {
  sigset_t pipe_signal;
  sigset_t before;
  ::sigemptyset(&pipe_signal);
  ::sigaddset(&pipe_signal, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
  ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
  int error = errno;
  if (timespec at_once{}; count < 0 && error == EPIPE) ::sigtimedwait(&pipe_signal, nullptr, &at_once);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = error;
  return count;
}

// `move(done)` reads or writes from that many bytes on.
template <class Move>
Transfer transfer(pollfd stream, size_t size, double patience, const std::stop_token& stop, Move move) {
  for (size_t done = 0; done < size;) {
    int ready = wait_for({&stream, 1}, patience, stop);
    if (ready == 0) return Transfer::timed_out;
    ssize_t count = ready < 0 ? -1 : move(done);
    if (count > 0) done += static_cast<size_t>(count);
    if (count > 0 || (count < 0 && (errno == EINTR || errno == EAGAIN))) continue;
    return Transfer::closed;
  }
  return Transfer::done;
}

}  // namespace

ChildProcess::ChildProcess(const Strings& command, std::stop_token stop, const std::string& folder,
                           const Strings& environment)
    : stop_(std::move(stop)), errors_(::memfd_create("errors", MFD_CLOEXEC)) {
  check_stop(stop_);
  Pipe input = make_pipe();
  Pipe output = make_pipe();
  ::fcntl(errors_.get(), F_SETFL, O_APPEND);
  ::fcntl(input.writing.get(), F_SETFL, O_NONBLOCK);
  id_ = spawn(command, folder, environment, {input.reading.get(), output.writing.get(), errors_.get()});
  to_child_ = std::move(input.writing);
  from_child_ = std::move(output.reading);
}

ChildProcess::~ChildProcess() {
  if (status_) return;
  ::kill(id_, SIGKILL);
  while (::waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

Transfer ChildProcess::write(std::string_view bytes, double patience) const {
  return transfer({to_child_.get(), POLLOUT, 0}, bytes.size(), patience, stop_,
                  [&](size_t done) { return write_without_signal(to_child_.get(), bytes.substr(done)); });
}

Transfer ChildProcess::read(std::string& bytes, double patience) const {
  return transfer({output(), POLLIN, 0}, bytes.size(), patience, stop_,
                  [&](size_t done) { return ::read(output(), bytes.data() + done, bytes.size() - done); });
}

bool ChildProcess::is_readable() const {
  pollfd stream{output(), POLLIN, 0};
  return ::poll(&stream, 1, 0) > 0;
}

std::string ChildProcess::errors() const {
  ::lseek(errors_.get(), 0, SEEK_SET);
  return read_all(errors_.get(), "a program's messages");
}

std::optional<int> ChildProcess::wait(double seconds) {
  reap(seconds, true);
  check_stop(stop_);
  return status_;
}

std::optional<int> ChildProcess::reap(double seconds, bool heeds_stop) {
  Stopwatch watch;
  for (useconds_t pause = 50; !status_; pause = std::min<useconds_t>(2 * pause, 5000)) {
    int status = 0;
    pid_t ended = ::waitpid(id_, &status, WNOHANG);
    if (ended != 0) status_ = status;
    if (ended != 0 || watch.seconds() >= seconds || (heeds_stop && stop_.stop_requested())) break;
    ::usleep(pause);
  }
  return status_;
}

void ChildProcess::dismiss(double seconds) {
  close_input();
  if (reap(seconds, true)) return;
  ::kill(id_, SIGTERM);
  reap(3, false);
}

namespace {

// False at the stream's end.
bool read_more(int stream, std::string& text) {
  std::array<char, 65536> block;
  ssize_t count = ::read(stream, block.data(), block.size());
  if (count > 0) text.append(block.data(), static_cast<size_t>(count));
  return count > 0 || (count < 0 && errno == EINTR);
}

}  // namespace

ProcessResult run_process(const Strings& command, const std::stop_token& stop, const std::string& folder,
                          const Strings& environment) {
  ChildProcess child(command, stop, folder, environment);
  child.close_input();
  ProcessResult result;
  // The children of one that was killed hold its pipe open.
  for (pollfd stream{child.output(), POLLIN, 0}; WIFEXITED(child.wait(0).value_or(0));)
    if (wait_for({&stream, 1}, 0.2, stop) > 0 && !read_more(stream.fd, result.output)) break;
  int status = *child.wait(std::numeric_limits<double>::infinity());
  if (WIFSIGNALED(status))
    throw Error("{} was killed by signal {} ({})", file_name(command[0]), WTERMSIG(status),
                ::strsignal(WTERMSIG(status)));
  result.status = WEXITSTATUS(status);
  result.errors = child.errors();
  return result;
}

Strings whole_environment() {
  Strings entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  std::ranges::sort(entries);
  return entries;
}

std::string find_on_path(const std::string& name) {
  for (const auto& folder : split(environment("PATH"), ':')) {
    std::string path = absolute_path(name, folder);
    if (!folder.empty() && is_file(path) && ::access(path.c_str(), X_OK) == 0) return path;
  }
  return {};
}

std::optional<std::string> race_processes(const std::vector<Strings>& commands, double seconds,
                                          bool (*is_answer)(std::string_view), const std::stop_token& stop) {
  Stopwatch watch;
  std::deque<ChildProcess> children;
  std::vector<pollfd> streams;
  streams.reserve(commands.size());
  for (const auto& command : commands) streams.push_back({children.emplace_back(command, stop).output(), POLLIN, 0});
  Strings outputs(commands.size());
  for (size_t running = commands.size(); running > 0 && watch.seconds() < seconds;) {
    if (wait_for(streams, seconds - watch.seconds(), stop) <= 0) continue;
    for (size_t index = 0; index < streams.size(); ++index) {
      if (streams[index].revents == 0 || read_more(streams[index].fd, outputs[index])) continue;

      if (is_answer(outputs[index])) return outputs[index];
      streams[index].fd = -1;
      --running;
    }
  }
  return std::nullopt;
}

}  // namespace ptxlab
