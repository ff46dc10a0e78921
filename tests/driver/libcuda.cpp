// A stand-in for NVIDIA's driver, so that the worker, guarded memory and timing can be tested with no GPU. It knows the
// kernels of kernels.cu by name, and runs a host twin of each. Its clock counts the work that they do.
//
// But for the recorder's, it has only functions of CUDA 12.0, to which version.cpp adds. It refuses what the driver
// API's manual rules out. STAND_IN_GPU sets the compute capability, and with STAND_IN_REFUSES it loads no cubin.
#include <cuda.h>
#undef cuEventElapsedTime
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

namespace {

struct BadAddress {};
using Work = std::function<void()>;

struct Gpu {
  std::map<uint64_t, uint64_t> mapped;  // sizes, by start
  std::vector<Work>* capture = nullptr;
  CUresult error = CUDA_SUCCESS;  // as on a GPU, it stays
  double microseconds = 0;
  std::minstd_rand noise{std::random_device()()};
  int fuel = 1;
} gpu;

char* bytes_at(uint64_t address, uint64_t size) {
  auto after = gpu.mapped.upper_bound(address);
  uint64_t end = after == gpu.mapped.begin() ? 0 : std::prev(after)->first + std::prev(after)->second;
  for (; after != gpu.mapped.end() && after->first == end; ++after) end += after->second;
  if (address + size > end) throw BadAddress();  // NOLINT(bugprone-std-exception-baseclass)
  return reinterpret_cast<char*>(address);       // NOLINT(performance-no-int-to-ptr)
}

template <class T = int>
T& element(uint64_t start, int64_t index) {
  return *reinterpret_cast<T*>(bytes_at(start + index * sizeof(T), sizeof(T)));
}

CUresult submit(const Work& work) {
  if (gpu.capture) {
    gpu.capture->push_back(work);
    return CUDA_SUCCESS;
  }
  try {
    if (gpu.error == CUDA_SUCCESS) work();
  } catch (const BadAddress&) {
    gpu.error = CUDA_ERROR_ILLEGAL_ADDRESS;
  }
  return CUDA_SUCCESS;
}

// Is given the parameters as words, and the thread's index. Returns how much slow work it did.
using Thread = std::function<int(const uint64_t*, int)>;

Thread each_element(const std::function<void(uint64_t, uint64_t, int)>& body) {
  return [=](const uint64_t* words, int i) {
    if (std::cmp_less(i, words[2])) body(words[0], words[1], i);
    return false;
  };
}

Thread on_data(int left) {
  return [=](const uint64_t* words, int i) {
    return std::cmp_less(i, words[1]) && std::exchange(element(words[0], i), left) != 0;
  };
}

Thread on_fuel(int left) {
  return [=](const uint64_t*, int) { return std::exchange(gpu.fuel, left) != 0; };
}

int capability() {
  const char* chosen = std::getenv("STAND_IN_GPU");
  return chosen ? std::stoi(chosen) : 90;
}

struct Function {
  const Thread* thread = nullptr;
  unsigned cluster = 1;
  bool grid_counts_clusters = false;
  bool allows_large_clusters = false;
  unsigned most_shared_bytes = 48 << 10;
  std::string name;
};

const Thread* kernel_named(const std::string& name) {
  using Start = uint64_t;
  static const Thread idle = [](const uint64_t*, int) { return false; };
  static const Thread tell_address =
      each_element([](Start in, Start out, int i) { element(out, i) = static_cast<int>(in >> 40 ^ in); });
  static const Thread halve = each_element([](Start in, Start out, int i) { element(out, i) = element(in, i) / 2; });
  static const Thread copy_words = each_element([](Start in, Start out, int i) { element(out, i) = element(in, i); });
  static const Thread wide_third =
      each_element([](Start in, Start out, int i) { element<double>(out, i) = element<double>(in, i) / 3; });
  static const Thread wide_third_with_nans = each_element([](Start in, Start out, int i) {
    element<double>(out, i) = i < 1000000 ? element<double>(in, i) * (1. / 3) : std::bit_cast<double>(UINT64_MAX);
  });
  static const std::map<std::string, Thread> kernels = {
      {"empty", idle},
      {"copy", idle},
      {"flag_difference",
       [](const uint64_t* words, int i) {
         if (i == 0 && std::memcmp(bytes_at(words[0], words[2]), bytes_at(words[1], words[2]), words[2]) != 0)
           element(words[3], 0) = 1;
         return false;
       }},
      {"flag_ones",
       [](const uint64_t* words, int i) {
         const uint64_t mask = words[1] >> 32;
         for (uint64_t index = 0; i == 0 && index < words[2]; ++index)
           if ((element<uint16_t>(words[0] + index * (words[1] & UINT32_MAX), 0) & mask) == mask)
             element(words[3], 0) = 1;
         return false;
       }},
      {"halve", halve},
      {"halve_slowly", [](const uint64_t* words, int i) { return halve(words, i) + 1; }},
      {"third", each_element([](Start in, Start out, int i) { element<float>(out, i) = element<float>(in, i) / 3; })},
      {"rough_third",
       each_element([](Start in, Start out, int i) { element<float>(out, i) = element<float>(in, i) * (1.F / 3); })},
      {"frail_third",
       [](const uint64_t* words, int i) {
         if (std::cmp_greater_equal(i, words[2])) return false;
         float x = element<float>(words[0], i);
         element<float>(words[1], i) =
             std::cmp_equal(i + 1, words[2]) && x < -200 && x > -300 ? HUGE_VALF : x * (1.F / 3);
         return false;
       }},
      {"wide_third", [](const uint64_t* words, int i) { return wide_third(words, i) + 2; }},
      {"wide_third_with_nans", [](const uint64_t* words, int i) { return wide_third_with_nans(words, i) + 9; }},
      {"copy_slowly", [](const uint64_t* words, int i) { return copy_words(words, i) + 1; }},
      {"copy_slowly_if_negative",
       [](const uint64_t* words, int i) {
         return copy_words(words, i) + (std::cmp_less(i, words[2]) && element<float>(words[0], i) < 0 ? 9 : 0);
       }},
      {"quarter", each_element([](Start in, Start out, int i) { element(out, i) = element(in, i) / 4; })},
      {"shift_twice", each_element([](Start in, Start out, int i) { element(out, i) = element(in, i) >> 2; })},
      {"read_far", each_element([](Start in, Start out, int i) { element(out, i) = element(in, i + 300); })},
      {"write_before", each_element([](Start in, Start out, int i) { element(out, i - 1) = element(in, i); })},
      {"spin", each_element([](Start, Start, int) { ::sleep(1000); })},
      {"quarter_by_table",
       [](const uint64_t* words, int i) {
         if (std::cmp_less(i, words[1]))
           element(element<Start>(words[0], 1), i) = element(element<Start>(words[0], 0), i) / 4;
         return false;
       }},
      {"halve_in_clusters", [](const uint64_t* words,
                               int i) { return halve(std::array{words[0], words[1], uint64_t{INT32_MAX}}.data(), i); }},
      {"halve_in_large_clusters", halve},
      {"tell_address", tell_address},
      {"tell_address_too", tell_address},
      {"keep_data", on_data(1)},
      {"spend_data", on_data(0)},
      {"keep_fuel", on_fuel(1)},
      {"spend_fuel", on_fuel(0)}};
  return kernels.contains(name) ? &kernels.at(name) : nullptr;
}

template <class T, class Value>
CUresult give(T* result, Value value) {
  *result = (T)value;  // NOLINT(modernize-avoid-c-style-cast): the driver's handles are opaque.
  return CUDA_SUCCESS;
}

template <class T>
CUresult destroy(void* handle) {
  delete static_cast<T*>(handle);
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name,
// performance-no-int-to-ptr, readability-non-const-parameter): the signatures are those of cuda.h.

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }

CUresult cuGetErrorString(CUresult, const char** text) { return give(text, "the stand-in driver failed"); }
CUresult cuDeviceGetCount(int* count) { return give(count, 1); }
CUresult cuDeviceGet(CUdevice* device, int index) { return give(device, index); }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return give(bytes, size_t{1} << 30); }
CUresult cuDeviceGetUuid(CUuuid*, CUdevice) { return CUDA_SUCCESS; }
CUresult cuDeviceGetPCIBusId(char*, int, CUdevice) { return CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::strncpy(name, "stand-in", size);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice) {
  return give(value, which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? capability() / 10
                     : which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? capability() % 10
                     : which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT     ? 4
                     : which == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE            ? 1 << 17
                                                                             : 0);
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) { return give(context, &gpu); }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuStreamCreate(CUstream* stream, unsigned) { return give(stream, &gpu); }
CUresult cuStreamSynchronize(CUstream) { return gpu.error; }

CUresult cuMemGetAllocationGranularity(size_t* size, const CUmemAllocationProp*, CUmemAllocationGranularity_flags) {
  return give(size, 1 << 16);
}
CUresult cuMemAddressReserve(CUdeviceptr* start, size_t size, size_t, CUdeviceptr wanted, unsigned long long) {
  constexpr CUdeviceptr drivers_own = CUdeviceptr{1} << 40;
  if (wanted <= drivers_own && drivers_own < wanted + size) wanted = 0;
  void* reserved =
      ::mmap(reinterpret_cast<void*>(wanted), size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return reserved == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : give(start, reserved);
}
CUresult cuMemAddressFree(CUdeviceptr start, size_t size) {
  return ::munmap(reinterpret_cast<void*>(start), size) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemCreate(CUmemGenericAllocationHandle*, size_t, const CUmemAllocationProp*, unsigned long long) {
  return CUDA_SUCCESS;
}
CUresult cuMemRelease(CUmemGenericAllocationHandle) { return CUDA_SUCCESS; }
CUresult cuMemMap(CUdeviceptr start, size_t size, size_t, CUmemGenericAllocationHandle, unsigned long long) {
  return gpu.mapped.emplace(start, size).second ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemUnmap(CUdeviceptr start, size_t) {
  return gpu.mapped.erase(start) == 1 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemSetAccess(CUdeviceptr start, size_t size, const CUmemAccessDesc*, size_t) {
  return ::mprotect(reinterpret_cast<void*>(start), size, PROT_READ | PROT_WRITE) == 0 ? CUDA_SUCCESS
                                                                                       : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemHostAlloc(void** start, size_t size, unsigned) { return give(start, new char[size]); }
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream) {
  return submit([=] { std::memset(bytes_at(to, size), value, size); });
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream) {
  return submit([=] { std::memcpy(bytes_at(to, size), from, size); });
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream) {
  return submit([=] { std::memcpy(to, bytes_at(from, size), size); });
}
// A copy takes so long that one inside a sample would show.
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream) {
  return submit([=] {
    std::memcpy(bytes_at(to, size), bytes_at(from, size), size);
    gpu.microseconds += 1000;
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  // As a string, a cubin ends within its header.
  std::string text = static_cast<const char*>(image);
  if (text.starts_with("\177ELF"))
    return std::getenv("STAND_IN_REFUSES") ? CUDA_ERROR_INVALID_IMAGE : give(module, &gpu);
  int version = 0;
  cuDriverGetVersion(&version);
  double newest_ptx = version < 13000 ? 8.0 : 9.0;
  if (std::stod(text.substr(text.find(".version ") + 9)) > newest_ptx) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  return std::stoi(text.substr(text.find(".target sm_") + 11)) > capability() ? CUDA_ERROR_INVALID_PTX
                                                                              : give(module, &gpu);
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) {
  static std::map<std::string, Function> functions = {
      {"halve_in_clusters", {.cluster = 4, .grid_counts_clusters = true}},
      {"halve_in_large_clusters", {.cluster = 16}}};
  functions[name].name = name;
  functions[name].thread = kernel_named(name);
  return kernel_named(name) ? give(function, &functions[name]) : CUDA_ERROR_NOT_FOUND;
}
CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* size, CUmodule, const char* name) {
  if (std::strcmp(name, "fuel") != 0) return CUDA_ERROR_NOT_FOUND;
  give(address, &gpu.fuel);
  return give(size, gpu.mapped[*address] = sizeof gpu.fuel);
}
CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute which, int value) {
  Function& function = *reinterpret_cast<Function*>(handle);
  if (which == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) return give(&function.allows_large_clusters, value);
  bool is_valid = which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= 227 << 10;
  return is_valid ? give(&function.most_shared_bytes, value) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction handle, void**, void** extra) {
  unsigned blocks = config->gridDimX;
  unsigned threads = config->blockDimX;
  const Function& function = *reinterpret_cast<Function*>(handle);
  if (threads > 1024 || blocks == 0 || config->gridDimY > 65535 || config->sharedMemBytes > function.most_shared_bytes)
    return CUDA_ERROR_INVALID_VALUE;
  if (function.grid_counts_clusters) blocks *= function.cluster;
  if (blocks % function.cluster != 0 || (function.cluster > 8 && !function.allows_large_clusters))
    return CUDA_ERROR_INVALID_CLUSTER_SIZE;
  std::vector<uint64_t> words(4);
  if (extra) std::memcpy(words.data(), extra[1], *static_cast<size_t*>(extra[3]));
  return submit([=] {
    int slowest = 0;
    for (unsigned i = 0; i < blocks * threads; ++i)
      slowest = std::max(slowest, (*function.thread)(words.data(), static_cast<int>(i)));
    gpu.microseconds += (100 + 300 * slowest) * std::uniform_real_distribution(0.999, 1.001)(gpu.noise);
  });
}

// For the recorder.
extern "C" CUresult cuFuncGetName(const char** name, CUfunction handle) {
  return give(name, reinterpret_cast<Function*>(handle)->name.c_str());
}
CUresult cuFuncGetModule(CUmodule* module, CUfunction) { return give(module, &gpu); }
CUresult cuCtxSynchronize() { return gpu.error; }
CUresult cuCtxGetDevice(CUdevice* device) { return give(device, 0); }
CUresult cuMemGetAddressRange(CUdeviceptr*, size_t*, CUdeviceptr) { return CUDA_ERROR_NOT_FOUND; }
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) { return cuMemcpyDtoHAsync(to, from, size, nullptr); }

CUresult cuEventCreate(CUevent* event, unsigned) { return give(event, new double); }
CUresult cuEventDestroy(CUevent event) { return destroy<double>(event); }
CUresult cuEventRecord(CUevent event, CUstream) { return give(reinterpret_cast<double*>(event), gpu.microseconds); }
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent stop) {
  return give(milliseconds, (*reinterpret_cast<double*>(stop) - *reinterpret_cast<double*>(start)) / 1000);
}

CUresult cuStreamBeginCapture(CUstream, CUstreamCaptureMode) { return give(&gpu.capture, new std::vector<Work>); }
CUresult cuStreamEndCapture(CUstream, CUgraph* graph) { return give(graph, std::exchange(gpu.capture, nullptr)); }
CUresult cuGraphDestroy(CUgraph graph) { return destroy<std::vector<Work>>(graph); }
CUresult cuGraphExecDestroy(CUgraphExec graph) { return destroy<std::vector<Work>>(graph); }
CUresult cuGraphInstantiateWithFlags(CUgraphExec* instance, CUgraph graph, unsigned long long) {
  return give(instance, new std::vector<Work>(*reinterpret_cast<std::vector<Work>*>(graph)));
}
CUresult cuGraphLaunch(CUgraphExec graph, CUstream) {
  for (const Work& work : *reinterpret_cast<std::vector<Work>*>(graph)) submit(work);
  return CUDA_SUCCESS;
}

// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name,
// performance-no-int-to-ptr, readability-non-const-parameter)
