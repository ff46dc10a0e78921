#pragma once

namespace ptxlab {

const char* version();

}  // namespace ptxlab
