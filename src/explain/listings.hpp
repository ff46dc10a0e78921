#pragma once

#include "explain/explanation.hpp"
#include "load/kernel.hpp"
#include "sass/liveness.hpp"

namespace ptxlab::explain {

// The kernel's PTX and SASS, each instruction with its line and its meaning. `liveness` may be empty.
Listings listings_of(const load::Kernel& kernel, const sass::Liveness& liveness);

}  // namespace ptxlab::explain
