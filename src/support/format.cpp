#define FMT_HEADER_ONLY
#include <fmt/format.h>

#include "support/format.hpp"

namespace ptxlab {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace ptxlab
