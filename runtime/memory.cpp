// Allocations, copies and fills.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <set>

#include "connection.hpp"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the toolkit declares these calls.
namespace ptxlab::runtime {
namespace {

struct HostMemory {
  uint64_t bytes = 0;
  cudaMemoryType type = cudaMemoryTypeHost;
};
using HostMemories = std::map<uint64_t, HostMemory>;  // pinned and managed, by address

using GraphAllocations = std::set<void*>;

// Whether ptxlab holds it.
bool is_allocated(const void* pointer) {
  uint64_t window = number_of(pointer) >> window_shift;
  return window >= first_device_window || (window >= first_shared_window && window <= last_shared_window);
}

const HostMemory* host_memory_at(uint64_t address) {
  auto lock = lock_tables();
  auto after = lasting<HostMemories>().upper_bound(address);
  if (after == lasting<HostMemories>().begin()) return nullptr;
  const auto& [start, memory] = *std::prev(after);
  return address - start < memory.bytes ? &memory : nullptr;
}

cudaError_t allocate(void** pointer, size_t bytes, cudaMemoryType type) {
  *pointer = nullptr;
  if (bytes == 0) return finish_with();
  if (type == cudaMemoryTypeManaged && !card().shares_memory) stop_at("calls cudaMallocManaged");
  // ptxlab keeps the file to map only until the next allocation.
  auto lock = lock_tables();
  if (type == cudaMemoryTypeHost && !card().shares_memory) {
    *pointer = std::calloc(bytes, 1);
    lasting<HostMemories>()[number_of(*pointer)] = {bytes, type};
  } else if (Answer made = ask(Call::allocate, {bytes, type != cudaMemoryTypeDevice}); made.values[0] != 0) {
    *pointer = type == cudaMemoryTypeDevice ? pointer_of(made.values[0]) : map_shared(made, bytes, type);
  }
  return finish_with(*pointer ? cudaSuccess : cudaErrorMemoryAllocation);
}

cudaError_t release(void* pointer) {
  auto lock = lock_tables();
  if (lasting<GraphAllocations>().count(pointer) != 0) return finish_with();
  auto own = lasting<HostMemories>().extract(number_of(pointer));
  if (own && !is_allocated(pointer)) {
    std::free(pointer);
  } else if (pointer) {
    ask(Call::release, {number_of(pointer)});
    if (own) ::munmap(pointer, own.mapped().bytes);
  }
  return finish_with();
}

// As with unified addressing, the pointers say which way it goes. One that should be the device's and is not is left
// for ptxlab to report.
cudaError_t copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream, bool waits) {
  if (bytes == 0 || capture(stream, cudaGraphNodeTypeMemcpy,
                            [=](cudaStream_t later) { return copy(to, from, bytes, kind, later, false); }))
    return finish_with();
  bool is_to_device = is_allocated(to) || (!is_pinned_for_host_alone(number_of(to)) &&
                                           (kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice));
  bool is_from_device = is_allocated(from) || (!is_pinned_for_host_alone(number_of(from)) &&
                                               (kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice));
  uint64_t number = stream_number(stream);
  if (is_to_device && is_from_device)
    ask(Call::copy, {number, number_of(to), number_of(from), bytes,
                     kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToHost});
  else if (is_to_device)
    ask(Call::upload, {number, number_of(to)}, {static_cast<const char*>(from), bytes});
  else if (is_from_device)
    ask(Call::download, {number, number_of(from), bytes}).payload.copy(static_cast<char*>(to), bytes);
  else
    std::memmove(to, from, bytes);
  // A copy into pageable memory returns only once it is done, and the host never waits for one within the device.
  bool is_within_device = is_from_device && !host_memory_at(number_of(to)) && !host_memory_at(number_of(from));
  bool is_to_pageable = !is_to_device && !host_memory_at(number_of(to));
  return !is_in_graph() && ((waits && !is_within_device) || is_to_pageable) ? cudaStreamSynchronize(stream)
                                                                            : finish_with();
}

cudaError_t copy_rows(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                      cudaMemcpyKind kind, cudaStream_t stream, bool waits) {
  if (width > to_pitch || width > from_pitch) return finish_with(cudaErrorInvalidPitchValue);
  if (width == to_pitch && width == from_pitch) return copy(to, from, width * height, kind, stream, waits);
  for (size_t row = 0; row < height; ++row)
    copy(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch, width, kind,
         stream, waits);
  return finish_with();
}

template <class Use>
cudaError_t with_variable(const void* symbol, size_t offset, Use use) {
  uint64_t address = find_variable(symbol).values[0];
  return address == 0 ? finish_with(cudaErrorInvalidSymbol) : use(pointer_of(address + offset));
}

}  // namespace

void* map_shared(const Answer& allocation, uint64_t bytes, cudaMemoryType type) {
  auto lock = lock_tables();
  void* wanted = pointer_of(allocation.values[0]);
  int file = ::open(allocation.payload.c_str(), O_RDWR | O_CLOEXEC);
  if (::mmap(wanted, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED_NOREPLACE, file, 0) != wanted)
    stop_at(std::string("cannot map its pinned or managed memory (") + std::strerror(errno) + ")");
  ::close(file);
  lasting<HostMemories>()[number_of(wanted)] = {bytes, type};
  return wanted;
}

cudaError_t allocate_for_graph(void** pointer, size_t bytes) {
  auto lock = lock_tables();
  cudaError_t error = outside_captures([&] { return cudaMalloc(pointer, bytes); });
  lasting<GraphAllocations>().insert(*pointer);
  return error;
}

bool is_pinned_for_host_alone(uint64_t address) {
  return !is_allocated(pointer_of(address)) && host_memory_at(address);
}

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t bytes) { return allocate(pointer, bytes, cudaMemoryTypeDevice); }
cudaError_t cudaMallocHost(void** pointer, size_t bytes) { return allocate(pointer, bytes, cudaMemoryTypeHost); }
cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) { return cudaMallocHost(pointer, bytes); }
cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  return is_capturing(stream) ? allocate_for_graph(pointer, bytes)
                              : outside_captures([&] { return cudaMalloc(pointer, bytes); });
}
cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned /*flags*/) {
  return allocate(pointer, bytes, cudaMemoryTypeManaged);
}
cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(pointer, *pitch * height);
}

cudaError_t cudaFree(void* pointer) {
  if (pointer) cudaDeviceSynchronize();
  return release(pointer);
}
cudaError_t cudaFreeHost(void* pointer) { return cudaFree(pointer); }
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  auto lock = lock_tables();
  if (pointer && is_capturing(stream) && lasting<GraphAllocations>().count(pointer) == 0)
    stop_at("frees memory in a stream capture that no graph allocated");
  return release(pointer);
}

cudaError_t cudaHostGetDevicePointer(void** pointer, void* on_host, unsigned /*flags*/) {
  if (!is_allocated(on_host)) stop_at("calls cudaHostGetDevicePointer on memory that only the host has");
  *pointer = on_host;
  return finish_with();
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  const HostMemory* on_host = host_memory_at(number_of(pointer));
  *attributes = {};
  attributes->type = on_host                 ? on_host->type
                     : is_allocated(pointer) ? cudaMemoryTypeDevice
                                             : cudaMemoryTypeUnregistered;
  if (attributes->type != cudaMemoryTypeUnregistered) attributes->devicePointer = const_cast<void*>(pointer);
  if (attributes->type != cudaMemoryTypeDevice) attributes->hostPointer = const_cast<void*>(pointer);
  return finish_with();
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return copy(to, from, bytes, kind, nullptr, true);
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy(to, from, bytes, kind, stream, false);
}
cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                         cudaMemcpyKind kind) {
  return copy_rows(to, to_pitch, from, from_pitch, width, height, kind, nullptr, true);
}
cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_rows(to, to_pitch, from, from_pitch, width, height, kind, stream, false);
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* given, cudaStream_t stream) {
  const cudaMemcpy3DParms box = without_arrays(*given);
  auto layer_of = [](const cudaPitchedPtr& memory, const cudaPos& start, size_t layer) {
    return static_cast<char*>(memory.ptr) + ((start.z + layer) * memory.ysize + start.y) * memory.pitch + start.x;
  };
  cudaError_t error = cudaSuccess;
  // The pitch of a single row does not matter.
  auto pitch_of = [&](const cudaPitchedPtr& memory) { return box.extent.height > 1 ? memory.pitch : box.extent.width; };
  for (size_t layer = 0; layer < box.extent.depth && error == cudaSuccess; ++layer)
    error = copy_rows(layer_of(box.dstPtr, box.dstPos, layer), pitch_of(box.dstPtr),
                      layer_of(box.srcPtr, box.srcPos, layer), pitch_of(box.srcPtr), box.extent.width,
                      box.extent.height, box.kind, stream, false);
  return error;
}
cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* box) { return cudaMemcpy3DAsync(box, nullptr); }

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset, cudaMemcpyKind kind) {
  return with_variable(symbol, offset, [&](void* to) { return cudaMemcpy(to, from, bytes, kind); });
}
cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return with_variable(symbol, offset, [&](void* to) { return cudaMemcpyAsync(to, from, bytes, kind, stream); });
}
cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind) {
  return with_variable(symbol, offset, [&](void* from) { return cudaMemcpy(to, from, bytes, kind); });
}
cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset, cudaMemcpyKind kind,
                                      cudaStream_t stream) {
  return with_variable(symbol, offset, [&](void* from) { return cudaMemcpyAsync(to, from, bytes, kind, stream); });
}
cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return with_variable(symbol, 0, [&](void* address) {
    *pointer = address;
    return finish_with();
  });
}
cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  *bytes = find_variable(symbol).values[1];
  return finish_with(*bytes == 0 ? cudaErrorInvalidSymbol : cudaSuccess);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  if (capture(stream, cudaGraphNodeTypeMemset,
              [=](cudaStream_t later) { return cudaMemsetAsync(to, value, bytes, later); }))
    return finish_with();
  if (is_pinned_for_host_alone(number_of(to)))
    std::memset(to, value, bytes);
  else if (bytes > 0)
    ask(Call::fill, {stream_number(stream), number_of(to), bytes, static_cast<uint8_t>(value)});
  return finish_with();
}
cudaError_t cudaMemset(void* to, int value, size_t bytes) { return cudaMemsetAsync(to, value, bytes, nullptr); }
cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
  for (size_t row = 0; row < height; ++row) cudaMemsetAsync(static_cast<char*>(to) + row * pitch, value, width, stream);
  return finish_with();
}
cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return cudaMemset2DAsync(to, pitch, value, width, height, nullptr);
}
}

}  // namespace ptxlab::runtime
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
