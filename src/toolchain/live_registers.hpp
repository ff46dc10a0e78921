#pragma once

#include "binary/cubin.hpp"
#include "sass/liveness.hpp"
#include "toolchain/toolchain.hpp"

namespace ptxlab::toolchain {

using FunctionRef = std::pair<const binary::Cubin*, const binary::Function*>;

// Has nvdisasm analyse just these functions. One that it cannot analyse gets an empty list.
std::map<const binary::Function*, sass::Liveness> live_registers(const Toolchain& tools,
                                                                 const std::vector<FunctionRef>& functions);

}  // namespace ptxlab::toolchain
