#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ptxlab/settings.hpp"

namespace ptxlab {

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }
inline bool one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}
inline bool has(const Strings& list, std::string_view item) { return std::ranges::find(list, item) != list.end(); }
inline void add_once(Strings& list, const std::string& item) {
  if (!has(list, item)) list.push_back(item);
}
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
inline bool is_word_character(char c) { return is_letter(c) || is_digit(c) || c == '_'; }
inline bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
Strings split(std::string_view text, char separator);
// Splits only outside (), [] and {}, and <> if `angles`; trims each part.
Strings split_outside_brackets(std::string_view text, char separator, bool angles = false);
// Splits into words as a shell would, honouring quotes and backslashes but expanding nothing.
Strings split_words(std::string_view text);
std::vector<std::string_view> lines_of(std::string_view text);
std::string join(const Strings& parts, std::string_view separator);
// "a, b and c"; past `most`, "a, b and 7 more".
std::string listed(const Strings& parts, size_t most = 8);
std::string replace_all(std::string text, std::string_view from, std::string_view to);
// Only * and ? are special: kernel names are full of brackets.
bool glob_match(std::string_view pattern, std::string_view text);

// The whole text must be the number. Decimal, or hexadecimal after 0x.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

struct Character {
  std::string_view bytes;
  int point = -1;  // -1 for a byte that is not UTF-8
};
Character first_character(std::string_view text);

// Valid UTF-8 without control characters: anything else becomes a visible \xNN.
std::string printable(std::string_view text);
size_t display_width(std::string_view text);
// Its start, of at most this width, in whole characters.
std::string_view cut_to(std::string_view text, size_t width);

// "1 register", "2 registers".
std::string counted(int64_t count, std::string_view noun);
// 1024 as "1K", 1000 as "1000".
std::string short_count(int64_t count);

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
