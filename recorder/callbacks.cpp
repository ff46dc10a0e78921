// Where CUPTI calls the recorder back.
#include <dlfcn.h>

#include <stdexcept>

#include "recorder/recorder.hpp"

namespace ptxlab::recorder {
namespace {

// The driver's functions have numbers well below this.
constexpr uint32_t most_callbacks = 2048;

struct Watched {
  std::vector<std::function<void(const Call&)>> handlers;
  bool is_per_thread = false;
};

// The recorder's own calls of the driver come back to it too.
thread_local bool is_inside = false;

void on_resource(CUpti_CallbackId id, const CUpti_ResourceData* resource) {
  const auto* module = resource ? static_cast<const CUpti_ModuleResourceData*>(resource->resourceDescriptor) : nullptr;
  if (!module) return;
  if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING)
    forget_cubin(module->moduleId);
  else if (module->pCubin)
    note_cubin(module->moduleId, {module->pCubin, module->cubinSize});
}

void on_callback(void* table, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    on_resource(id, static_cast<const CUpti_ResourceData*>(data));
    return;
  }
  if (is_inside || id >= most_callbacks) return;
  const Watched& watched = static_cast<const Watched*>(table)[id];
  const auto& given = *static_cast<const CUpti_CallbackData*>(data);
  Call call{given.functionParams, given.callbackSite == CUPTI_API_EXIT, CUDA_SUCCESS, watched.is_per_thread};
  if (call.has_returned) call.result = *static_cast<const CUresult*>(given.functionReturnValue);
  is_inside = true;
  try {
    for (const auto& handle : watched.handlers) handle(call);
  } catch (const std::exception& error) {
    give_up(error.what());
  }
  is_inside = false;
}

// A process can use only one copy, so the program's own goes first.
void* open_cupti(const std::string& path) {
  constexpr std::array names = {"libcupti.so.13", "libcupti.so.12"};
  for (const char* name : names)
    if (void* loaded = ::dlopen(name, RTLD_NOW | RTLD_NOLOAD)) return loaded;
  if (void* loaded = path.empty() ? nullptr : ::dlopen(path.c_str(), RTLD_NOW)) return loaded;
  for (const char* name : names)
    if (void* loaded = ::dlopen(name, RTLD_NOW)) return loaded;
  throw std::runtime_error(
      "CUPTI was not found: install ptxlab's [cuda] extra or the CUDA toolkit, or set PTXLAB_CUPTI to libcupti.so");
}

void* cupti = nullptr;
CUpti_SubscriberHandle subscriber = nullptr;

}  // namespace

void* cupti_function(const char* name) { return ::dlsym(cupti, name); }

void subscribe(const std::string& cupti_path) {
  Handlers handlers;
  watch_allocations(handlers);
  watch_code(handlers);
  watch_launches(handlers);
  if (!cupti) cupti = open_cupti(cupti_path);
  if (!RECORDER_CUPTI(cuptiSubscribe)) throw std::runtime_error("PTXLAB_CUPTI names another library than CUPTI");
  static auto* const table = new Watched[most_callbacks];
  if (auto result = RECORDER_CUPTI(cuptiSubscribe)(&subscriber, on_callback, table); result != CUPTI_SUCCESS)
    throw std::runtime_error("CUPTI gave error " + std::to_string(result) +
                             "; it serves one tool at a time, so stop any profiler, and it must suit the driver");
  auto* enable = RECORDER_CUPTI(cuptiEnableCallback);
  for (auto id : {CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING})
    enable(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
  for (uint32_t id = 1; id < most_callbacks; ++id) {
    const char* found = nullptr;
    if (RECORDER_CUPTI(cuptiGetCallbackName)(CUPTI_CB_DOMAIN_DRIVER_API, id, &found) != CUPTI_SUCCESS || !found)
      continue;
    std::string name = found;
    table[id] = {{}, name.ends_with("_ptsz")};
    for (auto [each, last] = handlers.equal_range(name.substr(0, name.rfind("_ptsz"))); each != last; ++each)
      table[id].handlers.push_back(each->second);
    if (!table[id].handlers.empty()) enable(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
}

void unsubscribe() {
  RECORDER_CUPTI(cuptiUnsubscribe)(subscriber);
  forget_allocations();
  forget_code();
  forget_launches();
}

void* driver_function(const char* name) {
  static void* const library = ::dlopen("libcuda.so.1", RTLD_NOW);
  void* address = library ? ::dlsym(library, name) : nullptr;
  if (!address)
    throw std::runtime_error(std::string("recording needs a driver for CUDA 12.4 or later, and this one has no ") +
                             name);
  return address;
}

}  // namespace ptxlab::recorder
