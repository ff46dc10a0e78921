#include "base/expression.hpp"

#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ptxlab {
namespace {

bool in_word(char c) { return is_word_character(c) || c == '.'; }

class ExpressionParser {
 public:
  explicit ExpressionParser(std::string_view text) : text_(text), rest_(text) {}

  Expression parse() {
    // This also limits the depth of the tree.
    constexpr size_t longest = 2000;
    if (text_.size() > longest) throw Error("it is longer than {} characters", longest);
    Expression whole = binary(0);
    if (!trim(rest_).empty()) fail("an operator");
    return whole;
  }

 private:
  using Kind = Expression::Kind;

  [[noreturn]] void fail(std::string_view wanted) const {
    throw Error("expected {} at column {}", wanted, text_.size() - rest_.size() + 1);
  }

  void skip_spaces() {
    while (!rest_.empty() && is_space(rest_[0])) rest_.remove_prefix(1);
  }

  bool accept(std::string_view symbol) {
    skip_spaces();
    if (!rest_.starts_with(symbol)) return false;
    rest_.remove_prefix(symbol.size());
    return true;
  }

  void expect(std::string_view symbol) {
    if (!accept(symbol)) fail(sformat("'{}'", symbol));
  }

  std::string word() {
    skip_spaces();
    size_t length = 0;
    auto is_exponents_sign = [&] {
      return length > 1 && (is_digit(rest_[0]) || rest_[0] == '.') && !rest_.starts_with("0x") &&
             contains("eE", rest_.substr(length - 1, 1)) && contains("+-", rest_.substr(length, 1));
    };
    while (length < rest_.size() && (in_word(rest_[length]) || is_exponents_sign())) ++length;
    std::string text(rest_.substr(0, length));
    rest_.remove_prefix(length);
    return text;
  }

  // Takes the operators that bind more tightly than `lowest`.
  Expression binary(int lowest) {
    constexpr int ordering = 7;
    static constexpr std::array<std::pair<std::string_view, int>, 18> precedences = {{{"||", 1},
                                                                                      {"&&", 2},
                                                                                      {"==", 6},
                                                                                      {"!=", 6},
                                                                                      {"<=", 7},
                                                                                      {">=", 7},
                                                                                      {"<<", 8},
                                                                                      {">>", 8},
                                                                                      {"|", 3},
                                                                                      {"^", 4},
                                                                                      {"&", 5},
                                                                                      {"<", 7},
                                                                                      {">", 7},
                                                                                      {"+", 9},
                                                                                      {"-", 9},
                                                                                      {"*", 10},
                                                                                      {"/", 10},
                                                                                      {"%", 10}}};
    Expression left = unary();
    for (int previous = 0;;) {
      skip_spaces();
      const auto* next =
          std::ranges::find_if(precedences, [&](const auto& each) { return rest_.starts_with(each.first); });
      if (next == precedences.end() || next->second <= lowest) return left;
      if (next->second == ordering && previous == ordering) throw Error("write a < b < c as a < b && b < c");
      accept(next->first);
      Expression both{Kind::binary, std::string(next->first)};
      both.operands.push_back(std::move(left));
      both.operands.push_back(binary(previous = next->second));
      left = std::move(both);
    }
  }

  Expression unary() {
    for (const char* sign : {"!", "~", "-"}) {
      if (!accept(sign)) continue;
      Expression applied{Kind::unary, sign};
      applied.operands.push_back(unary());
      return applied;
    }
    if (!accept("(")) return primary();
    Expression inner = binary(0);
    expect(")");
    return inner;
  }

  Expression primary() {
    Expression made{Kind::name, word()};
    if (made.text.empty()) fail("a name or a number");
    if (is_digit(made.text[0]) || made.text[0] == '.') {
      made.kind = Kind::number;
    } else if (accept("(")) {
      made.kind = Kind::call;
      while (made.operands.empty() || accept(",")) made.operands.push_back(binary(0));
      expect(")");
    } else if (accept("[")) {
      made.kind = Kind::element;
      made.index = word();
      expect("]");
      made.member = word();
    }
    return made;
  }

  std::string_view text_;
  std::string_view rest_;
};

struct Number {
  long double value = 0;
  bool is_whole = true;
};

class Evaluator {
 public:
  explicit Evaluator(const Variables& variables) : variables_(variables) {}

  Number value_of(const Expression& expression, bool is_inside_ceil) const {
    switch (expression.kind) {
      case Expression::Kind::number: return literal(expression.text);
      case Expression::Kind::name: return variable(expression.text);
      case Expression::Kind::call: return call(expression, is_inside_ceil);
      case Expression::Kind::element: throw Error("an element of {} cannot stand here", expression.text);
      case Expression::Kind::unary:
      case Expression::Kind::binary: break;
    }
    if (!one_of(expression.text, {"+", "-", "*", "/", "%", "<<", ">>"}))
      throw Error("'{}' cannot stand here", expression.text);
    Number left = value_of(expression.operands[0], is_inside_ceil);
    if (expression.kind == Expression::Kind::unary) return {-left.value, left.is_whole};
    return apply(expression.text[0], left, value_of(expression.operands[1], is_inside_ceil), is_inside_ceil);
  }

  bool holds(const Expression& condition) const {
    const auto& [kind, sign, operands, index, member] = condition;
    bool is_operator = kind == Expression::Kind::unary || kind == Expression::Kind::binary;
    if (!is_operator || !one_of(sign, {"!", "&&", "||", "==", "!=", "<", "<=", ">", ">="}))
      return value_of(condition, false).value != 0;
    if (sign == "!") return !holds(operands[0]);
    if (sign == "&&") return holds(operands[0]) && holds(operands[1]);
    if (sign == "||") return holds(operands[0]) || holds(operands[1]);
    long double left = value_of(operands[0], false).value;
    long double right = value_of(operands[1], false).value;
    return sign == "!=" ? left != right : contains(sign, left < right ? "<" : left > right ? ">" : "=");
  }

 private:
  static Number apply(char sign, Number left, Number right, bool is_inside_ceil) {
    bool is_whole = left.is_whole && right.is_whole && (sign != '/' || !is_inside_ceil);
    if ((sign == '/' || sign == '%') && right.value == 0) throw Error("division by zero");
    switch (sign) {
      case '+': return {left.value + right.value, is_whole};
      case '-': return {left.value - right.value, is_whole};
      case '*': return {left.value * right.value, is_whole};
      case '%': return {std::fmod(left.value, right.value), is_whole};
      case '/': return {is_whole ? std::trunc(left.value / right.value) : left.value / right.value, is_whole};
      default: return {std::floor(left.value * std::exp2(sign == '<' ? right.value : -right.value))};
    }
  }

  static Number literal(std::string_view word) {
    if (auto whole = parse_integer(word)) return {static_cast<long double>(static_cast<uint64_t>(*whole))};
    std::string digits = lower(word);
    size_t scale = std::string_view("ukmg").find(digits.back());
    bool is_fraction = scale == std::string_view::npos;
    if (!is_fraction || digits.back() == 'f') digits.pop_back();
    auto value = parse_real(digits);
    if (!value) throw Error("'{}' is not a number", word);
    return {is_fraction ? *value : std::ldexp(*value, 10 * static_cast<int>(scale)), !is_fraction};
  }

  Number variable(const std::string& name) const {
    if (auto found = variables_.find(name); found != variables_.end())
      return {found->second, found->second == std::trunc(found->second)};
    if (name == "true" || name == "false") return {name == "true" ? 1.0L : 0.0L};
    if (name == "inf" || name == "nan") return {*parse_real(name), false};
    Strings known;
    for (const auto& [other, value] : variables_) known.push_back(other);
    throw Error("'{}' is not known{}", name, known.empty() ? "" : "; the variables are " + listed(known));
  }

  Number call(const Expression& expression, bool is_inside_ceil) const {
    const std::string& name = expression.text;
    if (!one_of(name, {"ceil", "floor", "sqrt", "min", "max"})) throw Error("there is no function '{}'", name);
    if (expression.operands.size() > 1 && !one_of(name, {"min", "max"})) throw Error("{} takes one number", name);
    Number result = value_of(expression.operands[0], is_inside_ceil || name == "ceil");
    for (size_t index = 1; index < expression.operands.size(); ++index)
      if (Number other = value_of(expression.operands[index], is_inside_ceil);
          (other.value < result.value) == (name == "min"))
        result = other;
    if (name == "sqrt") return {std::sqrt(result.value), false};
    return name == "ceil"    ? Number{std::ceil(result.value)}
           : name == "floor" ? Number{std::floor(result.value)}
                             : result;
  }

  const Variables& variables_;
};

}  // namespace

Expression parse_expression(std::string_view text) { return ExpressionParser(text).parse(); }

long double evaluate(std::string_view expression, const Variables& variables) {
  try {
    return Evaluator(variables).value_of(parse_expression(expression), false).value;
  } catch (const Error& error) {
    throw Error("in '{}': {}", expression, error.what());
  }
}

bool evaluate_condition(std::string_view condition, const Variables& variables) {
  try {
    return Evaluator(variables).holds(parse_expression(condition));
  } catch (const Error& error) {
    throw Error("in '{}': {}", condition, error.what());
  }
}

bool mentions(std::string_view expression, std::string_view variable) {
  for (size_t at = expression.find(variable); at != std::string_view::npos; at = expression.find(variable, at + 1)) {
    size_t end = at + variable.size();
    if ((at == 0 || !in_word(expression[at - 1])) && (end == expression.size() || !in_word(expression[end])))
      return true;
  }
  return false;
}

}  // namespace ptxlab
