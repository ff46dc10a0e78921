#include "engine/gpu/context.hpp"

#include "base/error.hpp"
#include "base/scalar.hpp"
#include "code/binary/cubin.hpp"
#include "model/inputs.hpp"

namespace ptxlab::gpu {
namespace {

// As PTX, so that the driver compiles it for whichever GPU this is.
constexpr const char* helper_ptx = R"(
.address_size 64
.visible .entry empty() { ret; }
.visible .entry copy(.param .u64 to, .param .u64 from, .param .u64 count) {
  .reg .b32 %thread, %block, %size, %a, %b, %c, %d;
  .reg .b64 %index, %count, %to, %from;
  .reg .pred %outside;
  mov.u32 %thread, %tid.x;
  mov.u32 %block, %ctaid.x;
  mov.u32 %size, %ntid.x;
  cvt.u64.u32 %index, %thread;
  mad.wide.u32 %index, %block, %size, %index;
  ld.param.u64 %count, [count];
  setp.ge.u64 %outside, %index, %count;
  @%outside ret;
  ld.param.u64 %to, [to];
  ld.param.u64 %from, [from];
  mad.lo.u64 %to, %index, 16, %to;
  mad.lo.u64 %from, %index, 16, %from;
  ld.global.v4.b32 {%a, %b, %c, %d}, [%from];
  st.global.v4.b32 [%to], {%a, %b, %c, %d};
  ret;
}
.visible .entry flag_difference(.param .u64 first, .param .u64 second, .param .u64 count, .param .u64 flag) {
  .reg .b32 %thread, %block, %size, %blocks, %a, %b;
  .reg .b64 %index, %count, %first, %second, %address;
  .reg .pred %outside, %same;
  mov.u32 %thread, %tid.x;
  mov.u32 %block, %ctaid.x;
  mov.u32 %size, %ntid.x;
  mov.u32 %blocks, %nctaid.x;
  cvt.u64.u32 %index, %thread;
  mad.wide.u32 %index, %block, %size, %index;
  ld.param.u64 %first, [first];
  ld.param.u64 %second, [second];
  ld.param.u64 %count, [count];
next:
  setp.ge.u64 %outside, %index, %count;
  @%outside ret;
  add.u64 %address, %first, %index;
  ld.global.u8 %a, [%address];
  add.u64 %address, %second, %index;
  ld.global.u8 %b, [%address];
  mad.wide.u32 %index, %blocks, %size, %index;
  setp.eq.u32 %same, %a, %b;
  @%same bra next;
  ld.param.u64 %address, [flag];
  st.volatile.global.u32 [%address], 1;
  ret;
}
.visible .entry flag_ones(.param .u64 start, .param .u32 step, .param .u32 mask, .param .u64 count, .param .u64 flag) {
  .reg .b32 %thread, %block, %size, %blocks, %step, %mask, %bits;
  .reg .b64 %index, %count, %start, %address;
  .reg .pred %outside, %lacks_some;
  mov.u32 %thread, %tid.x;
  mov.u32 %block, %ctaid.x;
  mov.u32 %size, %ntid.x;
  mov.u32 %blocks, %nctaid.x;
  cvt.u64.u32 %index, %thread;
  mad.wide.u32 %index, %block, %size, %index;
  ld.param.u64 %start, [start];
  ld.param.u32 %step, [step];
  ld.param.u32 %mask, [mask];
  ld.param.u64 %count, [count];
next:
  setp.ge.u64 %outside, %index, %count;
  @%outside ret;
  cvt.u64.u32 %address, %step;
  mad.lo.u64 %address, %index, %address, %start;
  ld.global.u16 %bits, [%address];
  and.b32 %bits, %bits, %mask;
  mad.wide.u32 %index, %blocks, %size, %index;
  setp.ne.u32 %lacks_some, %bits, %mask;
  @%lacks_some bra next;
  ld.param.u64 %address, [flag];
  st.volatile.global.u32 [%address], 1;
  ret;
}
)";

constexpr int oldest_driver = 12000;
constexpr int64_t largest_portable_cluster = 8;

CUdevice device_at(int index) {
  CUdevice device = 0;
  CUDA_CHECKED(cuDeviceGet, &device, index);
  return device;
}

DeviceInfo describe(int index, const std::string& driver) {
  CUdevice device = device_at(index);
  auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    CUDA_CHECKED(cuDeviceGetAttribute, &value, which, device);
    return value;
  };
  std::array<char, 256> name{};
  CUDA_CHECKED(cuDeviceGetName, name.data(), name.size() - 1, device);
  size_t memory = 0;
  CUDA_CHECKED(cuDeviceTotalMem, &memory, device);

  CUuuid id{};
  CUDA_CHECKED(cuDeviceGetUuid, &id, device);
  std::string uuid = "GPU";
  for (int at = 0; at < 16; ++at)
    uuid += sformat("{}{:02x}", at == 0 || (at >= 4 && at <= 10 && at % 2 == 0) ? "-" : "",
                    static_cast<unsigned char>(id.bytes[at]));
  return {index,
          name.data(),
          10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
              attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          static_cast<uint64_t>(attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)),
          memory,
          driver,
          uuid};
}

CUmodule link_and_load(std::string image) {
  CUlinkState linker = nullptr;
  CUDA_CHECKED(cuLinkCreate, 0, nullptr, nullptr, &linker);
  std::shared_ptr<void> owner(linker, [linker](void*) { PTXLAB_DRIVER(cuLinkDestroy)(linker); });
  CUDA_CHECKED(cuLinkAddData, linker, CU_JIT_INPUT_CUBIN, image.data(), image.size(), "kernel", 0, nullptr, nullptr);
  void* linked = nullptr;
  size_t size = 0;
  CUDA_CHECKED(cuLinkComplete, linker, &linked, &size);
  CUmodule module = nullptr;
  CUDA_CHECKED(cuModuleLoadData, &module, linked);
  return module;
}

}  // namespace

std::vector<DeviceInfo> list_devices() {
  int version = 0;
  CUDA_CHECKED(cuDriverGetVersion, &version);
  std::string driver = sformat("{}.{}", version / 1000, version % 1000 / 10);
  if (version < oldest_driver)
    throw FaultError(
        {Fault::Kind::other,
         sformat("the NVIDIA driver is for CUDA {}, and ptxlab needs one for 12.0 or later (525.60)", driver)});
  CUDA_CHECKED(cuInit, 0);
  int count = 0;
  CUDA_CHECKED(cuDeviceGetCount, &count);
  std::vector<DeviceInfo> devices(count);
  for (int index = 0; index < count; ++index) devices[index] = describe(index, driver);
  return devices;
}

Context::Context(const DeviceInfo& info) : info_(info), device_(device_at(info.index)), pool_(device_) {
  CUcontext context = nullptr;
  CUDA_CHECKED(cuDevicePrimaryCtxRetain, &context, device_);
  CUDA_CHECKED(cuCtxSetCurrent, context);
  CUDA_CHECKED(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
}

CUmodule Context::load(const ModuleRef& module) {
  CUmodule& loaded = modules_[module];
  if (loaded) return loaded;
  if (binary::Cubin(Bytes("cubin", module->cubin)).is_relocatable())
    loaded = link_and_load(module->cubin);
  else
    CUDA_CHECKED(cuModuleLoadData, &loaded, module->cubin.data());
  return loaded;
}

CUfunction Context::helper(const char* name) {
  if (!helpers_) {
    std::string ptx = sformat(".version 7.0\n.target sm_{}{}", info_.capability < 75 ? 50 : 75, helper_ptx);
    CUDA_CHECKED(cuModuleLoadData, &helpers_, ptx.c_str());
  }
  CUfunction found = nullptr;
  CUDA_CHECKED(cuModuleGetFunction, &found, helpers_, name);
  return found;
}

const Context::Variable& Context::variable(const VariableBinding& binding) {
  std::pair key(binding.module, binding.symbol);
  if (auto known = variables_.find(key); known != variables_.end()) return known->second;
  CUdeviceptr address = 0;
  size_t size = 0;
  CUDA_CHECKED(cuModuleGetGlobal, &address, &size, load(binding.module), binding.symbol.c_str());
  return variables_[key] = {address, download(address, size)};
}

BoundOperation Context::bind(const Operation& operation, const std::vector<uint64_t>& starts) {
  auto resolve = [&](const Address& address) {
    return starts.at(address.buffer) + static_cast<uint64_t>(address.offset);
  };
  if (const auto* copy = std::get_if<Copy>(&operation))
    return BoundCopy{resolve(copy->to), resolve(copy->from), copy->bytes};
  if (const auto* fill = std::get_if<Fill>(&operation)) return BoundFill{resolve(fill->to), fill->bytes, fill->value};
  const auto& launch = std::get<Launch>(operation);
  BoundLaunch bound{nullptr,           launch.grid,    launch.block,         launch.shared_bytes,
                    launch.parameters, launch.cluster, launch.is_cooperative};
  CUDA_CHECKED(cuModuleGetFunction, &bound.function, load(launch.kernel->module), launch.kernel->symbol.c_str());
  set_pointers(bound.parameters, launch.pointers, starts);
  const Shape& cluster = launch.kernel->cluster;
  for (size_t axis = 0; axis < 3 && launch.kernel->grid_counts_clusters; ++axis)
    bound.grid.at(axis) /= cluster.at(axis);
  if (std::max(volume(cluster), volume(launch.cluster)) > largest_portable_cluster)
    CUDA_CHECKED(cuFuncSetAttribute, bound.function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  // Only ever raised, since another launch of the same kernel may already be bound.
  if (int64_t& limit = shared_limits_[bound.function]; launch.shared_bytes > limit) {
    CUDA_CHECKED(cuFuncSetAttribute, bound.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                 static_cast<int>(launch.shared_bytes));
    limit = launch.shared_bytes;
  }
  return bound;
}

void Context::enqueue(BoundOperation& operation) const {
  if (const auto* copy = std::get_if<BoundCopy>(&operation)) {
    CUDA_CHECKED(cuMemcpyDtoDAsync, copy->to, copy->from, copy->bytes, stream_);
    return;
  }
  if (const auto* fill = std::get_if<BoundFill>(&operation)) {
    CUDA_CHECKED(cuMemsetD8Async, fill->to, fill->value, fill->bytes, stream_);
    return;
  }
  auto& launch = std::get<BoundLaunch>(operation);
  size_t size = launch.parameters.size();
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's keys are small numbers cast to pointers.
  std::array<void*, 5> extra = {CU_LAUNCH_PARAM_BUFFER_POINTER, launch.parameters.data(), CU_LAUNCH_PARAM_BUFFER_SIZE,
                                &size, CU_LAUNCH_PARAM_END};
  auto narrow = [](int64_t number) { return static_cast<unsigned>(number); };
  std::array<CUlaunchAttribute, 2> attributes{};
  CUlaunchConfig config{narrow(launch.grid[0]),      narrow(launch.grid[1]),
                        narrow(launch.grid[2]),      narrow(launch.block[0]),
                        narrow(launch.block[1]),     narrow(launch.block[2]),
                        narrow(launch.shared_bytes), stream_,
                        attributes.data(),           0};
  auto add = [&](CUlaunchAttributeID id) -> CUlaunchAttributeValue& {
    attributes.at(config.numAttrs).id = id;
    return attributes.at(config.numAttrs++).value;
  };
  if (volume(launch.cluster) > 1)
    add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {narrow(launch.cluster[0]), narrow(launch.cluster[1]),
                                                             narrow(launch.cluster[2])};
  if (launch.is_cooperative) add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
  CUDA_CHECKED(cuLaunchKernelEx, &config, launch.function, nullptr, size == 0 ? nullptr : extra.data());
}

void Context::fill(uint64_t address, uint64_t size, const std::string& pattern) const {
  if (size == 0 || pattern.empty()) return;
  if (pattern.size() == 1) {
    CUDA_CHECKED(cuMemsetD8Async, address, pattern[0], size, stream_);
    return;
  }
  uint64_t filled = std::min<uint64_t>(size, pattern.size());
  CUDA_CHECKED(cuMemcpyHtoDAsync, address, pattern.data(), filled, stream_);
  for (; filled < size; filled *= 2)
    CUDA_CHECKED(cuMemcpyDtoDAsync, address + filled, address, std::min(filled, size - filled), stream_);
}

void Context::upload(const Buffer& buffer, uint64_t address, const std::vector<uint64_t>& starts) const {
  fill(address, buffer.size, buffer.pattern);
  for (const auto& [offset, bytes] : buffer.patches) fill(address + offset, bytes.size(), bytes);
  for (const auto& [position, target] : buffer.pointers) {
    std::string bytes(sizeof(uint64_t), '\0');
    set_pointers(bytes, {{0, target}}, starts);
    fill(address + position, bytes.size(), bytes);
  }
}

std::string Context::initial_content(const Workload& workload, const VariableBinding& binding) {
  // Each side's module may give the variable another size.
  Buffer buffer = workload.buffers.at(binding.buffer);
  const std::string& as_compiled = variable(binding).as_compiled;
  buffer.size = as_compiled.size();
  if (buffer.pattern.empty()) buffer.pattern = as_compiled;
  return buffer.initial_content();
}

void Context::set_variables(const Workload& workload, const Side& side, std::vector<uint64_t>& starts) {
  for (const VariableBinding& binding : side.variables) {
    starts.at(binding.buffer) = variable(binding).address;
    std::string content = initial_content(workload, binding);
    set_pointers(content, workload.buffers[binding.buffer].pointers, starts);
    fill(starts[binding.buffer], content.size(), content);
  }
}

std::string Context::download(uint64_t address, uint64_t size) const {
  std::string content(size, '\0');
  if (size > 0) CUDA_CHECKED(cuMemcpyDtoHAsync, content.data(), address, size, stream_);
  wait();
  return content;
}

char* Context::staging_area(uint64_t size) {
  if (!staging_area_) CUDA_CHECKED(cuMemHostAlloc, &staging_area_, size, 0);
  return static_cast<char*>(staging_area_);
}

void Context::wait() const { CUDA_CHECKED(cuStreamSynchronize, stream_); }

Owned<CUevent> Context::record_event() const {
  CUevent event = nullptr;
  CUDA_CHECKED(cuEventCreate, &event, CU_EVENT_DEFAULT);
  Owned<CUevent> owned(event);
  CUDA_CHECKED(cuEventRecord, event, stream_);
  return owned;
}

double Context::seconds_between(CUevent start, CUevent stop) {
  float milliseconds = 0;
  // cuda.h renames this to a version that came only with CUDA 12.8. Every driver has the first.
  static auto* const elapsed =
      reinterpret_cast<CUresult (*)(float*, CUevent, CUevent)>(driver_symbol("cuEventElapsedTime"));
  check(elapsed(&milliseconds, start, stop), "cuEventElapsedTime");
  return milliseconds * 1e-3;
}

}  // namespace ptxlab::gpu
