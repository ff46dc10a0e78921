#pragma once

#include <stdexcept>

#include "support/format.hpp"

namespace ptxlab {

// Bad input or a missing tool. The message starts with the place in the user's input, where there is one.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<const Args&...> pattern, const Args&... arguments)
      : std::runtime_error(format_arguments(pattern, fmt::make_format_args(arguments...))) {}
};

}  // namespace ptxlab
