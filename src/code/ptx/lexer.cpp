#include "code/ptx/lexer.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace ptxlab::ptx {
namespace {

bool in_name(char c) { return is_word_character(c) || c == '$'; }

}  // namespace

Lexer::Lexer(std::string_view text, std::string name) : text_(text), name_(std::move(name)) {
  while (text_.ends_with('\0')) text_.remove_suffix(1);
  take();
}

Token Lexer::take() {
  Token taken = next_;
  skip_blanks_and_comments();
  size_t start = position_;
  next_.line = line_;
  next_.kind = scan();
  next_.text = text_.substr(start, position_ - start);
  if (next_.kind == Token::Kind::string) next_.text = next_.text.substr(1, next_.text.size() - 2);
  return taken;
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(sformat("'{}'", text));
}

std::string_view Lexer::expect(Token::Kind kind, std::string_view what) {
  if (!at(kind)) fail_expecting(what);
  return take().text;
}

void Lexer::fail(std::string_view problem) const { throw Error("{}:{}: {}", name_, next_.line, problem); }

void Lexer::fail_expecting(std::string_view what) const {
  fail(sformat("expected {}, but found {}", what,
               at(Token::Kind::end) ? "the end of the file" : sformat("'{}'", next_.text.substr(0, 40))));
}

void Lexer::skip_blanks_and_comments() {
  while (position_ < text_.size()) {
    size_t end = position_ + 1;
    if (look() == '/' && look(1) == '/') {
      end = std::min(text_.find('\n', position_), text_.size());
    } else if (look() == '/' && look(1) == '*') {
      end = text_.find("*/", position_ + 2);
      if (end == std::string_view::npos) throw Error("{}:{}: this comment is never closed", name_, line_);
      end += 2;
    } else if (!is_space(look())) {
      return;
    }
    for (; position_ < end; ++position_) line_ += look() == '\n' ? 1 : 0;
  }
}

Token::Kind Lexer::scan() {
  if (position_ >= text_.size()) return Token::Kind::end;
  char first = look();
  if (is_digit(first) || (first == '.' && is_digit(look(1)))) {
    scan_number();
    return Token::Kind::number;
  }
  if (first == '"') {
    scan_string();
    return Token::Kind::string;
  }
  bool is_directive = first == '.' && in_name(look(1));
  if (is_directive || in_name(first) || (first == '%' && in_name(look(1)))) {
    for (++position_;; ++position_) {
      if (look() == ':' && look(1) == ':')
        ++position_;
      else if (!in_name(look()) && (is_directive || look() != '.' || !in_name(look(1))))
        break;
    }
    return is_directive ? Token::Kind::directive : Token::Kind::word;
  }
  if (first <= ' ' || first > '~')
    throw Error("{}:{}: byte {:#04x} cannot stand in PTX", name_, line_, static_cast<unsigned char>(first));
  position_ += one_of(text_.substr(position_, 2), {"<<", ">>", "<=", ">=", "==", "!=", "&&", "||"}) ? 2 : 1;
  return Token::Kind::punctuation;
}

void Lexer::scan_number() {
  bool decimal = look() != '0' || !is_letter(look(1)) || look(1) == 'e' || look(1) == 'E';
  while (is_word_character(look()) || look() == '.') {
    bool signed_exponent = decimal && (look() == 'e' || look() == 'E') && (look(1) == '-' || look(1) == '+');
    position_ += signed_exponent ? 2 : 1;
  }
}

void Lexer::scan_string() {
  for (++position_; look() != '"'; position_ += look() == '\\' ? 2 : 1)
    if (position_ >= text_.size() || look() == '\n') throw Error("{}:{}: this string is never closed", name_, line_);
  ++position_;
}

}  // namespace ptxlab::ptx
