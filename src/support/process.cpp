#include "support/process.hpp"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <deque>

#include "support/child_process.hpp"
#include "support/cleanup.hpp"
#include "support/error.hpp"
#include "support/stopwatch.hpp"

namespace ptxlab {
namespace {

// False at the stream's end.
bool read_more(int stream, std::string& text) {
  std::array<char, 65536> block;
  ssize_t count = ::read(stream, block.data(), block.size());
  if (count > 0) text.append(block.data(), static_cast<size_t>(count));
  return count > 0 || (count < 0 && errno == EINTR);
}

}  // namespace

ProcessResult run_process(const Strings& command, const std::string& folder, const Strings& environment) {
  ChildProcess child(command, folder, environment);
  child.close_input();
  ProcessResult result;
  // The children of one that was killed hold its pipe open.
  for (pollfd stream{child.output(), POLLIN, 0}; WIFEXITED(child.wait(0).value_or(0));)
    if (::poll(&stream, 1, 200) > 0 && !read_more(stream.fd, result.output)) break;
  int status = *child.wait(std::numeric_limits<double>::infinity());
  if (WIFSIGNALED(status))
    throw Error("{} was killed by signal {} ({})", file_name(command[0]), WTERMSIG(status),
                ::strsignal(WTERMSIG(status)));
  result.status = WEXITSTATUS(status);
  result.errors = child.errors();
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
  for (const auto& command : commands) streams.push_back({children.emplace_back(command).output(), POLLIN, 0});
  Strings outputs(commands.size());
  for (size_t running = commands.size(); running > 0 && watch.seconds() < seconds;) {
    if (::poll(streams.data(), streams.size(),
               static_cast<int>(std::clamp((seconds - watch.seconds()) * 1000, 1.0, 1e9))) <= 0)
      continue;
    for (size_t index = 0; index < streams.size(); ++index) {
      if (streams[index].revents == 0 || read_more(streams[index].fd, outputs[index])) continue;
      unless_interrupted();
      if (is_answer(outputs[index])) return outputs[index];
      streams[index].fd = -1;
      --running;
    }
  }
  return std::nullopt;
}

}  // namespace ptxlab
