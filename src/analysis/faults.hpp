// What tests, timing and `run` do about a side that faults.
#pragma once

#include "model/device.hpp"
#include "model/source.hpp"

namespace ptxlab {

// The driver does not say where a kernel faulted. This runs the side again with room around some of the buffers, to
// find the one that it left.
Fault with_buffer_named(Fault fault, Device& device, const Workload& workload, size_t side, RunOptions options);

// In words that name the kernel, the buffer and the option to set.
std::string explain_fault(const Fault& fault, const Workload& workload, size_t side, int64_t n);

// Then the fault is the kernel's, and not our guess's.
bool overruns_stated_size(const Fault& fault, const Workload& workload);

// The launch that faulted, or else the side's last.
const Launch& launch_at(const Fault& fault, const Side& side);

// Grows the buffers whose size was a guess to what the sides touch on these inputs, in the inputs and in `space`, which
// is a copy of the source's. Returns whether any grew.
bool fit_buffers(Device& interpreter, const WorkloadSource& source, InputSpace& space, Inputs& inputs);

// Why the buffers at size n cannot be had, naming the largest; empty if they can.
std::string memory_shortfall(const InputSpace& space, int64_t n, uint64_t available_bytes);

// The option that makes the largest buffer smaller.
std::string how_to_shrink(const InputSpace& space, int64_t n);

}  // namespace ptxlab
