#include "base/expression.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ptxlab {
namespace {

struct Number {
  long double value = 0;
  bool is_whole = true;
};

bool in_token(char c) { return is_word_character(c) || c == '.'; }

class Evaluator {
 public:
  Evaluator(std::string_view text, const Variables& variables) : text_(text), rest_(text), variables_(variables) {}

  long double run() {
    constexpr size_t longest = 1000;
    if (text_.size() > longest) throw Error("an expression is longer than {} characters", longest);
    Number result = shift();
    if (!trim(rest_).empty()) fail(sformat("'{}' was not expected", trim(rest_)));
    return result.value;
  }

 private:
  [[noreturn]] void fail(std::string_view problem) const { throw Error("in '{}': {}", text_, problem); }

  bool accept(std::string_view symbol) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(symbol.size());
    return true;
  }

  void expect(std::string_view symbol) {
    if (!accept(symbol)) fail(sformat("'{}' is missing", symbol));
  }

  Number shift() {
    Number left = sum();
    for (bool up = accept("<<"); up || accept(">>"); up = accept("<<"))
      left = {std::floor(left.value * std::exp2(up ? sum().value : -sum().value))};
    return left;
  }

  Number sum() {
    Number left = product();
    for (bool plus = accept("+"); plus || accept("-"); plus = accept("+")) {
      Number right = product();
      left = {left.value + (plus ? right.value : -right.value), left.is_whole && right.is_whole};
    }
    return left;
  }

  Number product() {
    for (Number left = factor();;) {
      char sign = accept("*") ? '*' : accept("/") ? '/' : accept("%") ? '%' : '\0';
      if (sign == '\0') return left;
      Number right = factor();
      left.is_whole = left.is_whole && right.is_whole && (sign != '/' || inside_ceil_ == 0);
      if (sign != '*' && right.value == 0) fail("division by zero");
      if (sign == '*') left.value *= right.value;
      if (sign == '%') left.value = std::fmod(left.value, right.value);
      if (sign == '/') left.value = left.is_whole ? std::trunc(left.value / right.value) : left.value / right.value;
    }
  }

  Number factor() {
    if (accept("-")) {
      Number inner = factor();
      return {-inner.value, inner.is_whole};
    }
    if (accept("(")) {
      Number inner = shift();
      expect(")");
      return inner;
    }
    std::string_view word = token();
    if (is_digit(word[0]) || word[0] == '.') return literal(word);
    if (accept("(")) return function(word);
    if (auto found = variables_.find(word); found != variables_.end())
      return {found->second, found->second == std::trunc(found->second)};
    if (word == "true" || word == "false") return {word == "true" ? 1.0L : 0.0L};
    if (word == "inf" || word == "nan") return {*parse_real(word), false};
    Strings known;
    for (const auto& [name, value] : variables_) known.push_back(name);
    fail(sformat("'{}' is not known{}", word, known.empty() ? "" : "; the variables are " + listed(known)));
  }

  std::string_view token() {
    size_t end = 0;
    auto in_exponent = [&] {
      return end > 1 && is_digit(rest_[0]) && !rest_.starts_with("0x") && (rest_[end - 1] | ' ') == 'e' &&
             (rest_[end] == '-' || rest_[end] == '+');
    };
    while (end < rest_.size() && (in_token(rest_[end]) || in_exponent())) ++end;
    if (end == 0) fail("a number or a name is missing");
    std::string_view word = rest_.substr(0, end);
    rest_.remove_prefix(end);
    return word;
  }

  Number literal(std::string_view word) const {
    if (auto whole = parse_integer(word)) return {static_cast<long double>(static_cast<uint64_t>(*whole))};
    std::string digits = lower(word);
    size_t scale = std::string_view("ukmg").find(digits.back());
    bool is_real = scale == std::string_view::npos;
    if (!is_real || digits.back() == 'f') digits.pop_back();
    auto value = parse_real(digits);
    if (!value) fail(sformat("'{}' is not a number", word));
    return {is_real ? *value : std::ldexp(*value, 10 * static_cast<int>(scale)), !is_real};
  }

  Number function(std::string_view name) {
    if (!one_of(name, {"ceil", "floor", "sqrt", "min", "max"})) fail(sformat("there is no function '{}'", name));
    inside_ceil_ += name == "ceil" ? 1 : 0;
    Number result = shift();
    inside_ceil_ -= name == "ceil" ? 1 : 0;
    while (name.starts_with('m') && accept(",")) {
      Number other = shift();
      if ((other.value < result.value) == (name == "min")) result = other;
    }
    expect(")");
    if (name == "sqrt") return {std::sqrt(result.value), false};
    return name == "ceil"    ? Number{std::ceil(result.value)}
           : name == "floor" ? Number{std::floor(result.value)}
                             : result;
  }

  std::string_view text_;
  std::string_view rest_;
  const Variables& variables_;
  int inside_ceil_ = 0;
};

}  // namespace

long double evaluate(std::string_view expression, const Variables& variables) {
  return Evaluator(expression, variables).run();
}

bool mentions(std::string_view expression, std::string_view variable) {
  for (size_t at = expression.find(variable); at != std::string_view::npos; at = expression.find(variable, at + 1)) {
    size_t end = at + variable.size();
    if ((at == 0 || !in_token(expression[at - 1])) && (end == expression.size() || !in_token(expression[end])))
      return true;
  }
  return false;
}

}  // namespace ptxlab
