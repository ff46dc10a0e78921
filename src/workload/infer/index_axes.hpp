#pragma once

#include "workload/infer/signature.hpp"

namespace ptxlab::infer {

// Notes the axes of the block and of the grid along which the kernel shares out its work.
void find_index_axes(const load::Kernel& kernel, KernelInterface& interface);

}  // namespace ptxlab::infer
