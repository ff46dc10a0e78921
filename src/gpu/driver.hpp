// The CUDA driver, loaded when first called, so that ptxlab also starts on a machine without one.
#pragma once

#include <cuda.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace ptxlab::gpu {

class DriverError : public std::runtime_error {
 public:
  DriverError(CUresult code, const std::string& message) : std::runtime_error(message), code_(code) {}
  CUresult code() const { return code_; }

 private:
  CUresult code_;
};

void* driver_symbol(const char* name);
void check(CUresult result, const char* call);

// The second step lets cuda.h first turn a name into its current version, such as cuMemAlloc_v2.
#define PTXLAB_QUOTE(text) #text
#define PTXLAB_DRIVER(function)                                                                        \
  [] {                                                                                                 \
    static auto* const resolved =                                                                      \
        reinterpret_cast<decltype(&(function))>(::ptxlab::gpu::driver_symbol(PTXLAB_QUOTE(function))); \
    return resolved;                                                                                   \
  }()
#define CUDA_CHECKED(function, ...) ::ptxlab::gpu::check(PTXLAB_DRIVER(function)(__VA_ARGS__), #function)

struct Release {
  void operator()(CUevent event) const;
  void operator()(CUgraph graph) const;
  void operator()(CUgraphExec graph) const;
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

}  // namespace ptxlab::gpu
