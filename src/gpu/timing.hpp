#pragma once

#include "gpu/context.hpp"

namespace ptxlab::gpu {

TimingResult time_pair(Context& context, const TimingRequest& request);

}  // namespace ptxlab::gpu
