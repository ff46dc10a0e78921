#include "engine/gpu/driver.hpp"

#include <dlfcn.h>

#include <array>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace ptxlab::gpu {

namespace {

Fault::Kind kind_of(CUresult code) {
  using Kind = Fault::Kind;
  switch (code) {
    case CUDA_ERROR_ILLEGAL_ADDRESS: return Kind::bad_address;
    case CUDA_ERROR_MISALIGNED_ADDRESS: return Kind::misaligned;
    case CUDA_ERROR_ASSERT: return Kind::assertion;
    case CUDA_ERROR_OUT_OF_MEMORY: return Kind::out_of_memory;
    case CUDA_ERROR_LAUNCH_TIMEOUT: return Kind::timed_out;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_CLUSTER_SIZE:
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES: return Kind::rejected;
    default: return Kind::other;
  }
}

}  // namespace

void* driver_symbol(const char* name) {
  static void* const library = ::dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) throw FaultError({Fault::Kind::other, "no NVIDIA driver is installed (libcuda.so.1 was not found)"});
  void* address = ::dlsym(library, name);
  if (!address) throw FaultError({Fault::Kind::other, sformat("the NVIDIA driver is too old: it has no {}", name)});
  return address;
}

void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  if (result == CUDA_ERROR_STUB_LIBRARY)
    text = "libcuda is the toolkit's stub, not a driver";
  else if (PTXLAB_DRIVER(cuGetErrorString)(result, &text) != CUDA_SUCCESS)
    text = "unknown error";
  throw FaultError({kind_of(result), sformat("{} ({} gave error {})", text, call, static_cast<int>(result))});
}

void Release::operator()(CUevent event) const { PTXLAB_DRIVER(cuEventDestroy)(event); }
void Release::operator()(CUgraph graph) const { PTXLAB_DRIVER(cuGraphDestroy)(graph); }
void Release::operator()(CUgraphExec graph) const { PTXLAB_DRIVER(cuGraphExecDestroy)(graph); }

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

GuardedMemory::GuardedMemory(CUdevice device, uint64_t size, uint64_t wanted_address) : size_(size) {
  auto properties = properties_for(device);
  CUmemGenericAllocationHandle memory = 0;
  CUDA_CHECKED(cuMemAddressReserve, &reserved_, size + 2 * guard_bytes, 0,
               wanted_address == 0 ? 0 : wanted_address - guard_bytes, 0);
  try {
    CUDA_CHECKED(cuMemCreate, &memory, size, &properties, 0);
    CUresult mapped = PTXLAB_DRIVER(cuMemMap)(begin(), size, 0, memory, 0);
    // The mapping keeps the memory alive from here on.
    PTXLAB_DRIVER(cuMemRelease)(memory);
    check(mapped, "cuMemMap");
    is_mapped_ = true;
    CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUDA_CHECKED(cuMemSetAccess, begin(), size, &access, 1);
  } catch (const FaultError&) {
    release();
    throw;
  }
}

void GuardedMemory::release() const {
  if (is_mapped_) PTXLAB_DRIVER(cuMemUnmap)(begin(), size_);
  PTXLAB_DRIVER(cuMemAddressFree)(reserved_, size_ + 2 * guard_bytes);
}

const GuardedMemory& MemoryPool::take(size_t slot, uint64_t size) {
  // Past this many, the interpreter's addresses run into those of the process itself.
  constexpr size_t most_fixed_slots = 64;
  PTXLAB_ASSERT(!taken_.contains(slot));
  size = round_up(std::max<uint64_t>(size, 1), page_size_);
  if (auto known = slots_.find(slot); known != slots_.end() && known->second.size() != size) slots_.erase(known);
  try {
    slots_.try_emplace(slot, device_, size, slot < most_fixed_slots ? semantics::buffer_address(slot) : 0);
  } catch (const FaultError& error) {
    auto is_idle = [&](const auto& entry) { return !taken_.contains(entry.first); };
    if (error.fault.kind != Fault::Kind::out_of_memory || std::erase_if(slots_, is_idle) == 0) throw;
    return take(slot, size);
  }
  taken_.insert(slot);
  return slots_.at(slot);
}

// nvml.h is not among the compiler's wheels, so the few calls are made by name. 0 is success.
template <class... Args>
int Monitor::call(const char* name, Args... arguments) const {
  void* address = library_ ? ::dlsym(library_, name) : nullptr;
  return address ? reinterpret_cast<int (*)(Args...)>(address)(arguments...) : -1;
}

Monitor::Monitor(CUdevice device) : library_(::dlopen("libnvidia-ml.so.1", RTLD_NOW)) {
  std::array<char, 32> bus{};
  CUDA_CHECKED(cuDeviceGetPCIBusId, bus.data(), bus.size(), device);
  if (call("nvmlInit_v2") != 0 || call("nvmlDeviceGetHandleByPciBusId_v2", bus.data(), &device_) != 0) {
    device_ = nullptr;
    return;
  }
  // A container may hide other processes, but not the load that they cause before we have launched anything.
  std::array<unsigned, 2> percent_busy{};
  was_busy_ = call("nvmlDeviceGetUtilizationRates", device_, percent_busy.data()) == 0 && percent_busy[0] >= 90;
}

void Monitor::report_disturbances(TimingResult& result) const {
  if (!device_) return;
  Strings& found = result.warnings;
  constexpr unsigned long long power = 0x4 | 0x80;
  constexpr unsigned long long heat = 0x8 | 0x20 | 0x40;
  unsigned long long reasons = 0;
  call("nvmlDeviceGetCurrentClocksThrottleReasons", device_, &reasons);
  if ((reasons & power) != 0) found.emplace_back("the GPU lowered its clock to stay within its power limit");
  if ((reasons & heat) != 0) found.emplace_back("the GPU lowered its clock because of heat");
  // With no room for the list, the call gives just the count.
  unsigned processes = 0;
  call("nvmlDeviceGetComputeRunningProcesses_v3", device_, &processes, static_cast<void*>(nullptr));
  if (processes > 1)
    found.emplace_back("another process is using the GPU");
  else if (was_busy_)
    found.emplace_back("the GPU was busy when ptxlab started");
  result.is_card_shared = processes > 1 || was_busy_;
}

}  // namespace ptxlab::gpu
