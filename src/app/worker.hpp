// `ptxlab worker`, which runs kernels for another ptxlab process and speaks to it over the standard streams.
#pragma once

#include "base/text.hpp"

namespace ptxlab::cli {

// Answers requests until the streams close or the GPU's context is spoilt.
void serve(int device_index);

// The far end of --on. It keeps a GPU's worker as its own child, so that a kernel's fault costs neither the connection
// nor the place in the queue.
void relay(const std::string& program);

// The shared libraries that this program needs beyond glibc, and that --on must copy with it.
Strings own_libraries();

}  // namespace ptxlab::cli
