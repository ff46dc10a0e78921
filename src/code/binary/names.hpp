#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ptxlab::binary {

// A symbol without the parts that nvcc derives from the file's name and place, which differ between two checkouts.
std::string stable_symbol(std::string_view symbol);

struct KernelName {
  std::string symbol;
  std::string demangled;   // void ns::scale<float>(float*, int)
  std::string name;        // ns::scale<float>
  std::string bare;        // scale
  std::string parameters;  // float*, int
  bool is_mangled = false;

  KernelName() = default;
  explicit KernelName(std::string_view mangled);
  // A bare or qualified name, with or without template arguments; a symbol; or a glob on any of these.
  bool matches(std::string_view pattern) const;
  // True if there are no patterns.
  bool matches_any(const std::vector<std::string>& patterns) const;
};

// Whether `variable` is declared inside the body of `function`.
bool is_local_to(std::string_view variable, std::string_view function);
bool is_function_static(std::string_view variable);
// Without its namespaces, or the function that it is a static of: `tile` for `_ZZ1kE4tile`.
std::string unqualified_name(const std::string& symbol);
// Strings and tables that the compiler made, whose names are just serial numbers.
bool is_unnamed_data(std::string_view symbol);

}  // namespace ptxlab::binary
