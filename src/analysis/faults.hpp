#pragma once

#include "model/device.hpp"
#include "model/inputs.hpp"

namespace ptxlab {

// A failed launch, in words that name the kernel, the buffer and the option to set.
struct Trouble {
  std::string message;
  // It went outside a buffer whose size the user stated, so the fault is the kernel's and not our guess's.
  bool is_kernels_fault = false;
};

// The driver does not say where a kernel faulted, so this may launch it again with room around some of the buffers.
Trouble explain_fault(Device& device, const Plan& plan, int64_t n, const RunRequest& request, const Fault& failure);

// Whether the interpreter found the kernel doing what no kernel may.
bool is_hazard(const Fault& failure);

// Whether a larger buffer might have prevented it.
inline bool ran_over(const Fault& failure) {
  return failure.kind == Fault::Kind::bad_address || !failure.buffer.empty();
}

// Whether the interpreter cannot vouch for the value at this place. Which NaN a float holds does not matter.
bool is_inexact(const BufferResult& result, uint64_t offset, Scalar type);

// Grows the buffers whose size was a guess to what the kernels touch on these inputs. Returns whether any grew.
bool fit_buffers(Device& interpreter, Plan& plan, const Inputs& inputs);

// The workload with just the launch of one kernel.
RunRequest request_for(const Workload& workload, size_t kernel, Guard guard = Guard::after);

// Why the buffers at size n cannot be had, naming the largest; empty if they can.
std::string memory_shortfall(const Plan& plan, int64_t n, uint64_t available_bytes);

}  // namespace ptxlab
