#include "base/pasted_text.hpp"

#include <utf8proc.h>

#include <map>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace ptxlab {
namespace {

// 0 if it stands for none.
char ascii_meant_by(int point) {
  static const std::map<int, char> others = {
      {0x00d7, '*'}, {0x2010, '-'}, {0x2011, '-'}, {0x2013, '-'}, {0x2014, '-'}, {0x2018, '\''}, {0x2019, '\''},
      {0x201c, '"'}, {0x201d, '"'}, {0x2212, '-'}, {0x3001, ','}, {0x3002, '.'}, {0x3008, '<'},  {0x3009, '>'},
      {0x300a, '<'}, {0x300b, '>'}, {0x3010, '['}, {0x3011, ']'}, {0x037e, ';'}, {0x2217, '*'}};
  if (point >= 0xff01 && point <= 0xff5e) return static_cast<char>(point - 0xfee0);
  auto found = others.find(point);
  return found == others.end() ? '\0' : found->second;
}

class Tidier {
 public:
  Tidier(std::string_view text, Syntax syntax) : rest_(text), syntax_(syntax) {}

  TidyText run() {
    while (!rest_.empty()) {
      if (size_t comment = comment_length(); comment > 0)
        take_comment(take(comment));
      else if (size_t string = string_length(); string > 0)
        take_string(take(string));
      else
        take_code();
    }
    return std::move(result_);
  }

 private:
  size_t length_through(std::string_view end, size_t from) const {
    size_t at = rest_.find(end, from);
    return at == std::string_view::npos ? rest_.size() : at + end.size();
  }

  size_t comment_length() const {
    if (syntax_ == Syntax::json) return 0;
    if (syntax_ == Syntax::toml) return rest_[0] == '#' ? length_through("\n", 0) : 0;
    if (rest_.starts_with("/*")) return length_through("*/", 2);
    if (!rest_.starts_with("//")) return 0;
    size_t length = length_through("\n", 0);
    while (syntax_ == Syntax::cuda && length < rest_.size() && rest_[length - 2] == '\\')
      length = length_through("\n", length);
    return length;
  }

  size_t string_length() const {
    char quote = rest_[0];
    if (quote != '"' && (quote != '\'' || syntax_ == Syntax::json || syntax_ == Syntax::ptx)) return 0;
    if (syntax_ == Syntax::cuda) {
      size_t start = result_.text.size();
      while (start > 0 && is_word_character(result_.text[start - 1])) --start;
      std::string_view word = std::string_view(result_.text).substr(start);
      // As in 1'000.
      if (quote == '\'' && !word.empty() && !one_of(word, {"L", "u", "U", "u8"})) return 0;
      if (size_t open = rest_.find('('); one_of(word, {"R", "LR", "uR", "UR", "u8R"}) && open <= 17)
        return length_through(sformat("){}\"", rest_.substr(1, open - 1)), open);
    }
    if (std::string triple(3, quote); syntax_ == Syntax::toml && rest_.starts_with(triple))
      return length_through(triple, 3);
    bool has_escapes = syntax_ != Syntax::toml || quote == '"';
    size_t at = 1;
    while (at < rest_.size() && rest_[at] != quote && rest_[at] != '\n') at += has_escapes && rest_[at] == '\\' ? 2 : 1;
    return std::min(at + 1, rest_.size());
  }

  std::string_view take(size_t length) {
    std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(length);
    for (char byte : taken) {
      line_ += byte == '\n' ? 1 : 0;
      column_ = byte == '\n' ? 0 : column_ + ((byte & 0xc0) == 0x80 ? 0 : 1);
    }
    return taken;
  }

  void take_comment(std::string_view comment) {
    for (char byte : comment) result_.text += syntax_ == Syntax::ptx && (byte & 0x80) != 0 ? '?' : byte;
  }

  void take_string(std::string_view string) {
    result_.has_foreign_strings |= !is_ascii(string);
    for (char byte : string) {
      if (syntax_ == Syntax::ptx && (byte & 0x80) != 0)
        result_.text += sformat("\\{:o}", static_cast<unsigned char>(byte));
      else
        result_.text += byte;
    }
  }

  void take_code() {
    auto [bytes, point] = first_character(rest_);
    take(bytes.size());

    auto category = utf8proc_category(std::max(point, 0));
    if (category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP)
      result_.text += ' ';
    else if (category != UTF8PROC_CATEGORY_CF)
      result_.text += bytes;
    if (char meant = point < 0x80 ? '\0' : ascii_meant_by(point);
        meant != 0 && (result_.lookalikes.empty() || result_.lookalikes.back().line != line_))
      result_.lookalikes.push_back(
          {line_, column_, sformat("'{}' (U+{:04X}) only looks like '{}'; type that instead", bytes, point, meant)});
  }

  std::string_view rest_;
  Syntax syntax_;
  TidyText result_;
  int line_ = 1;
  int column_ = 0;
};

}  // namespace

std::string Lookalike::message(const std::string& file) const {
  return sformat("{}:{}:{}: {}", file, line, column, complaint);
}

TidyText tidy(std::string_view text, Syntax syntax) {
  return is_ascii(text) ? TidyText{std::string(text)} : Tidier(text, syntax).run();
}

std::string tidy_or_refuse(std::string_view text, Syntax syntax, const std::string& name) {
  TidyText tidied = tidy(text, syntax);
  if (tidied.lookalikes.empty()) return std::move(tidied.text);
  throw Error("{}", tidied.lookalikes[0].message(name));
}

}  // namespace ptxlab
