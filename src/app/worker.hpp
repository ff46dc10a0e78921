#pragma once

namespace ptxlab::cli {

// Answers requests on the standard streams until they close or the GPU's context is spoilt.
void serve(int device_index);

// The far end of --on: answers requests on the standard streams until they close. It keeps a GPU's worker as its own
// child, so that a kernel's fault costs neither the connection nor the place in the queue.
void relay();

}  // namespace ptxlab::cli
