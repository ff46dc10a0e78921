// What nvcc's generated code calls to register kernels and variables and to launch, and the calls that ask about
// kernels.
#include <cuda_occupancy.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "connection.hpp"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the toolkit declares these calls.
namespace ptxlab::runtime {
namespace {

constexpr int usual_shared_bytes = 48 << 10;

struct Module {
  std::string names;
  std::optional<uint64_t> number;
  std::map<void**, std::string> managed;  // by the host's pointer to each

  uint64_t find() {
    if (!number) number = ask(Call::find_module, {}, names).values[0];
    return *number;
  }
};

struct Symbol {
  Module* module = nullptr;
  std::string name;
};

struct Kernel : Symbol {
  uint64_t number = 0;
  std::optional<cudaFuncAttributes> attributes;
  std::vector<uint32_t> parameter_sizes;
  dim3 required_cluster;
  bool allows_large_clusters = false;
};

using Variables = std::map<const void*, Symbol>;
using Kernels = std::map<const void*, Kernel>;

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
  dim3 cluster;
  bool is_cooperative = false;
};
// An argument of a launch may itself launch.
thread_local std::vector<std::pair<Configuration, Callers>> configurations;
thread_local Callers configured_by;

Symbol register_symbol(void** handle, const char* name) {
  auto* module = reinterpret_cast<Module*>(handle);
  module->names += std::string(name) + "\n";
  return {module, name};
}

Kernel* find_kernel(const void* function) {
  auto lock = lock_tables();
  auto found = lasting<Kernels>().find(function);
  if (found == lasting<Kernels>().end()) return nullptr;
  Kernel& kernel = found->second;
  if (kernel.attributes) return &kernel;
  Answer answer = ask(Call::find_kernel, {kernel.module->find()}, kernel.name);
  kernel.number = answer.values[0];
  kernel.parameter_sizes.resize(answer.payload.size() / sizeof(uint32_t));
  answer.payload.copy(reinterpret_cast<char*>(kernel.parameter_sizes.data()), answer.payload.size());
  cudaFuncAttributes& attributes = kernel.attributes.emplace();
  attributes.numRegs = static_cast<int>(answer.values[1]);
  attributes.sharedSizeBytes = answer.values[2];
  attributes.localSizeBytes = answer.values[3];
  attributes.maxThreadsPerBlock = static_cast<int>(answer.values[4]);
  attributes.ptxVersion = attributes.binaryVersion = card().capability;
  attributes.maxDynamicSharedSizeBytes = usual_shared_bytes - static_cast<int>(attributes.sharedSizeBytes);
  attributes.preferredShmemCarveout = cudaSharedmemCarveoutDefault;
  return &kernel;
}

std::string parameters_of(const Kernel& kernel, void** arguments) {
  std::string parameters;
  for (uint32_t size : kernel.parameter_sizes) {
    const char* argument = static_cast<const char*>(*arguments++);
    parameters.append(argument, size);
    for (uint64_t at = 0, address = 0; at + sizeof address <= size; at += sizeof address) {
      std::memcpy(&address, argument + at, sizeof address);
      if (is_pinned_for_host_alone(address)) stop_at("gives a kernel pinned memory");
    }
  }
  return parameters;
}

uint64_t volume_of(dim3 shape) { return uint64_t{shape.x} * shape.y * shape.z; }

cudaError_t launch_now(const Kernel& kernel, const Configuration& shape, cudaStream_t stream,
                       const std::string& parameters, const Callers& callers) {
  dim3 cluster = volume_of(shape.cluster) == 1 ? kernel.required_cluster : shape.cluster;
  Answer answer =
      ask(Call::launch,
          {stream_number(stream), kernel.number, shape.grid.x, shape.grid.y, shape.grid.z, shape.block.x, shape.block.y,
           shape.block.z, shape.shared_bytes, static_cast<uint64_t>(kernel.attributes->maxDynamicSharedSizeBytes),
           cluster.x, cluster.y, cluster.z, kernel.allows_large_clusters ? 16U : 8U, shape.is_cooperative ? 1U : 0U},
          parameters, callers);
  switch (static_cast<LaunchOutcome>(answer.values[0])) {
    case LaunchOutcome::bad_shape: return finish_with(cudaErrorInvalidConfiguration);
    case LaunchOutcome::too_much_shared_memory: return finish_with(cudaErrorInvalidValue);
    case LaunchOutcome::too_many_threads: return finish_with(cudaErrorLaunchOutOfResources);
    case LaunchOutcome::ran: break;
  }
  return finish_with();
}

Work work_of_launch(const void* function, const Configuration& shape, void** arguments, const Callers& callers) {
  const Kernel* kernel = find_kernel(function);
  if (!kernel) return {};
  return [=, parameters = parameters_of(*kernel, arguments)](cudaStream_t stream) {
    return launch_now(*kernel, shape, stream, parameters, callers);
  };
}

cudaError_t launch(const void* function, const Configuration& shape, void** arguments, const Callers& callers) {
  Work work = work_of_launch(function, shape, arguments, callers);
  if (!work) return finish_with(cudaErrorInvalidDeviceFunction);
  return capture(shape.stream, cudaGraphNodeTypeKernel, work) ? finish_with() : work(shape.stream);
}

// These hand an error straight to their caller.
cudaError_t launch_directly(const void* function, const Configuration& shape, void** arguments) {
  if (int blocks = 0;
      shape.is_cooperative &&
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, static_cast<int>(volume_of(shape.block)),
                                                    shape.shared_bytes) == cudaSuccess &&
      volume_of(shape.grid) > static_cast<uint64_t>(blocks) * card().multiprocessors)
    return finish_with(cudaErrorCooperativeLaunchTooLarge);
  cudaError_t error = launch(function, shape, arguments, callers_here());
  if (error != cudaSuccess) ask(Call::error_was_seen);
  return error;
}

}  // namespace

Work launch_later(const void* function, dim3 grid, dim3 block, size_t shared_bytes, void** arguments) {
  return work_of_launch(function, {grid, block, shared_bytes, nullptr}, arguments, callers_here());
}

Answer find_variable(const void* symbol) {
  auto lock = lock_tables();
  auto found = lasting<Variables>().find(symbol);
  if (found == lasting<Variables>().end()) return {};
  return ask(Call::find_variable, {found->second.module->find(), 0}, found->second.name);
}

// NOLINTBEGIN(bugprone-reserved-identifier, misc-use-internal-linkage): nvcc chose these names.
extern "C" {

void** __cudaRegisterFatBinary(void* /*image*/) { return reinterpret_cast<void**>(new Module); }
void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}
void __cudaUnregisterFatBinary(void** /*handle*/) {}

void __cudaRegisterFunction(void** handle, const char* function, char* /*on_device*/, const char* name) {
  lasting<Kernels>().try_emplace(function, Kernel{register_symbol(handle, name)});
}
void __cudaRegisterVar(void** handle, const char* variable, char* /*on_device*/, const char* name) {
  lasting<Variables>().try_emplace(variable, register_symbol(handle, name));
}
void __cudaRegisterManagedVar(void** handle, void** pointer, char* /*on_device*/, const char* name) {
  register_symbol(handle, name).module->managed[pointer] = name;
}

// nvcc's code calls this before the host uses a managed variable.
char __cudaInitModule(void** handle) {
  auto lock = lock_tables();
  auto* module = reinterpret_cast<Module*>(handle);
  for (const auto& [pointer, name] : module->managed) {
    if (!card().shares_memory) stop_at("uses a managed variable");
    Answer variable = ask(Call::find_variable, {module->find(), 1}, name);
    *pointer = map_shared(variable, variable.values[1], cudaMemoryTypeManaged);
    lasting<Variables>()[*pointer] = {module, name};
  }
  module->managed.clear();
  return 1;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  configurations.emplace_back(Configuration{grid, block, shared_bytes, stream}, callers_here());
  return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, cudaStream_t* stream) {
  if (configurations.empty()) return finish_with(cudaErrorMissingConfiguration);
  const auto& [shape, callers] = configurations.back();
  *grid = shape.grid;
  *block = shape.block;
  *shared_bytes = shape.shared_bytes;
  *stream = shape.stream;
  configured_by = callers;
  configurations.pop_back();
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
  *kernel = function;
  return cudaSuccess;
}
cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                               cudaStream_t stream) {
  auto lock = lock_tables();
  if (Kernel* known = find_kernel(kernel); known && card().shares_memory)
    __cudaInitModule(reinterpret_cast<void**>(known->module));
  return launch(kernel, {grid, block, shared_bytes, stream}, arguments, std::exchange(configured_by, {}));
}
// NOLINTEND(bugprone-reserved-identifier, misc-use-internal-linkage)

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  // Before CUDA 13, <<<...>>> comes this way too.
  if (configured_by[0] != 0) return __cudaLaunchKernel(function, grid, block, arguments, shared_bytes, stream);
  return launch_directly(function, {grid, block, shared_bytes, stream}, arguments);
}

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  return launch_directly(function, {grid, block, shared_bytes, stream, {}, true}, arguments);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* launch, const void* function, void** arguments) {
  Configuration shape{launch->gridDim, launch->blockDim, launch->dynamicSmemBytes, launch->stream};
  for (unsigned index = 0; index < launch->numAttrs; ++index) {
    const cudaLaunchAttribute& attribute = launch->attrs[index];
    if (attribute.id == cudaLaunchAttributeCooperative) shape.is_cooperative = attribute.val.cooperative != 0;
    if (attribute.id == cudaLaunchAttributeClusterDimension && attribute.val.clusterDim.x != 0)
      shape.cluster = {attribute.val.clusterDim.x, attribute.val.clusterDim.y, attribute.val.clusterDim.z};
  }
  return launch_directly(function, shape, arguments);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  const Kernel* kernel = find_kernel(function);
  if (kernel) *attributes = *kernel->attributes;
  return finish_with(kernel ? cudaSuccess : cudaErrorInvalidDeviceFunction);
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  Kernel* kernel = find_kernel(function);
  if (!kernel) return finish_with(cudaErrorInvalidDeviceFunction);
  if (attribute == cudaFuncAttributeRequiredClusterWidth) kernel->required_cluster.x = std::max(value, 1);
  if (attribute == cudaFuncAttributeRequiredClusterHeight) kernel->required_cluster.y = std::max(value, 1);
  if (attribute == cudaFuncAttributeRequiredClusterDepth) kernel->required_cluster.z = std::max(value, 1);
  if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed) kernel->allows_large_clusters = value != 0;
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return finish_with();
  cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, 0);
  if (value < 0 || kernel->attributes->sharedSizeBytes + value > properties.sharedMemPerBlockOptin)
    return finish_with(cudaErrorInvalidValue);
  kernel->attributes->maxDynamicSharedSizeBytes = value;
  return finish_with();
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                          size_t shared_bytes) {
  const Kernel* kernel = find_kernel(function);
  if (!kernel) return finish_with(cudaErrorInvalidDeviceFunction);
  cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, 0);
  cudaOccDeviceProp device(properties);
  cudaOccFuncAttributes attributes(*kernel->attributes);
  cudaOccDeviceState state;
  cudaOccResult result{};
  bool is_known = cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &attributes, &state, threads,
                                                          shared_bytes) == CUDA_OCC_SUCCESS;
  *blocks = result.activeBlocksPerMultiprocessor;
  return finish_with(is_known ? cudaSuccess : cudaErrorInvalidValue);
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function, int threads,
                                                                   size_t shared_bytes, unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}
}

}  // namespace ptxlab::runtime
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
