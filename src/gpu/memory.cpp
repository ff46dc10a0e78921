#include "gpu/memory.hpp"

#include "support/bytes.hpp"

namespace ptxlab::gpu {
namespace {

CUmemAllocationProp properties_for(CUdevice device) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = device;
  return properties;
}

}  // namespace

uint64_t GuardedMemory::page_size(CUdevice device) {
  auto properties = properties_for(device);
  size_t size = 0;
  CUDA_CHECKED(cuMemGetAllocationGranularity, &size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  return size;
}

GuardedMemory::GuardedMemory(CUdevice device, uint64_t size) : size_(size) {
  auto properties = properties_for(device);
  CUmemGenericAllocationHandle memory = 0;
  CUDA_CHECKED(cuMemAddressReserve, &reserved_, size + 2 * guard_bytes, 0, 0, 0);
  try {
    CUDA_CHECKED(cuMemCreate, &memory, size, &properties, 0);
    CUresult mapped = PTXLAB_DRIVER(cuMemMap)(begin(), size, 0, memory, 0);
    // The mapping keeps the memory alive from here on.
    PTXLAB_DRIVER(cuMemRelease)(memory);
    check(mapped, "cuMemMap");
    is_mapped_ = true;
    CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUDA_CHECKED(cuMemSetAccess, begin(), size, &access, 1);
  } catch (const DriverError&) {
    release();
    throw;
  }
}

void GuardedMemory::release() const {
  if (is_mapped_) PTXLAB_DRIVER(cuMemUnmap)(begin(), size_);
  PTXLAB_DRIVER(cuMemAddressFree)(reserved_, size_ + 2 * guard_bytes);
}

const GuardedMemory& MemoryPool::take(uint64_t size) {
  size = round_up(std::max<uint64_t>(size, 1), page_size_);
  if (auto found = idle_.find(size); found != idle_.end()) return *taken_.insert(idle_.extract(found))->second;
  std::unique_ptr<GuardedMemory> memory;
  try {
    memory = std::make_unique<GuardedMemory>(device_, size);
  } catch (const DriverError& error) {
    if (error.code() != CUDA_ERROR_OUT_OF_MEMORY || idle_.empty()) throw;
    idle_.clear();
    return take(size);
  }
  return *taken_.emplace(size, std::move(memory))->second;
}

}  // namespace ptxlab::gpu
