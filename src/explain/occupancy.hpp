#pragma once

#include "binary/arch.hpp"
#include "explain/explanation.hpp"
#include "load/resources.hpp"

namespace ptxlab::explain {

// At this block size; with 0, at the launch bound or else the best size. Empty for an architecture that we do not know.
std::optional<Occupancy> occupancy_of(binary::Arch arch, const load::Resources& resources, int block = 0,
                                      int64_t dynamic_shared_bytes = 0);

}  // namespace ptxlab::explain
