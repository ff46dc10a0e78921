#pragma once

#include "gpu/requests.hpp"

namespace ptxlab::gpu {

// For support/json.hpp; both the worker's messages and saved results hold this.
void fields(auto& v, DeviceInfo& x) {
  v("index", x.index);
  v("name", x.name);
  v("capability", x.capability);
  v("multiprocessors", x.multiprocessors);
  v("l2_bytes", x.l2_bytes);
  v("memory_bytes", x.memory_bytes);
  v("driver", x.driver);
}

}  // namespace ptxlab::gpu
