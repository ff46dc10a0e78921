#pragma once

#include <map>

#include "base/layout.hpp"
#include "base/location.hpp"

namespace ptxlab::load {

struct DebugVariable {
  std::string name;
  Layout type;
  int line = 0;
  bool is_array = false;
};

struct DebugFunction {
  std::string name;
  int line = 0;
  std::vector<DebugVariable> parameters;
  std::vector<DebugVariable> locals;
};

// The names and types that the compiler recorded, by stable symbol.
struct DebugInfo {
  std::map<std::string, DebugFunction> functions;
  std::map<std::string, DebugVariable> variables;  // for an array, the type is its element's
};

// Empty for a file without DWARF.
DebugInfo read_debug_info(std::string elf_image);

}  // namespace ptxlab::load
