// Children stay in our process group, so that Ctrl-Z reaches them and ssh can ask for a password. Their own children
// are found by being the subreaper: whatever loses its parent becomes ours.
#include "app/signals.hpp"

#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"

namespace ptxlab::cli {
namespace {

struct State {
  std::mutex mutex;
  std::string temporary_prefix;
  std::stop_source stop;
  std::binary_semaphore has_unwound{0};
  std::set<pid_t> inherited;  // children from before this program was executed

  std::atomic<int> signal = 0;
  sem_t signalled{};
};

// Never destroyed, since a signal may come while the program exits.
State& state() {
  static auto* const only = new State;
  return *only;
}

// Daemons, such as a compiler cache's server, have a session of their own and are left out.
std::set<pid_t> children() {
  std::set<pid_t> found;
  siginfo_t any{};
  if (::waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) != 0) return found;
  for (const auto& folder : entries_of("/proc")) {
    auto id = static_cast<pid_t>(parse_integer(file_name(folder)).value_or(0));
    std::string status;
    if (id == 0 || !std::getline(std::ifstream(folder + "/stat"), status)) continue;
    Strings fields = split(status.substr(status.rfind(')') + 1), ' ');
    if (fields.size() > 2 && parse_integer(fields[2]) == ::getpid() && ::getsid(id) == ::getsid(0) &&
        !state().inherited.contains(id))
      found.insert(id);
  }
  return found;
}

// Politely at first, so that srun gives back its allocation.
void end_descendants() {
  constexpr double grace_seconds = 3;
  Stopwatch watch;
  std::set<pid_t> asked;
  for (auto left = children(); !left.empty() && watch.seconds() < 2 * grace_seconds; left = children()) {
    for (pid_t id : left) {
      if (::waitpid(id, nullptr, WNOHANG) != 0) continue;
      if (watch.seconds() > grace_seconds)
        ::kill(id, SIGKILL);
      else if (asked.insert(id).second)
        ::kill(id, SIGTERM);
    }
    ::usleep(5000);
  }
}

void handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  // As under nohup.
  if (::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN) return;
  action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  ::sigaction(signal, &action, nullptr);
}

void wait_for_a_signal() {
  while (::sem_wait(&state().signalled) != 0) {
  }
  state().stop.request_stop();
  // The main thread may be stuck, as in reading a pipe.
  static_cast<void>(state().has_unwound.try_acquire_for(std::chrono::seconds(2)));
  clean_up();
  int signal = state().signal;
  write_all(STDERR_FILENO, sformat("{}ptxlab: stopped by signal {} ({})\n",
                                   ::isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "", signal, ::strsignal(signal)));
  handle(signal, SIG_DFL);
  ::raise(signal);
  // The first process of a container is not ended by its own signal.
  ::_exit(128 + signal);
}

}  // namespace

// A handler, unlike SIG_IGN, is not passed on to children.
void survive_failed_writes() {
  for (int signal : {SIGPIPE, SIGXFSZ}) handle(signal, [](int) {});
}

std::stop_token clean_up_on_signals(const std::string& temporary_prefix) {
  state().temporary_prefix = temporary_prefix;
  state().inherited = children();

  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::sem_init(&state().signalled, 0, 0);
  std::thread(wait_for_a_signal).detach();
  for (int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT})
    handle(signal, [](int number) {
      state().signal = number;
      ::sem_post(&state().signalled);
    });
  return state().stop.get_token();
}

void clean_up() {
  std::scoped_lock lock(state().mutex);
  const std::string& prefix = state().temporary_prefix;
  if (prefix.empty()) return;
  end_descendants();
  std::error_code ignored;
  for (const auto& path : entries_of(folder_of(prefix)))
    if (file_name(path).starts_with(file_name(prefix))) std::filesystem::remove_all(path, ignored);
}

void unless_interrupted() {
  if (state().signal == 0) return;
  state().has_unwound.release();
  for (;;) ::pause();
}

}  // namespace ptxlab::cli
