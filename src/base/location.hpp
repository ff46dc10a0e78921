#pragma once

#include <compare>
#include <map>
#include <string>

#include "base/text.hpp"

namespace ptxlab {

struct SourceLine {
  std::string file;
  int line = 0;  // 0 when unknown

  auto operator<=>(const SourceLine&) const = default;
};

// "line 12", or in a header "line 12 of tile.cuh".
std::string line_text(const SourceLine& source);

// nvcc writes a quotation mark or a line break in a file's name into the PTX as it is, which ptxas then cannot read. So
// the compiler is told a name without them.
std::string name_for_compiler(const std::string& path);
// The path that a name in PTX or in a cubin stands for, with that and the compiler's own escapes undone.
std::string recorded_path(const std::string& name);
std::string without_stand_ins(const std::string& text);

// Code inlined from these headers is shown at the user's line that called it.
bool is_system_header(const std::string& path);

// Lines of source files, read when first asked for.
class SourceFiles {
 public:
  // Empty if the line cannot be had.
  std::string line(const SourceLine& place);

 private:
  std::map<std::string, Strings> files_;
};

}  // namespace ptxlab
