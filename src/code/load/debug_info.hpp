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
  Layout result;
};

// The names and types that the compiler recorded, by stable symbol.
struct DebugInfo {
  std::map<std::string, DebugFunction> functions;
  std::map<std::string, DebugVariable> variables;  // for an array, the type is its element's
  std::string image;                               // that it was read from
};

// Empty for a file without DWARF.
DebugInfo read_debug_info(std::string elf_image);

// The DWARF of a host program that was linked at fixed addresses. One thread at a time may use it.
class HostDebugInfo {
 public:
  explicit HostDebugInfo(std::string elf_image);

  SourceLine line_at(uint64_t address) const;
  // Of the function that starts there. A reference stands as what it refers to, with `&` after the type's name.
  std::optional<DebugFunction> function_at(uint64_t address) const;

 private:
  std::shared_ptr<struct OpenDwarf> file_;
};

}  // namespace ptxlab::load
