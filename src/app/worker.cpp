#include "app/worker.hpp"

#include <link.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <condition_variable>
#include <future>
#include <thread>

#include "base/files.hpp"
#include "engine/cpu/interpreter.hpp"
#include "engine/exec/remote_device.hpp"
#include "engine/exec/worker_device.hpp"
#include "engine/gpu/context.hpp"

namespace ptxlab::cli {
namespace {

using exec::Reply;
using exec::Request;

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

// While it lives, tells the other side each second that we do; and ends us if that side has gone.
class Heartbeat {
 public:
  Heartbeat()
      : thread_([](const std::stop_token& stop) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any never;
          while (!never.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); }))
            if (!write_all(STDOUT_FILENO, exec::still_busy)) ::_exit(1);
        }) {}

 private:
  std::jthread thread_;
};

// A kernel that never ends must not outlive whoever asked for it.
void exit_when_input_closes() {
  std::thread([] {
    pollfd input{STDIN_FILENO, 0, 0};
    while (::poll(&input, 1, -1) < 0) {
    }
    ::_exit(0);
  }).detach();
}

class Relay {
 public:
  explicit Relay(std::string program) : program_(std::move(program)) {}

  Reply answer(const Request& request) {
    if (request.handshake) return open(*request.handshake);
    for (const auto& module : request.modules_to_load)
      if (std::string refusal = device_->refusal(module); !refusal.empty())
        return {.fault = Fault{Fault::Kind::other, refusal}};
    if (!request.run && !request.time) return {};
    device_->limits = request.limits;
    if (request.run) {
      auto outcome = device_->run(request.workload, request.side, *request.run);
      return {.fault = outcome.fault, .run = std::move(outcome.value)};
    }
    auto outcome = device_->time(request.workload, request.time.value());
    return {.fault = outcome.fault, .time = std::move(outcome.value)};
  }

 private:
  Reply open(const exec::Handshake& handshake) {
    std::array<char, 256> host{};
    ::gethostname(host.data(), host.size() - 1);
    Reply reply{.host = host.data()};
    if (handshake.gpu) {
      auto worker = std::make_unique<exec::WorkerDevice>(program_, handshake.will_run ? *handshake.gpu : -1);
      reply.devices = worker->devices().value;
      reply.fault = worker->devices().fault;
      if (*handshake.gpu < std::ssize(reply.devices)) device_ = std::move(worker);
    }
    if (device_) return reply;
    device_ = std::make_unique<cpu::Interpreter>();
    reply.interpreter = device_->info();
    return reply;
  }

  std::string program_;
  std::unique_ptr<Device> device_;
};

}  // namespace

void serve(int device_index) {
  exit_when_input_closes();
  Descriptor replies(::dup(STDOUT_FILENO));
  CapturedOutput printed;
  auto send = [&](const Reply& reply) { write_all(replies.get(), encode(reply)); };
  auto send_fault = [&](Fault fault) {
    std::string text = printed.take();
    if (fault.kind == Fault::Kind::assertion && !text.empty()) fault.message = lines_of(text)[0];
    send({.fault = std::move(fault)});
  };
  try {
    auto devices = gpu::list_devices();
    send({devices});
    if (device_index < 0 || device_index >= std::ssize(devices)) return;
    // Both take tenths of a second, which pass while the parent compiles.
    auto monitor = std::async(std::launch::async, [&] { return gpu::Monitor(device_index); }).share();
    gpu::Context context(devices[device_index]);
    for (exec::RequestReader reader; auto request = reader.receive(stdin);) {
      Reply reply;
      for (const auto& module : request->modules_to_load) context.load(module);
      try {
        if (request->run) reply.run = run_side(context, request->workload, request->side, *request->run);
      } catch (const FaultError& error) {
        // Only this kind leaves the context sound.
        if (error.fault.kind != Fault::Kind::overrun) throw;
        reply.fault = error.fault;
      }
      if (request->time) {
        reply.time = time_sides(context, request->workload, *request->time);
        monitor.get().report_disturbances(reply.time);
      }
      std::string text = printed.take();
      if (request->run && request->run->wants_contents) reply.run.printed = std::move(text);
      send(reply);
    }
  } catch (const FaultError& error) {
    send_fault(error.fault);
  }
}

void relay(const std::string& program) {
  write_all(STDOUT_FILENO, std::string(exec::is_ready) + "\n");
  Relay server(program);
  for (exec::RequestReader reader; auto request = reader.receive(stdin);) {
    std::string reply;
    {
      Heartbeat heartbeat;
      reply = encode(server.answer(*request));
    }
    if (!write_all(STDOUT_FILENO, reply)) return;
  }
}

Strings own_libraries() {
  Strings paths;
  ::dl_iterate_phdr(
      [](dl_phdr_info* loaded, size_t, void* found) {
        static_cast<Strings*>(found)->emplace_back(loaded->dlpi_name);
        return 0;
      },
      &paths);
  std::erase_if(paths, [](const std::string& path) {
    std::string name = file_name(path);
    return !path.starts_with('/') || name.starts_with("ld-linux") || contains(environment("LD_PRELOAD"), name) ||
           one_of(name.substr(0, name.find('.')), {"libc", "libm", "libdl", "libpthread", "librt"});
  });
  return paths;
}

}  // namespace ptxlab::cli
