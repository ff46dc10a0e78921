#include "engine/exec/cpu_device.hpp"

#include <unistd.h>

namespace ptxlab::exec {

CpuDevice::CpuDevice(std::vector<const semantics::Program*> programs, cpu::Limits limits)
    : programs_(std::move(programs)),
      limits_(limits),
      // Checking a buffer takes many times its own size.
      info_{.name = "the interpreter",
            .memory_bytes = static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)) / 32} {}

Outcome<RunResult> CpuDevice::run(RunRequest request) {
  try {
    return {cpu::interpret(*programs_.at(request.workload.launches.at(0).module), request, limits_)};
  } catch (const cpu::Stopped& stopped) {
    return {.failure = stopped.failure};
  }
}

Outcome<TimingResult> CpuDevice::time(TimingRequest /*request*/) {
  return {.failure = Fault{Fault::Kind::unsupported, "only a GPU can time a kernel"}};
}

}  // namespace ptxlab::exec
