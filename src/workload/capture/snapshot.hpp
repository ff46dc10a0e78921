#pragma once

#include "workload/capture/code.hpp"
#include "workload/replay.hpp"

namespace ptxlab::capture {

// A stretch of the program's memory that a launch can reach.
struct Region {
  Range range;
  load::RecordedMemory memory;  // with no content yet
};

// The module's variables, and the memory that they and the parameters lead to. Of each allocation it takes `reach`
// bytes on each side of a pointer.
std::vector<Region> regions_reached(const recorder::KernelStep& step, const ProgramModule& module, Process& process,
                                    MemorySource& memory, const std::vector<Range>& allocations, uint64_t reach);

// With no module, parameters or memory yet.
load::RecordedLaunch launch_of(const recorder::KernelStep& step, const load::Kernel& kernel);

std::vector<uint64_t> addresses_of(const load::RecordedLaunch& launch);

// One side that makes the launch. `contents` go with its memory, and so do the buffers.
Workload workload_of(const KernelRef& kernel, const load::RecordedLaunch& launch, std::string parameters,
                     Strings contents);

}  // namespace ptxlab::capture
