// Where the driver enters the recorder, and its line to ptxlab.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <unistd.h>

#include "recorder/recorder.hpp"

namespace ptxlab::recorder {
namespace {

struct Link {
  std::atomic<SharedMemory*> shared = nullptr;
  int socket = -1;
  std::mutex turn;

  Link() {
    const char* path = std::getenv(folder_variable);
    int folder = path ? ::open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0) return;
    int file = ::openat(folder, shared_name, O_RDWR | O_CLOEXEC);
    void* mapped = ::mmap(nullptr, sizeof(SharedMemory), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    sockaddr_un address{AF_UNIX, {}};
    socket_path(folder).copy(address.sun_path, sizeof address.sun_path - 1);
    socket = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (mapped != MAP_FAILED && ::connect(socket, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0)
      shared = static_cast<SharedMemory*>(mapped);
    ::close(file);
    ::close(folder);
  }
};

Link& link() {
  static auto* const only = new Link;
  return *only;
}

}  // namespace

SharedMemory* connection() { return link().shared; }

Question tell(const Notice& notice) {
  std::scoped_lock lock(link().turn);
  SharedMemory* shared = connection();
  Question question;
  for (bool is_heard = shared && send_message(link().socket, notice);
       is_heard && receive_message(link().socket, question);
       is_heard = send_message(link().socket, answer(question, *shared)))
    if (question.kind == Question::Kind::proceed) return question;
  link().shared = nullptr;
  return {};
}

void give_up(const std::string& reason) {
  if (!connection()) return;
  send_message(link().socket, Notice{.failure = reason});
  link().shared = nullptr;
  ::shutdown(link().socket, SHUT_RDWR);
}

}  // namespace ptxlab::recorder

// NOLINTNEXTLINE(readability-identifier-naming, misc-use-internal-linkage): the driver looks for this name.
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  using namespace ptxlab::recorder;
  static std::once_flag once;
  std::call_once(once, [] {
    try {
      const char* path = std::getenv(cupti_variable);
      if (connection()) subscribe(path ? path : "");
    } catch (const std::exception& error) {
      give_up(error.what());
    }
  });
  return 1;
}
