#include "support/location.hpp"

#include "support/text.hpp"

namespace ptxlab {

bool is_system_header(const std::string& path) {
  return path.starts_with("/usr/include/") || path.starts_with("/usr/lib/") || contains(path, "/bin/../include/") ||
         contains(path, "/bin/..//include/") || contains(path, "-linux/include/") ||
         (path.starts_with("/usr/local/cuda") && contains(path, "/include/"));
}

}  // namespace ptxlab
