#include "app/worker.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <deque>
#include <future>
#include <thread>

#include "base/files.hpp"
#include "code/ptx/module.hpp"
#include "engine/exec/cpu_device.hpp"
#include "engine/exec/protocol.hpp"
#include "engine/exec/remote_device.hpp"
#include "engine/exec/worker_device.hpp"
#include "engine/gpu/context.hpp"
#include "engine/gpu/driver.hpp"

namespace ptxlab::cli {
namespace {

using namespace exec;

using Kind = Fault::Kind;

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
    send({.failure = Fault{kind_of(error.code()), has_words ? std::string(lines_of(text)[0]) : error.what()}});
  }
}

namespace {

// While it lives, tells the other side each second that we do; and ends us if that side has gone.
class Heartbeat {
 public:
  Heartbeat()
      : thread_([](const std::stop_token& stop) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any never;
          while (!never.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); }))
            if (!write_all(STDOUT_FILENO, still_busy)) ::_exit(1);
        }) {}

 private:
  std::jthread thread_;
};

class Relay {
 public:
  Reply answer(Request request) {
    if (request.handshake) return open(*request.handshake);
    if (!request.modules.empty()) use(request.modules);
    if (request.run) {
      auto outcome = device_->run(std::move(*request.run));
      return {.failure = outcome.failure, .run = std::move(outcome.value)};
    }
    auto outcome = device_->time(std::move(request.time.value()));
    return {.failure = outcome.failure, .time = std::move(outcome.value)};
  }

 private:
  Reply open(const Handshake& handshake) {
    limits_ = {handshake.timeout_seconds, handshake.most_steps};
    std::array<char, 256> host{};
    ::gethostname(host.data(), host.size() - 1);
    Reply reply{.host = host.data()};
    if (handshake.gpu) {
      auto worker = std::make_unique<WorkerDevice>(handshake.will_run ? *handshake.gpu : -1, handshake.timeout_seconds);
      reply.devices = worker->devices().value;
      reply.failure = worker->devices().failure;
      if (*handshake.gpu < std::ssize(reply.devices)) device_ = std::move(worker);
    }
    if (device_) return reply;
    device_ = std::make_unique<CpuDevice>(std::vector<const semantics::Program*>{}, limits_);
    reply.interpreter = device_->info();
    return reply;
  }

  void use(const std::vector<ModuleImage>& modules) {
    std::vector<std::string_view> images;
    images.reserve(modules.size());
    for (const auto& module : modules) images.push_back(images_.try_emplace(module.id, module.image).first->second);
    if (device_->is_interpreter())
      interpret(images);
    else
      device_->use_modules(images);
  }

  void interpret(const std::vector<std::string_view>& images) {
    programs_.clear();
    modules_.clear();
    std::vector<const semantics::Program*> programs;
    for (std::string_view image : images) {
      PortableProgram portable = decode_program(image);
      const ptx::Module& module = modules_.emplace_back(ptx::parse(portable.ptx, "the PTX that was sent"));
      programs.push_back(
          &programs_.emplace_back(semantics::lower(module, *module.find_function(portable.symbol), portable.machine)));
    }
    device_ = std::make_unique<CpuDevice>(programs, limits_);
  }

  cpu::Limits limits_;
  std::unique_ptr<Device> device_;
  std::map<size_t, std::string> images_;
  std::deque<ptx::Module> modules_;
  std::deque<semantics::Program> programs_;
};

}  // namespace

void relay() {
  write_all(STDOUT_FILENO, std::string(is_ready) + "\n");
  Relay server;
  while (auto request = receive_request()) {
    std::string reply;
    {
      Heartbeat heartbeat;
      reply = encode(server.answer(std::move(*request)));
    }
    if (!write_all(STDOUT_FILENO, reply)) return;
  }
}

}  // namespace ptxlab::cli
