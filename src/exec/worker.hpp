#pragma once

namespace ptxlab::exec {

// Answers requests on the standard streams until they close or the GPU's context is spoilt.
void serve(int device_index);

}  // namespace ptxlab::exec
