#pragma once

namespace ptxlab::exec {

// The far end of --on: answers requests on the standard streams until they close. It keeps a GPU's worker as its own
// child, so that a kernel's fault costs neither the connection nor the place in the queue.
void relay();

}  // namespace ptxlab::exec
