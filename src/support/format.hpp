#pragma once

#include <fmt/core.h>

#include <string>

namespace ptxlab {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, with fmt's slow-to-compile half built only once, in format.cpp.
template <class... Args>
std::string sformat(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

}  // namespace ptxlab
