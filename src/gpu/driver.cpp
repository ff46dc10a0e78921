#include "gpu/driver.hpp"

#include <dlfcn.h>

#include "support/format.hpp"

namespace ptxlab::gpu {

void* driver_symbol(const char* name) {
  static void* const library = ::dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) throw DriverError(CUDA_ERROR_NO_DEVICE, "no NVIDIA driver is installed (libcuda.so.1 was not found)");
  void* address = ::dlsym(library, name);
  if (!address)
    throw DriverError(CUDA_ERROR_NOT_SUPPORTED, sformat("the NVIDIA driver is too old: it has no {}", name));
  return address;
}

void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  if (result == CUDA_ERROR_STUB_LIBRARY)
    text = "libcuda is the toolkit's stub, not a driver";
  else if (PTXLAB_DRIVER(cuGetErrorString)(result, &text) != CUDA_SUCCESS)
    text = "unknown error";
  throw DriverError(result, sformat("{} ({} gave error {})", text, call, static_cast<int>(result)));
}

void Release::operator()(CUevent event) const { PTXLAB_DRIVER(cuEventDestroy)(event); }
void Release::operator()(CUgraph graph) const { PTXLAB_DRIVER(cuGraphDestroy)(graph); }
void Release::operator()(CUgraphExec graph) const { PTXLAB_DRIVER(cuGraphExecDestroy)(graph); }

}  // namespace ptxlab::gpu
