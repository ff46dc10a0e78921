#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>

namespace ptxlab {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, with fmt's slow-to-compile half built only once, in format.cpp.
template <class... Args>
std::string sformat(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

// Bad input or a missing tool. The message starts with the place in the user's input, where there is one.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<const Args&...> pattern, const Args&... arguments)
      : std::runtime_error(format_arguments(pattern, fmt::make_format_args(arguments...))) {}
};

}  // namespace ptxlab
