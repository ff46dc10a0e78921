#pragma once

#include <optional>
#include <string>

#include "support/text.hpp"

namespace ptxlab {

// An enum is named by a function `const char* enum_names(E)` beside it, which lists its values in order.
template <class E>
concept NamedEnum = requires(E value) { enum_names(value); };

template <NamedEnum E>
std::string name_of(E value) {
  return split(enum_names(value), ' ').at(static_cast<size_t>(value));
}

template <NamedEnum E>
std::optional<E> enum_from(std::string_view name) {
  Strings names = split(enum_names(E{}), ' ');
  auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<E>(found - names.begin());
}

}  // namespace ptxlab
