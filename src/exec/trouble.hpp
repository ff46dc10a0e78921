#pragma once

#include "exec/device.hpp"
#include "launch/plan.hpp"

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

// The workload with just the launch of one kernel.
gpu::RunRequest request_for(const launch::Workload& workload, size_t kernel, gpu::Guard guard = gpu::Guard::after);

// Why the buffers at size n cannot be had, naming the largest; empty if they can.
std::string memory_shortfall(const launch::Plan& plan, int64_t n, uint64_t available_bytes);

}  // namespace ptxlab::exec
