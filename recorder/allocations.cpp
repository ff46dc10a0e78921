// The memory that a kernel could reach.
#include <cstring>

#include "recorder/recorder.hpp"

namespace ptxlab::recorder {
namespace {

struct Allocation {
  uint64_t size = 0;
  bool is_mapping = false;  // which is one with its neighbours, as in PyTorch's expandable segments
};

struct Allocations {
  std::mutex mutex;
  std::map<uint64_t, Allocation> by_start;
};

Allocations& allocations() {
  static auto* const only = new Allocations;
  return *only;
}

uint64_t number_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

void add(uint64_t start, uint64_t size, bool is_mapping = false) {
  std::scoped_lock lock(allocations().mutex);
  allocations().by_start[start] = {size, is_mapping};
}

void remove(uint64_t start, uint64_t size = 1) {
  std::scoped_lock lock(allocations().mutex);
  auto& known = allocations().by_start;
  known.erase(known.lower_bound(start), known.lower_bound(start + size));
}

void add_unwatched(std::map<uint64_t, Allocation>& known, const std::string& parameters) {
  for (size_t at = 0; at + sizeof(uint64_t) <= parameters.size(); at += sizeof(uint64_t)) {
    uint64_t value = 0;
    std::memcpy(&value, &parameters[at], sizeof value);
    auto after = known.upper_bound(value);
    if (value >> 32 == 0 || (after != known.begin() && value - std::prev(after)->first < std::prev(after)->second.size))
      continue;
    CUdeviceptr start = 0;
    size_t size = 0;
    if (RECORDER_DRIVER(cuMemGetAddressRange)(&start, &size, value) == CUDA_SUCCESS) known.insert({start, {size}});
  }
}

}  // namespace

void watch_allocations(Handlers& handlers) {
  // The parameters of each group start alike.
  for (const char* name : {"cuMemAlloc_v2", "cuMemAllocManaged", "cuMemAllocAsync", "cuMemAllocFromPoolAsync",
                           "cuMemHostAlloc", "cuMemAllocHost_v2"})
    on_success<cuMemAlloc_v2_params>(handlers, name, [](const auto& call) { add(*call.dptr, call.bytesize); });
  for (const char* name : {"cuMemFree_v2", "cuMemFreeAsync", "cuMemFreeHost", "cuMemHostUnregister"})
    on_success<cuMemFree_v2_params>(handlers, name, [](const auto& call) { remove(call.dptr); });
  on_success<cuMemAllocPitch_v2_params>(handlers, "cuMemAllocPitch_v2",
                                        [](const auto& call) { add(*call.dptr, *call.pPitch * call.Height); });
  on_success<cuMemHostRegister_v2_params>(handlers, "cuMemHostRegister_v2",
                                          [](const auto& call) { add(number_of(call.p), call.bytesize); });
  on_success<cuMemMap_params>(handlers, "cuMemMap", [](const auto& call) { add(call.ptr, call.size, true); });
  on_success<cuMemUnmap_params>(handlers, "cuMemUnmap", [](const auto& call) { remove(call.ptr, call.size); });
}

void forget_allocations() { remove(0, UINT64_MAX); }

std::vector<Range> allocations_for(const std::vector<Step>& steps) {
  // A copy, since the driver must not be called under the lock.
  auto known = [] {
    std::scoped_lock lock(allocations().mutex);
    return allocations().by_start;
  }();
  for (const Step& step : steps) {
    if (const auto* made = std::get_if<AllocationStep>(&step)) known[made->range.address] = {made->range.size};
    if (const auto* kernel = std::get_if<KernelStep>(&step)) add_unwatched(known, kernel->parameters);
  }
  std::vector<Range> ranges;
  bool follows_mapping = false;
  for (const auto& [start, allocation] : known) {
    uint64_t reached = ranges.empty() ? 0 : ranges.back().end();
    if (start < reached || (start == reached && follows_mapping && allocation.is_mapping))
      ranges.back().size = std::max(reached, start + allocation.size) - ranges.back().address;
    else
      ranges.push_back({start, allocation.size});
    follows_mapping = allocation.is_mapping;
  }
  return ranges;
}

}  // namespace ptxlab::recorder
