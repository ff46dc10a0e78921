#pragma once

#include <functional>

#include "cost/profile.hpp"
#include "exec/device.hpp"
#include "toolchain/toolchain.hpp"

namespace ptxlab::cost {

Profile probe(exec::Device& device, const toolchain::Toolchain& tools,
              const std::function<void(const std::string&)>& progress);

}  // namespace ptxlab::cost
