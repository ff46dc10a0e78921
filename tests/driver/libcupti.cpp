// A stand-in for CUPTI. program.cpp tells it of each call, where NVIDIA's learns of them from the driver.
#include "tests/driver/libcupti.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

namespace {

constexpr std::array<std::string_view, 9> names = {"",
                                                   "cuLaunchKernel",
                                                   "cuLaunchKernel_ptsz",
                                                   "cuModuleLoadData",
                                                   "cuModuleGetFunction",
                                                   "cuModuleGetGlobal_v2",
                                                   "cuMemMap",
                                                   "cuMemAlloc_v2",
                                                   "cuMemFree_v2"};

struct Subscriber {
  CUpti_CallbackFunc callback = nullptr;
  void* data = nullptr;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> enabled;

  void tell(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* what) const {
    if (enabled.contains({domain, id})) callback(data, domain, id, what);
  }
} subscriber;

}  // namespace

// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name): as in cupti.h.
CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void* data) {
  if (subscriber.callback) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  subscriber = {callback, data};
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  subscriber.enabled.emplace(domain, id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain, uint32_t id, const char** name) {
  if (id >= names.size()) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = names.at(id).data();  // NOLINT(bugprone-suspicious-stringview-data-usage): each is a literal.
  return CUPTI_SUCCESS;
}
// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name)

void traced(const char* name, const void* parameters, const std::function<CUresult()>& call) {
  auto id = static_cast<CUpti_CallbackId>(std::ranges::find(names, name) - names.begin());
  CUresult result = CUDA_SUCCESS;
  CUpti_CallbackData data{CUPTI_API_ENTER, name, parameters, &result};
  subscriber.tell(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  result = call();
  data.callbackSite = CUPTI_API_EXIT;
  subscriber.tell(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}

void announce_cubin(std::string_view cubin) {
  static uint32_t count = 0;
  CUpti_ModuleResourceData module{++count, cubin.size(), cubin.data()};
  CUpti_ResourceData resource{.resourceDescriptor = &module};
  subscriber.tell(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &resource);
}
