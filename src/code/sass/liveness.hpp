#pragma once

#include "code/sass/listing.hpp"

namespace ptxlab::sass {

// What `nvdisasm -plr` gives, in a time that grows with the code and not with its square. There is none for code that
// calls, jumps by a table, or has an instruction whose registers are not known exactly.
std::optional<Liveness> liveness_of(const Listing& listing);

}  // namespace ptxlab::sass
