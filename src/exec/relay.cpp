#include "exec/relay.hpp"

#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <thread>

#include "exec/cpu_device.hpp"
#include "exec/place.hpp"
#include "exec/worker_device.hpp"
#include "ptx/parser.hpp"

namespace ptxlab::exec {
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
    if (request.opening) return open(*request.opening);
    if (!request.modules.empty()) use(request.modules);
    if (request.run) {
      auto outcome = device_->run(std::move(*request.run));
      return {.failure = outcome.failure, .run = std::move(outcome.value)};
    }
    auto outcome = device_->time(std::move(request.time.value()));
    return {.failure = outcome.failure, .time = std::move(outcome.value)};
  }

 private:
  Reply open(const Opening& opening) {
    limits_ = {opening.timeout_seconds, opening.most_steps};
    std::array<char, 256> host{};
    ::gethostname(host.data(), host.size() - 1);
    Reply reply{.host = host.data()};
    if (opening.gpu) {
      auto worker = std::make_unique<WorkerDevice>(opening.will_run ? *opening.gpu : -1, opening.timeout_seconds);
      reply.devices = worker->devices().value;
      reply.failure = worker->devices().failure;
      if (*opening.gpu < std::ssize(reply.devices)) device_ = std::move(worker);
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

}  // namespace ptxlab::exec
