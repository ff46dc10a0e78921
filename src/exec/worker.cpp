#include "exec/worker.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <future>

#include "exec/protocol.hpp"
#include "gpu/monitor.hpp"
#include "gpu/run.hpp"
#include "gpu/timing.hpp"
#include "support/files.hpp"

namespace ptxlab::exec {
namespace {

using Kind = gpu::Failure::Kind;

// A kernel's printf and assert write to the standard streams, which must not mix with the replies.
class CapturedOutput {
 public:
  CapturedOutput() : file_(::memfd_create("printed", 0)) {
    ::dup2(file_.get(), STDOUT_FILENO);
    ::dup2(file_.get(), STDERR_FILENO);
  }

  std::string take() const {
    std::fflush(nullptr);
    ::lseek(file_.get(), 0, SEEK_SET);
    std::string text = read_all(file_.get(), "the kernel's output");
    if (::ftruncate(file_.get(), 0) == 0) ::lseek(file_.get(), 0, SEEK_SET);
    return text;
  }

 private:
  Descriptor file_;
};

Kind kind_of(CUresult code) {
  switch (code) {
    case CUDA_ERROR_ILLEGAL_ADDRESS: return Kind::bad_address;
    case CUDA_ERROR_MISALIGNED_ADDRESS: return Kind::misaligned;
    case CUDA_ERROR_ASSERT: return Kind::assertion;
    case CUDA_ERROR_OUT_OF_MEMORY: return Kind::out_of_memory;
    case CUDA_ERROR_LAUNCH_TIMEOUT: return Kind::timed_out;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_CLUSTER_SIZE:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES: return Kind::rejected;
    default: return Kind::other;
  }
}

}  // namespace

void serve(int device_index) {
  // A kernel that never ends must not outlive the command that started it.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  Descriptor replies(::dup(STDOUT_FILENO));
  CapturedOutput printed;
  auto send = [&](const Reply& reply) { write_all(replies.get(), encode(reply)); };
  try {
    auto devices = gpu::list_devices();
    send({devices});
    if (device_index < 0 || device_index >= std::ssize(devices)) return;
    // Both take tenths of a second, which pass while the parent compiles.
    auto monitor = std::async(std::launch::async, [&] { return gpu::Monitor(device_index); }).share();
    gpu::Context context(devices[device_index]);
    while (auto request = receive_request()) {
      Reply reply;
      for (const auto& module : request->modules) context.load(module.id, module.image);
      try {
        if (request->run) reply.run = run_once(context, *request->run);
      } catch (const gpu::Overrun& overrun) {
        reply.failure = {Kind::overrun, overrun.what(), overrun.buffer()};
      }
      if (request->time) {
        reply.time = time_pair(context, *request->time);
        reply.time.warnings = monitor.get().disturbances();
      }
      std::string text = printed.take();
      if (request->run && request->run->wants_contents) reply.run.printed = std::move(text);
      send(reply);
    }
  } catch (const gpu::DriverError& error) {
    std::string text = printed.take();
    bool has_words = error.code() == CUDA_ERROR_ASSERT && !text.empty();
    send({.failure = gpu::Failure{kind_of(error.code()), has_words ? std::string(lines_of(text)[0]) : error.what()}});
  }
}

}  // namespace ptxlab::exec
