#include "base/text.hpp"

#include <utf8proc.h>

#include <charconv>

#include "base/error.hpp"

namespace ptxlab {
namespace {

template <class Visit>
void each_character(std::string_view text, Visit visit) {
  while (!text.empty()) {
    auto [bytes, point] = first_character(text);
    visit(bytes, point);
    text.remove_prefix(bytes.size());
  }
}

bool reorders_text(int point) { return (point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069); }

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result)
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  return result;
}

Strings split(std::string_view text, char separator) {
  Strings parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.emplace_back(text);
  return parts;
}

Strings split_outside_brackets(std::string_view text, char separator, bool angles) {
  Strings parts;
  int depth = 0;
  size_t start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    if (c == '(' || c == '[' || c == '{' || (angles && c == '<')) ++depth;
    if (c == ')' || c == ']' || c == '}' || (angles && c == '>')) --depth;
    if (c != separator || depth > 0) continue;
    parts.emplace_back(trim(text.substr(start, i - start)));
    start = i + 1;
  }
  if (!trim(text).empty()) parts.emplace_back(trim(text.substr(start)));
  return parts;
}

Strings split_words(std::string_view text) {
  Strings words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    if (quote == 0 && is_space(c)) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    if (c == '\\' && i + 1 < text.size() && (quote == 0 || (quote == '"' && contains("\"\\$`", text.substr(i + 1, 1)))))
      words.back() += text[++i];
    else if (quote == 0 && (c == '"' || c == '\''))
      quote = c;
    else if (c == quote)
      quote = 0;
    else
      words.back() += c;
  }
  return words;
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    size_t end = std::min(text.find('\n'), text.size());
    lines.push_back(text.substr(0, end > 0 && text[end - 1] == '\r' ? end - 1 : end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

std::string join(const Strings& parts, std::string_view separator) {
  std::string result;
  for (const auto& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
}

std::string listed(const Strings& parts, size_t most) {
  if (parts.size() < 2) return join(parts, "");
  size_t shown = parts.size() > most ? most : parts.size() - 1;
  Strings head(parts.begin(), parts.begin() + static_cast<ptrdiff_t>(shown));
  return join(head, ", ") + " and " + (parts.size() > most ? sformat("{} more", parts.size() - most) : parts.back());
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  if (from.empty()) return text;
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

bool glob_match(std::string_view pattern, std::string_view text) {
  size_t p = 0;
  size_t star = std::string_view::npos;
  size_t resume = 0;
  for (size_t t = 0; t < text.size();) {
    if (p < pattern.size() && pattern[p] == '*') {
      star = p++;
      resume = t;
    } else if (p < pattern.size() && (pattern[p] == '?' || pattern[p] == text[t])) {
      ++p;
      ++t;
    } else if (star != std::string_view::npos) {
      p = star + 1;
      t = ++resume;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == std::string_view::npos;
}

std::optional<int64_t> parse_integer(std::string_view text) {
  bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  bool hex = text.starts_with("0x") || text.starts_with("0X");
  if (hex) text.remove_prefix(2);
  uint64_t value = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, hex ? 16 : 10);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return static_cast<int64_t>(negative ? 0 - value : value);
}

std::optional<double> parse_real(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

Character first_character(std::string_view text) {
  utf8proc_int32_t point = -1;
  auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                 static_cast<utf8proc_ssize_t>(text.size()), &point);
  return length > 0 ? Character{text.substr(0, static_cast<size_t>(length)), point} : Character{text.substr(0, 1)};
}

std::string printable(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) return std::string(text);
  std::string result;
  each_character(text, [&](std::string_view bytes, int point) {
    if (point == '\t') {
      result += "  ";
    } else if (point < 0 || utf8proc_category(point) == UTF8PROC_CATEGORY_CC || reorders_text(point)) {
      for (char byte : bytes) result += sformat("\\x{:02x}", static_cast<unsigned char>(byte));
    } else {
      result += bytes;
    }
  });
  return result;
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  each_character(text, [&](std::string_view, int point) { width += point < 0 ? 1 : utf8proc_charwidth(point); });
  return width;
}

std::string_view cut_to(std::string_view text, size_t width) {
  size_t length = 0;
  for (size_t used = 0; length < text.size();) {
    std::string_view next = first_character(text.substr(length)).bytes;
    used += std::max<size_t>(display_width(next), 1);
    if (used > width) break;
    length += next.size();
  }
  return text.substr(0, length);
}

std::string counted(int64_t count, std::string_view noun) {
  return sformat("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with("ch") ? "es" : "s");
}

std::string short_count(int64_t count) {
  for (auto [shift, suffix] : {std::pair{30, 'G'}, {20, 'M'}, {10, 'K'}})
    if (count > 0 && count % (int64_t{1} << shift) == 0) return sformat("{}{}", count >> shift, suffix);
  return std::to_string(count);
}

}  // namespace ptxlab
