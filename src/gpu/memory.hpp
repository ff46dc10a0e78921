#pragma once

#include <map>

#include "gpu/driver.hpp"

namespace ptxlab::gpu {

// Device memory in the middle of a large range of addresses that are otherwise unmapped, so that a stray access faults.
class GuardedMemory {
 public:
  GuardedMemory(CUdevice device, uint64_t size);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory() { release(); }

  static uint64_t page_size(CUdevice device);
  CUdeviceptr begin() const { return reserved_ + guard_bytes; }
  CUdeviceptr end() const { return begin() + size_; }

 private:
  // A 32-bit index into 4-byte elements reaches no further.
  static constexpr uint64_t guard_bytes = uint64_t{1} << 34;
  void release() const;

  uint64_t size_;
  CUdeviceptr reserved_ = 0;
  bool is_mapped_ = false;
};

// Mapping memory takes far longer than a small launch, so what one request used is kept for the next.
class MemoryPool {
 public:
  explicit MemoryPool(CUdevice device) : device_(device), page_size_(GuardedMemory::page_size(device)) {}

  const GuardedMemory& take(uint64_t size);
  void take_all_back() { idle_.merge(taken_); }

 private:
  CUdevice device_;
  uint64_t page_size_;
  std::multimap<uint64_t, std::unique_ptr<GuardedMemory>> idle_;
  std::multimap<uint64_t, std::unique_ptr<GuardedMemory>> taken_;
};

}  // namespace ptxlab::gpu
