// The CUDA driver, loaded when first called, so that ptxlab also starts on a machine without one.
#pragma once

#include <cuda.h>

#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>

#include "base/text.hpp"
#include "model/device.hpp"

namespace ptxlab::gpu {

// Both throw FaultError.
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

// Device memory in the middle of a large range of addresses that are otherwise unmapped, so that a stray access faults.
class GuardedMemory {
 public:
  // The driver may not heed the address.
  GuardedMemory(CUdevice device, uint64_t size, uint64_t wanted_address);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): a driver that can map memory has the functions to unmap it.
  ~GuardedMemory() { release(); }

  static uint64_t page_size(CUdevice device);
  CUdeviceptr begin() const { return reserved_ + guard_bytes; }
  uint64_t size() const { return size_; }
  CUdeviceptr end() const { return begin() + size_; }

 private:
  // A 32-bit index into 4-byte elements reaches no further.
  static constexpr uint64_t guard_bytes = uint64_t{1} << 34;
  void release() const;

  uint64_t size_;
  CUdeviceptr reserved_ = 0;
  bool is_mapped_ = false;
};

// Mapping memory takes far longer than a small launch, so what one request used is kept for the next. A buffer's slot
// is its number in the workload, so that both sides find it at one address.
class MemoryPool {
 public:
  explicit MemoryPool(CUdevice device) : device_(device), page_size_(GuardedMemory::page_size(device)) {}

  const GuardedMemory& take(size_t slot, uint64_t size);
  void give_all_back() { taken_.clear(); }

 private:
  CUdevice device_;
  uint64_t page_size_;
  std::map<size_t, GuardedMemory> slots_;
  std::set<size_t> taken_;
};

// Asks NVML, where it is installed, about what would disturb a measurement.
class Monitor {
 public:
  explicit Monitor(CUdevice device);
  // Adds its warnings.
  void report_disturbances(TimingResult& result) const;

 private:
  template <class... Args>
  int call(const char* name, Args... arguments) const;

  void* library_;
  void* device_ = nullptr;
  bool was_busy_ = false;
};

}  // namespace ptxlab::gpu
