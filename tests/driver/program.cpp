// A program for `record --exec`, on the stand-in driver. Like a framework, it keeps all its arrays in one pool.
//
//   program CUBIN STEP...
//
// A step is KERNEL:N:A:B, which launches a kernel on N elements of the arrays that start A and B kilobytes into the
// pool; `table:N:A:B`, which reaches them through a table of pointers; `crash`; or `wait`.
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <sstream>
#include <vector>

#include "tests/driver/libcupti.hpp"

namespace {

constexpr size_t page_bytes = 2 << 20;
constexpr size_t pool_bytes = 12 * page_bytes;

CUdeviceptr make_pool() {
  CUdeviceptr pool = 0;
  cuMemAddressReserve(&pool, pool_bytes, 0, 0, 0);
  for (cuMemMap_params page{pool, page_bytes}; page.ptr < pool + pool_bytes; page.ptr += page_bytes)
    traced("cuMemMap", &page, [&] { return cuMemMap(page.ptr, page.size, 0, 0, 0); });
  cuMemSetAccess(pool, pool_bytes, nullptr, 0);
  std::vector<int> values(pool_bytes / sizeof(int));
  std::iota(values.begin(), values.end(), -100);
  cuMemcpyHtoDAsync(pool, values.data(), pool_bytes, nullptr);
  return pool;
}

CUmodule load(const char* path) {
  std::ostringstream content;
  content << std::ifstream(path).rdbuf();
  std::string cubin = content.str();
  CUmodule module = nullptr;
  cuModuleLoadData_params given{&module, cubin.data()};
  traced("cuModuleLoadData", &given, [&] {
    announce_cubin(cubin);
    return cuModuleLoadData(&module, cubin.data());
  });
  return module;
}

void launch(CUmodule module, const std::string& name, unsigned n, std::vector<uint64_t> words) {
  CUfunction function = nullptr;
  cuModuleGetFunction_params wanted{&function, module, name.c_str()};
  traced("cuModuleGetFunction", &wanted, [&] { return cuModuleGetFunction(&function, module, name.c_str()); });
  words.push_back(n);
  size_t size = words.size() * sizeof(uint64_t) - sizeof(unsigned);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's keys are small numbers cast to pointers.
  std::array<void*, 5> extra = {CU_LAUNCH_PARAM_BUFFER_POINTER, words.data(), CU_LAUNCH_PARAM_BUFFER_SIZE, &size};
  CUlaunchConfig config{(n + 127) / 128, 1, 1, 128, 1, 1};
  cuLaunchKernel_params given{function, config.gridDimX, 1, 1, 128, 1, 1, 0, nullptr, nullptr, extra.data()};
  traced("cuLaunchKernel_ptsz", &given, [&] { return cuLaunchKernelEx(&config, function, nullptr, extra.data()); });
}

}  // namespace

int main(int count, char** arguments) {
  if (const char* path = std::getenv("CUDA_INJECTION64_PATH"))
    reinterpret_cast<int (*)()>(::dlsym(::dlopen(path, RTLD_NOW), "InitializeInjection"))();
  CUmodule module = load(arguments[1]);
  CUdeviceptr pool = make_pool();
  for (const std::string& step : std::vector<std::string>(arguments + 2, arguments + count)) {
    std::puts(step.c_str());
    std::fflush(stdout);
    if (step == "crash") std::raise(SIGKILL);
    if (step == "wait") ::pause();
    std::istringstream fields(step);
    auto next = [&] {
      std::string field;
      std::getline(fields, field, ':');
      return field;
    };
    std::string name = next();
    unsigned n = std::stoul(next());
    std::vector<uint64_t> arrays = {pool + 1024 * std::stoul(next()), pool + 1024 * std::stoul(next())};
    if (name == "table") cuMemcpyHtoDAsync(pool + pool_bytes - 1024, arrays.data(), 2 * sizeof(uint64_t), nullptr);
    if (name == "table") arrays = {pool + pool_bytes - 1024};
    launch(module, name == "table" ? "quarter_by_table" : name, n, arrays);
  }
}
