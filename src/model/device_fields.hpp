#pragma once

#include "model/device.hpp"

// For base/json.hpp; both the worker's messages and saved results hold these.
namespace ptxlab {

void fields(auto& v, SourceLine& x) {
  v.unless_empty("file", x.file);
  v("line", x.line);
}

void fields(auto& v, Site& x) {
  v("block", x.block);
  v("thread", x.thread);
  fields(v, x.source);
}

void fields(auto& v, Fault& x) {
  v("kind", x.kind);
  v("message", x.message);
  v.unless_empty("buffer", x.buffer);
  v("threads", x.sites);
  v("of_host", x.is_of_host);
}
void fields(auto& v, DeviceInfo& x) {
  v("index", x.index);
  v("name", x.name);
  v("capability", x.capability);
  v("multiprocessors", x.multiprocessors);
  v("l2_bytes", x.l2_bytes);
  v("memory_bytes", x.memory_bytes);
  v("driver", x.driver);
  v.unless_empty("uuid", x.uuid);
  v.unless_empty("host", x.host);
}

}  // namespace ptxlab
