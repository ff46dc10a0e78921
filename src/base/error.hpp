#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>

#include "ptxlab/error.hpp"

namespace ptxlab {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, with fmt's slow-to-compile half built only once, in format.cpp.
template <class... Args>
std::string sformat(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

// Bad input or a missing tool. The message starts with the place in the user's input, where there is one.
class Error : public CommandError {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<const Args&...> pattern, const Args&... arguments)
      : CommandError(format_arguments(pattern, fmt::make_format_args(arguments...))) {}
};

// States an invariant. It is checked in every build: to stop is better than to give a wrong verdict.
#define PTXLAB_ASSERT(condition) ((condition) ? void() : ::ptxlab::fail_assertion(#condition, __FILE_NAME__, __LINE__))
[[noreturn]] void fail_assertion(const char* condition, const char* file, int line);

}  // namespace ptxlab
