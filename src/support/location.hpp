#pragma once

#include <compare>
#include <string>

namespace ptxlab {

struct SourceLine {
  std::string file;
  int line = 0;  // 0 when unknown

  auto operator<=>(const SourceLine&) const = default;
};

// Code inlined from these headers is shown at the user's line that called it.
bool is_system_header(const std::string& path);

}  // namespace ptxlab
