#include "base/version.hpp"

namespace ptxlab {

const char* version() { return PTXLAB_VERSION; }

}  // namespace ptxlab
