// The one GPU that the program sees, the names of errors, and the calls that have nothing to do here.
#include <algorithm>
#include <cstdio>
#include <map>

#include "connection.hpp"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the toolkit declares these calls.
namespace ptxlab::runtime {
namespace {

// What the programming guide lists for each compute capability.
struct Multiprocessor {
  int threads = 0;
  int blocks = 0;
  size_t shared_kilobytes = 0;
};

Multiprocessor multiprocessor_of(int capability) {
  if (capability < 75) return {2048, 32, 96};
  if (capability < 80) return {1024, 16, 64};
  if (capability == 80 || capability == 87) return {capability == 80 ? 2048 : 1536, capability == 80 ? 32 : 16, 164};
  if (capability < 90 || capability >= 120) return {1536, capability == 86 ? 16 : 24, 100};
  return {2048, 32, 228};
}

std::pair<const char*, const char*> words_for(cudaError_t error) {
  switch (error) {
    case cudaSuccess: return {"cudaSuccess", "no error"};
    case cudaErrorInvalidValue: return {"cudaErrorInvalidValue", "invalid argument"};
    case cudaErrorMemoryAllocation: return {"cudaErrorMemoryAllocation", "out of memory"};
    case cudaErrorInvalidConfiguration: return {"cudaErrorInvalidConfiguration", "invalid configuration argument"};
    case cudaErrorInvalidPitchValue: return {"cudaErrorInvalidPitchValue", "invalid pitch argument"};
    case cudaErrorInvalidSymbol: return {"cudaErrorInvalidSymbol", "invalid device symbol"};
    case cudaErrorInvalidDeviceFunction: return {"cudaErrorInvalidDeviceFunction", "invalid device function"};
    case cudaErrorInvalidDevice: return {"cudaErrorInvalidDevice", "invalid device ordinal"};
    case cudaErrorLaunchOutOfResources:
      return {"cudaErrorLaunchOutOfResources", "too many resources requested for launch"};
    case cudaErrorCooperativeLaunchTooLarge:
      return {"cudaErrorCooperativeLaunchTooLarge", "too many blocks in cooperative launch"};
    case cudaErrorInvalidFilterSetting:
      return {"cudaErrorInvalidFilterSetting", "linear filtering not supported for non-float type"};
    case cudaErrorAssert: return {"cudaErrorAssert", "device-side assert triggered"};
    case cudaErrorIllegalState:
      return {"cudaErrorIllegalState", "the operation cannot be performed in the present state"};
    case cudaErrorStreamCaptureUnsupported:
      return {"cudaErrorStreamCaptureUnsupported", "operation not permitted when stream is capturing"};
    case cudaErrorStreamCaptureUnjoined:
      return {"cudaErrorStreamCaptureUnjoined", "capturing stream has unjoined work"};
    case cudaErrorGraphExecUpdateFailure:
      return {"cudaErrorGraphExecUpdateFailure", "the graph update was not performed"};
    default: return {"cudaErrorUnknown", "unknown error"};
  }
}

template <class T>
cudaError_t give(T* to, T value) {
  *to = value;
  return cudaSuccess;
}

}  // namespace

extern "C" {

const char* cudaGetErrorName(cudaError_t error) { return words_for(error).first; }
const char* cudaGetErrorString(cudaError_t error) { return words_for(error).second; }

cudaError_t cudaGetDeviceCount(int* count) { return give(count, 1); }
cudaError_t cudaGetDevice(int* device) { return give(device, 0); }
cudaError_t cudaSetDevice(int device) { return finish_with(device == 0 ? cudaSuccess : cudaErrorInvalidDevice); }
cudaError_t cudaDriverGetVersion(int* version) { return give(version, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int* version) { return give(version, CUDART_VERSION); }
cudaError_t cudaDeviceCanAccessPeer(int* can, int /*device*/, int /*peer*/) { return give(can, 0); }
cudaError_t cudaDeviceReset() { return cudaDeviceSynchronize(); }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = card().memory_bytes;
  return finish_with();
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (device != 0) return finish_with(cudaErrorInvalidDevice);
  Multiprocessor each = multiprocessor_of(card().capability);
  cudaDeviceProp& own = *properties = {};
  std::snprintf(own.name, sizeof own.name, "ptxlab interpreter");
  own.major = card().capability / 10;
  own.minor = card().capability % 10;
  own.multiProcessorCount = card().multiprocessors;
  own.totalGlobalMem = card().memory_bytes;
  own.l2CacheSize = card().l2_bytes;
  own.warpSize = 32;
  own.maxThreadsPerBlock = own.maxThreadsDim[0] = own.maxThreadsDim[1] = 1024;
  own.maxThreadsDim[2] = 64;
  own.maxGridSize[0] = INT32_MAX;
  own.maxGridSize[1] = own.maxGridSize[2] = 65535;
  own.maxThreadsPerMultiProcessor = each.threads;
  own.maxBlocksPerMultiProcessor = each.blocks;
  own.regsPerBlock = own.regsPerMultiprocessor = 65536;
  own.sharedMemPerBlock = 48 << 10;
  own.sharedMemPerMultiprocessor = each.shared_kilobytes << 10;
  own.reservedSharedMemPerBlock = own.major >= 8 ? 1024 : 0;
  own.sharedMemPerBlockOptin = own.sharedMemPerMultiprocessor - own.reservedSharedMemPerBlock;
  own.totalConstMem = 64 << 10;
  own.memPitch = INT32_MAX;
  own.textureAlignment = 512;
  own.texturePitchAlignment = 32;
  own.memoryBusWidth = 5120;
  own.asyncEngineCount = 2;
  own.concurrentKernels = own.unifiedAddressing = own.canMapHostMemory = own.managedMemory = 1;
  own.concurrentManagedAccess = own.streamPrioritiesSupported = own.memoryPoolsSupported = 1;
  own.cooperativeLaunch = 1;
  own.clusterLaunch = own.major >= 9 ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  constexpr int kilohertz = 1'980'000;
  cudaDeviceProp own;
  if (cudaError_t error = cudaGetDeviceProperties(&own, device)) return error;
  const std::map<cudaDeviceAttr, size_t> values = {
      {cudaDevAttrComputeCapabilityMajor, own.major},
      {cudaDevAttrComputeCapabilityMinor, own.minor},
      {cudaDevAttrMultiProcessorCount, own.multiProcessorCount},
      {cudaDevAttrL2CacheSize, own.l2CacheSize},
      {cudaDevAttrWarpSize, own.warpSize},
      {cudaDevAttrMaxThreadsPerBlock, own.maxThreadsPerBlock},
      {cudaDevAttrMaxBlockDimX, own.maxThreadsDim[0]},
      {cudaDevAttrMaxBlockDimY, own.maxThreadsDim[1]},
      {cudaDevAttrMaxBlockDimZ, own.maxThreadsDim[2]},
      {cudaDevAttrMaxGridDimX, own.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, own.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, own.maxGridSize[2]},
      {cudaDevAttrMaxThreadsPerMultiProcessor, own.maxThreadsPerMultiProcessor},
      {cudaDevAttrMaxBlocksPerMultiprocessor, own.maxBlocksPerMultiProcessor},
      {cudaDevAttrMaxRegistersPerBlock, own.regsPerBlock},
      {cudaDevAttrMaxRegistersPerMultiprocessor, own.regsPerMultiprocessor},
      {cudaDevAttrMaxSharedMemoryPerBlock, own.sharedMemPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, own.sharedMemPerBlockOptin},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, own.sharedMemPerMultiprocessor},
      {cudaDevAttrReservedSharedMemoryPerBlock, own.reservedSharedMemPerBlock},
      {cudaDevAttrTotalConstantMemory, own.totalConstMem},
      {cudaDevAttrMaxPitch, own.memPitch},
      {cudaDevAttrTextureAlignment, own.textureAlignment},
      {cudaDevAttrGlobalMemoryBusWidth, own.memoryBusWidth},
      {cudaDevAttrAsyncEngineCount, own.asyncEngineCount},
      {cudaDevAttrClockRate, kilohertz},
      {cudaDevAttrMemoryClockRate, kilohertz},
      {cudaDevAttrGpuOverlap, 1},
      {cudaDevAttrCooperativeLaunch, own.cooperativeLaunch},
      {cudaDevAttrClusterLaunch, own.clusterLaunch},
      {cudaDevAttrConcurrentKernels, own.concurrentKernels},
      {cudaDevAttrUnifiedAddressing, own.unifiedAddressing},
      {cudaDevAttrCanMapHostMemory, own.canMapHostMemory},
      {cudaDevAttrManagedMemory, own.managedMemory},
      {cudaDevAttrConcurrentManagedAccess, own.concurrentManagedAccess},
      {cudaDevAttrStreamPrioritiesSupported, own.streamPrioritiesSupported},
      {cudaDevAttrMemoryPoolsSupported, own.memoryPoolsSupported}};
  // The rest are features that this device lacks, or that are off.
  auto found = values.find(attribute);
  return give(value, found == values.end() ? 0 : static_cast<int>(found->second));
}
}

// Hints, and what only tunes a real card. Their parameters differ between toolkits, so they are defined by symbol. Many
// programs also make a cuBLAS handle that they never use.
#define DOES_NOTHING(name)          \
  int skip_##name() __asm__(#name); \
  int skip_##name() { return 0; }

// NOLINTBEGIN(misc-use-internal-linkage)
DOES_NOTHING(cudaDeviceSetCacheConfig)
DOES_NOTHING(cudaDeviceSetLimit)
DOES_NOTHING(cudaDeviceSetSharedMemConfig)
DOES_NOTHING(cudaDeviceGetDefaultMemPool)
DOES_NOTHING(cudaMemPoolSetAttribute)
DOES_NOTHING(cudaFuncSetCacheConfig)
DOES_NOTHING(cudaFuncSetSharedMemConfig)
DOES_NOTHING(cudaSetDeviceFlags)
DOES_NOTHING(cudaHostRegister)
DOES_NOTHING(cudaHostUnregister)
DOES_NOTHING(cudaMemAdvise)
DOES_NOTHING(cudaMemAdvise_v2)
DOES_NOTHING(cudaMemPrefetchAsync)
DOES_NOTHING(cudaMemPrefetchAsync_v2)
DOES_NOTHING(cudaCtxResetPersistingL2Cache)
DOES_NOTHING(cudaStreamSetAttribute)
DOES_NOTHING(cudaStreamAttachMemAsync)
DOES_NOTHING(cudaStreamDestroy)
DOES_NOTHING(cudaGraphUpload)
DOES_NOTHING(cudaDeviceGraphMemTrim)
DOES_NOTHING(cudaProfilerStart)
DOES_NOTHING(cudaProfilerStop)
DOES_NOTHING(cublasCreate_v2)
DOES_NOTHING(cublasDestroy_v2)
DOES_NOTHING(cublasSetStream_v2)
DOES_NOTHING(cublasSetMathMode)
// NOLINTEND(misc-use-internal-linkage)

}  // namespace ptxlab::runtime
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
