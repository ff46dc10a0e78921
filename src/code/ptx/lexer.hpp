#pragma once

#include <string>
#include <string_view>

namespace ptxlab::ptx {

struct Token {
  enum class Kind { word, directive, number, string, punctuation, end };

  Kind kind = Kind::end;
  std::string_view text;  // a word keeps its dotted tail: ld.global.f32, %tid.x
  int line = 1;
};

class Lexer {
 public:
  Lexer(std::string_view text, std::string name);

  const Token& peek() const { return next_; }
  bool at(std::string_view text) const { return next_.text == text && next_.kind != Token::Kind::string; }
  bool at(Token::Kind kind) const { return next_.kind == kind; }
  Token take();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view expect(Token::Kind kind, std::string_view what);
  [[noreturn]] void fail(std::string_view problem) const;
  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  char look(size_t ahead = 0) const { return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0'; }
  void skip_blanks_and_comments();
  Token::Kind scan();
  void scan_number();
  void scan_string();

  std::string_view text_;
  std::string name_;
  size_t position_ = 0;
  int line_ = 1;
  Token next_;
};

}  // namespace ptxlab::ptx
