#include "base/error.hpp"

#define FMT_HEADER_ONLY

#include <fmt/format.h>

namespace ptxlab {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

void fail_assertion(const char* condition, const char* file, int line) {
  throw std::logic_error(sformat("{}:{}: `{}` does not hold, which is a bug in ptxlab", file, line, condition));
}

}  // namespace ptxlab
