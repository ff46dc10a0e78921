#include "base/error.hpp"

#define FMT_HEADER_ONLY

#include <fmt/format.h>

namespace ptxlab {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace ptxlab
