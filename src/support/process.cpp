#include "support/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <deque>

#include "support/error.hpp"
#include "support/stopwatch.hpp"

namespace ptxlab {
namespace {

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

pid_t spawn(const Strings& command, const std::string& folder, std::array<int, 3> streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; ++stream)
    if (streams.at(stream) != stream) posix_spawn_file_actions_adddup2(&actions, streams.at(stream), stream);
  if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  Strings words = command;
  std::vector<char*> arguments;
  for (auto& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  pid_t id = -1;
  int error = ::posix_spawnp(&id, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error("cannot start {}: {}", command[0], std::strerror(error));
  return id;
}

int wait_for(pid_t id) {
  int status = 0;
  while (::waitpid(id, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

void drain(int output, int errors, ProcessResult& result) {
  std::array<pollfd, 2> streams{{{output, POLLIN, 0}, {errors, POLLIN, 0}}};
  std::array<char, 65536> block;
  while (streams[0].fd >= 0 || streams[1].fd >= 0) {
    if (::poll(streams.data(), streams.size(), -1) < 0) continue;
    for (auto& stream : streams) {
      if (stream.fd < 0 || stream.revents == 0) continue;
      ssize_t count = ::read(stream.fd, block.data(), block.size());
      if (count > 0)
        (stream.fd == output ? result.output : result.errors).append(block.data(), static_cast<size_t>(count));
      else if (count == 0 || errno != EINTR)
        stream.fd = -1;
    }
  }
}

}  // namespace

ProcessResult run_process(const Strings& command, const std::string& folder) {
  Pipe output = make_pipe();
  Pipe errors = make_pipe();
  Descriptor nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  pid_t id = spawn(command, folder, {nothing.get(), output.writing.get(), errors.writing.get()});
  output.writing = Descriptor();
  errors.writing = Descriptor();
  ProcessResult result;
  drain(output.reading.get(), errors.reading.get(), result);
  int status = wait_for(id);
  if (WIFSIGNALED(status))
    throw Error("{} was killed by signal {} ({})", file_name(command[0]), WTERMSIG(status),
                ::strsignal(WTERMSIG(status)));
  result.status = WEXITSTATUS(status);
  return result;
}

std::string find_on_path(const std::string& name) {
  for (const auto& folder : split(environment("PATH"), ':')) {
    std::string path = absolute_path(name, folder);
    if (!folder.empty() && is_file(path) && ::access(path.c_str(), X_OK) == 0) return path;
  }
  return {};
}

std::optional<std::string> race_processes(const std::vector<Strings>& commands, double seconds,
                                          bool (*is_answer)(std::string_view)) {
  Stopwatch watch;
  std::deque<ChildProcess> children;
  std::vector<pollfd> streams;
  streams.reserve(commands.size());
  for (const auto& command : commands)
    streams.push_back({children.emplace_back(command, true).from_child_.get(), POLLIN, 0});
  Strings outputs(commands.size());
  std::array<char, 65536> block;
  for (size_t running = commands.size(); running > 0 && watch.seconds() < seconds;) {
    if (::poll(streams.data(), streams.size(),
               static_cast<int>(std::clamp((seconds - watch.seconds()) * 1000, 1.0, 1e9))) <= 0)
      continue;
    for (size_t index = 0; index < streams.size(); ++index) {
      if (streams[index].revents == 0) continue;
      ssize_t count = ::read(streams[index].fd, block.data(), block.size());
      if (count > 0) outputs[index].append(block.data(), static_cast<size_t>(count));
      if (count > 0 || (count < 0 && errno == EINTR)) continue;
      if (is_answer(outputs[index])) return outputs[index];
      streams[index].fd = -1;
      --running;
    }
  }
  return std::nullopt;
}

ChildProcess::ChildProcess(const Strings& command, bool hides_errors) {
  Descriptor nothing(hides_errors ? ::open("/dev/null", O_WRONLY | O_CLOEXEC) : -1);
  Pipe input = make_pipe();
  Pipe output = make_pipe();
  id_ = spawn(command, {}, {input.reading.get(), output.writing.get(), hides_errors ? nothing.get() : STDERR_FILENO});
  to_child_ = std::move(input.writing);
  from_child_ = std::move(output.reading);
}

ChildProcess::~ChildProcess() {
  ::kill(id_, SIGKILL);
  wait_for(id_);
}

bool ChildProcess::write(std::string_view bytes) const {
  // A dead child must show as a failed write, not as SIGPIPE.
  auto* previous = std::signal(SIGPIPE, SIG_IGN);
  bool written = write_all(to_child_.get(), bytes);
  std::signal(SIGPIPE, previous);
  return written;
}

ChildProcess::Read ChildProcess::read(std::string& bytes, double patience) const {
  for (size_t filled = 0; filled < bytes.size();) {
    pollfd stream{from_child_.get(), POLLIN, 0};
    int ready = ::poll(&stream, 1, static_cast<int>(std::min(patience * 1000, 2e9)));
    if (ready == 0) return Read::timed_out;
    ssize_t count = ready < 0 ? -1 : ::read(stream.fd, bytes.data() + filled, bytes.size() - filled);
    if (count > 0)
      filled += static_cast<size_t>(count);
    else if (count == 0 || errno != EINTR)
      return Read::closed;
  }
  return Read::done;
}

}  // namespace ptxlab
