// Runs the user's command with the recorder in it, and attends to each of its processes that uses the GPU.
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <unistd.h>

#include <list>

#include "base/error.hpp"
#include "workload/capture/keeper.hpp"

// NOLINTNEXTLINE(modernize-avoid-c-arrays): cmake/Recorder.cmake defines these.
extern "C" const char ptxlab_recorder_start[], ptxlab_recorder_end[];

namespace ptxlab::capture {
namespace {

using recorder::SharedMemory;

std::shared_ptr<SharedMemory> make_shared_memory(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  // Room is taken now, since a full disk would later end the program with a signal.
  errno = file.get() < 0 ? errno : ::posix_fallocate(file.get(), 0, sizeof(SharedMemory));
  void* mapped = errno != 0 ? MAP_FAILED
                            : ::mmap(nullptr, sizeof(SharedMemory), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (mapped == MAP_FAILED) throw Error("cannot write {}: {}", path, last_system_error());
  return {static_cast<SharedMemory*>(mapped), [](SharedMemory* start) { ::munmap(start, sizeof(SharedMemory)); }};
}

Descriptor listen_in(const std::string& path) {
  Descriptor folder(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{AF_UNIX, {}};
  recorder::socket_path(folder.get()).copy(address.sun_path, sizeof address.sun_path - 1);
  if (::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0)
    throw Error("cannot make a socket in {}: {}", path, last_system_error());
  return socket;
}

// False at its end. A long run's first lines are dropped.
bool read_output(int stream, std::string& output) {
  constexpr size_t most_bytes = 4 << 20;
  std::array<char, 1 << 16> block;
  ssize_t count = ::read(stream, block.data(), block.size());
  if (count > 0) output.append(block.data(), static_cast<size_t>(count));
  if (output.size() > 2 * most_bytes) output.replace(0, output.size() - most_bytes, "...");
  return count > 0 || (count < 0 && errno == EINTR);
}

std::string last_line(std::string_view output) {
  output = output.substr(0, output.find_last_not_of("\r\n") + 1);
  return printable(output.substr(output.find_last_of("\r\n") + 1, 200));
}

}  // namespace

std::string find_cupti(const toolchain::Toolchain& tools) {
  if (std::string chosen = environment("PTXLAB_CUPTI"); !chosen.empty()) return absolute_path(chosen);
  for (const char* tool : {"nvcc", "nvdisasm"})
    for (const char* place : {"lib64", "lib", "extras/CUPTI/lib64"})
      for (const char* name : {"libcupti.so.13", "libcupti.so.12"})
        if (std::string found = tools.find(tool),
            path = sformat("{}/../{}/{}", folder_of(real_path(found)), place, name);
            !found.empty() && is_file(path))
          return path;
  return {};
}

Outcome run_command(const Options& options, load::RecordingWriter& writer, const toolchain::Toolchain& tools) {
  TemporaryFolder folder(tools.temporary_prefix());
  write_file(folder / "recorder.so", {ptxlab_recorder_start, ptxlab_recorder_end});
  auto shared = make_shared_memory(folder / recorder::shared_name);
  Descriptor listener = listen_in(folder.path());
  Outcome outcome;
  Keeper keeper(options, tools, *shared, writer, outcome);
  std::list<ConnectedProcess> processes;
  ChildProcess child({"/bin/sh", "-c", "exec 2>&1 </dev/null; " + options.command}, tools.stop(), {},
                     {"CUDA_INJECTION64_PATH=" + absolute_path(folder / "recorder.so"),
                      sformat("{}={}", recorder::folder_variable, absolute_path(folder.path())),
                      sformat("{}={}", recorder::cupti_variable, find_cupti(tools))});
  options.progress("running " + options.command);
  try {
    for (int output = child.output();;) {
      auto status = child.wait(0);
      std::vector<pollfd> streams = {{listener.get(), POLLIN, 0}, {output, POLLIN, 0}};
      for (const ConnectedProcess& process : processes) streams.push_back({process.socket(), POLLIN, 0});
      if (::poll(streams.data(), streams.size(), status ? 0 : 20) <= 0 && status) {
        outcome.status = *status;
        break;
      }
      auto stream = streams.begin() + 2;
      processes.remove_if([&](ConnectedProcess& process) {
        try {
          if ((stream++)->revents != 0) keeper.attend(process);
          return false;
        } catch (const ProcessGone&) {
          keeper.forget(process);
          return true;
        }
      });
      if (streams[0].revents != 0) {
        processes.emplace_back(Descriptor(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)), *shared,
                               tools.stop());
        outcome.used_gpu = true;
      }
      if (streams[1].revents == 0) continue;
      if (!read_output(output, outcome.output)) output = -1;
      options.progress(last_line(outcome.output));
    }
  } catch (const Cancelled&) {
    keeper.count_launches();
    throw;
  }
  keeper.count_launches();
  // The shell's own complaints come before its streams are joined.
  outcome.output += child.errors();
  if (!processes.empty()) outcome.losses.emplace_back("the command ended while a process of it still used the GPU");
  return outcome;
}

}  // namespace ptxlab::capture
