#include "code/binary/names.hpp"

#include <cxxabi.h>

#include <memory>

#include "base/text.hpp"

namespace ptxlab::binary {
namespace {

constexpr auto npos = std::string::npos;

// Replaces each length-prefixed name that starts with `marker`. The name's tail can end in digits that run into the
// next length, so only the prefix tells where it stops.
void replace_counted_names(std::string& symbol, std::string_view marker, std::string_view replacement) {
  for (size_t at = symbol.find(marker); at != npos; at = symbol.find(marker, at + 1)) {
    // The digits before the marker may begin with the end of an earlier name: take the shortest length that fits.
    for (size_t digits = 2; digits <= 3 && digits <= at && is_digit(symbol[at - digits]); ++digits) {
      auto length = static_cast<size_t>(parse_integer(symbol.substr(at - digits, digits)).value_or(0));
      if (length < marker.size() + 12 || at + length > symbol.size()) continue;
      symbol.replace(at - digits, digits + length, replacement);
      break;
    }
  }
}

// __nv_static_<length>__<hash>_<file>_<id>_<name>
std::string_view without_static_prefix(std::string_view symbol) {
  constexpr std::string_view prefix = "__nv_static_";
  if (!symbol.starts_with(prefix)) return symbol;
  size_t digits_end = symbol.find('_', prefix.size());
  if (digits_end == npos) return symbol;
  auto length =
      static_cast<size_t>(parse_integer(symbol.substr(prefix.size(), digits_end - prefix.size())).value_or(0));
  return length > 0 && length < symbol.size() && digits_end + length + 2 < symbol.size()
             ? symbol.substr(digits_end + length + 2)
             : symbol;
}

std::string demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  std::unique_ptr<char, decltype(&std::free)> text(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                   std::free);
  return text ? text.get() : symbol;
}

// The position of the bracket that matches the one that ends `text`.
size_t opening_bracket(std::string_view text, char open, char close) {
  int depth = 0;
  for (size_t at = text.size(); at-- > 0;) {
    if (text[at] == close) ++depth;
    if (text[at] == open && --depth == 0) return at;
  }
  return npos;
}

std::string_view without_template_arguments(std::string_view name) {
  return name.ends_with('>') ? name.substr(0, opening_bracket(name, '<', '>')) : name;
}

}  // namespace

std::string stable_symbol(std::string_view symbol) {
  std::string stable(without_static_prefix(symbol));
  replace_counted_names(stable, "_GLOBAL__N__", "12_GLOBAL__N_1");
  replace_counted_names(stable, "_INTERNAL_", "9_INTERNAL");
  return stable;
}

KernelName::KernelName(std::string_view mangled) : symbol(mangled) {
  demangled = replace_all(demangle(stable_symbol(mangled)), "_INTERNAL::", "");
  size_t open = demangled.ends_with(')') ? opening_bracket(demangled, '(', ')') : npos;
  is_mangled = open != npos;
  name = demangled.substr(0, open);
  if (is_mangled) parameters = demangled.substr(open + 1, demangled.size() - open - 2);
  if (name.starts_with("void ")) name.erase(0, 5);
  name = replace_all(name, "(anonymous namespace)::", "");
  bare = without_template_arguments(name);
  if (size_t scope = bare.rfind("::"); scope != npos) bare.erase(0, scope + 2);
}

bool KernelName::matches(std::string_view pattern) const {
  auto tight = [](std::string_view text) { return replace_all(std::string(text), " ", ""); };
  std::string wanted = tight(pattern);
  std::string_view qualified = without_template_arguments(name);
  std::string unqualified = bare + name.substr(qualified.size());
  // The demangler writes the template argument 256 as 256u or 256l.
  std::string plain_numbers;
  for (char c : unqualified)
    if ((c != 'u' && c != 'l') || plain_numbers.empty() || !is_digit(plain_numbers.back())) plain_numbers += c;
  return std::ranges::any_of(std::initializer_list<std::string_view>{bare, qualified, name, unqualified, plain_numbers,
                                                                     demangled, name + "(" + parameters + ")", symbol},
                             [&](std::string_view form) { return glob_match(wanted, tight(form)); });
}

bool KernelName::matches_any(const Strings& patterns) const {
  return patterns.empty() ||
         std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches(pattern); });
}

bool is_local_to(std::string_view variable, std::string_view function) {
  std::string scope = stable_symbol(function);
  scope = scope.starts_with("_Z") ? scope.substr(2) : std::to_string(scope.size()) + scope;
  return stable_symbol(variable).starts_with("_ZZ" + scope + "E");
}

bool is_function_static(std::string_view variable) { return stable_symbol(variable).starts_with("_ZZ"); }

std::string unqualified_name(const std::string& symbol) {
  std::string name = KernelName(symbol).demangled;
  size_t scope = name.rfind("::");
  return scope == std::string::npos ? name : name.substr(scope + 2);
}

bool is_unnamed_data(std::string_view symbol) {
  return symbol.starts_with("$str") || symbol.starts_with("__unnamed_") || symbol.starts_with("__const_$") ||
         symbol.starts_with("__PRETTY_FUNCTION___$") || symbol.starts_with("_$_str");
}

}  // namespace ptxlab::binary
