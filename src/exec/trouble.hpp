#pragma once

#include "exec/device.hpp"
#include "launch/workload.hpp"

namespace ptxlab::exec {

// A failed launch, in words that name the kernel, the buffer and the option to set.
struct Trouble {
  std::string message;
  // It went outside a buffer whose size the user stated, so the fault is the kernel's and not our guess's.
  bool is_kernels_fault = false;
};

// The driver does not say where a kernel faulted, so this may launch it again with room around some of the buffers.
Trouble explain_failure(Device& device, const launch::Plan& plan, int64_t n, const gpu::RunRequest& request,
                        const gpu::Failure& failure);

// Whether the interpreter found the kernel doing what no kernel may.
bool is_hazard(const gpu::Failure& failure);

// Whether a larger buffer might have prevented it.
inline bool ran_over(const gpu::Failure& failure) {
  return failure.kind == gpu::Failure::Kind::bad_address || !failure.buffer.empty();
}

// Whether the interpreter cannot vouch for the value at this place. Which NaN a float holds does not matter.
bool is_inexact(const gpu::BufferResult& result, uint64_t offset, launch::Scalar type);

// Grows the buffers whose size was a guess to what the kernels touch on these inputs. Returns whether any grew.
bool fit_buffers(Device& interpreter, launch::Plan& plan, const launch::Inputs& inputs);

// The workload with just the launch of one kernel.
gpu::RunRequest request_for(const launch::Workload& workload, size_t kernel, gpu::Guard guard = gpu::Guard::after);

// Why the buffers at size n cannot be had, naming the largest; empty if they can.
std::string memory_shortfall(const launch::Plan& plan, int64_t n, uint64_t available_bytes);

}  // namespace ptxlab::exec
