#include "code/ptx/syntax.hpp"

#include <charconv>

#include "base/error.hpp"
#include "base/files.hpp"

namespace ptxlab::ptx {
namespace {

using Kind = Operand::Kind;

Operand expression(Lexer& lexer, int depth, int lowest_precedence = 0);

Operand integer(uint64_t value) { return {.kind = Kind::integer, .value = static_cast<int64_t>(value)}; }

Operand number(Lexer& lexer) {
  std::string text = lower(lexer.peek().text);
  bool hex = text.starts_with("0x");
  if (!hex && (text.starts_with("0f") || text.starts_with("0d") || contains(text, ".") || contains(text, "e")))
    return {Kind::real, std::string(lexer.take().text)};
  if (text.ends_with('u')) text.pop_back();
  bool binary = text.starts_with("0b");
  int base = hex ? 16 : binary ? 2 : text.starts_with('0') ? 8 : 10;
  uint64_t value = 0;
  const char* last = text.data() + text.size();
  auto [end, error] = std::from_chars(text.data() + (hex || binary ? 2 : 0), last, value, base);
  if (error != std::errc() || end != last) lexer.fail_expecting("a number");
  lexer.take();
  return integer(value);
}

Operand sequence(Lexer& lexer, int depth, Kind kind, std::string_view close) {
  Operand result{kind};
  while (!lexer.accept(close)) {
    if (!result.parts.empty()) lexer.expect(",");
    result.parts.push_back(expression(lexer, depth + 1));
  }
  return result;
}

Operand address(Lexer& lexer, int depth) {
  Operand result = sequence(lexer, depth, Kind::address, "]");
  if (result.parts.empty()) lexer.fail("an address is empty");
  Operand& base = result.parts[0];
  while (base.kind == Kind::expression && base.parts.size() == 2 && base.parts[1].kind == Kind::integer &&
         one_of(base.text, {"+", "-"})) {
    auto step = static_cast<uint64_t>(base.parts[1].value);
    result.value = static_cast<int64_t>(static_cast<uint64_t>(result.value) + (base.text == "+" ? step : 0 - step));
    Operand rest = std::move(base.parts[0]);
    base = std::move(rest);
  }
  return result;
}

Operand unary(Lexer& lexer, int depth) {
  if (depth > deepest_nesting) lexer.fail(sformat("an operand nests more than {} deep", deepest_nesting));
  if (lexer.accept("[")) return address(lexer, depth);
  if (lexer.accept("{")) return sequence(lexer, depth, Kind::vector, "}");
  if (lexer.accept("(")) {
    if (lexer.at(".s64") || lexer.at(".u64")) {
      std::string cast = sformat("({})", lexer.take().text);
      lexer.expect(")");
      return {Kind::expression, cast, 0, {unary(lexer, depth + 1)}};
    }
    Operand list = sequence(lexer, depth, Kind::list, ")");
    return list.parts.size() == 1 && list.parts[0].kind == Kind::integer ? list.parts[0] : list;
  }
  if (lexer.at("-") || lexer.at("+") || lexer.at("!") || lexer.at("~")) {
    std::string sign(lexer.take().text);
    Operand inner = unary(lexer, depth + 1);
    if (sign == "+") return inner;
    if (sign == "-" && inner.kind == Kind::integer) return integer(0 - static_cast<uint64_t>(inner.value));
    return {Kind::expression, sign, 0, {std::move(inner)}};
  }
  if (!lexer.at(Token::Kind::number) && !lexer.at(Token::Kind::word) && !lexer.at(Token::Kind::directive))
    lexer.fail_expecting("an operand");
  std::string_view text = lexer.peek().text;
  Operand result = lexer.at(Token::Kind::number) ? number(lexer) : Operand{Kind::name, std::string(lexer.take().text)};
  if (lexer.accept("(")) {
    result = sequence(lexer, depth, Kind::call, ")");
    result.text = text;
  } else if (result.kind == Kind::name && lexer.accept("[")) {
    result = {Kind::expression, "index", 0, {std::move(result), address(lexer, depth)}};
  }
  return result;
}

int precedence(const Lexer& lexer) {
  static const std::map<std::string_view, int> table = {
      {"?", 1},  {"=", 1}, {"||", 2}, {"&&", 3}, {"|", 4},  {"^", 5},  {"&", 6},  {"==", 7}, {"!=", 7}, {"<", 8},
      {"<=", 8}, {">", 8}, {">=", 8}, {"<<", 9}, {">>", 9}, {"+", 10}, {"-", 10}, {"*", 11}, {"/", 11}, {"%", 11}};
  auto found = lexer.at(Token::Kind::punctuation) ? table.find(lexer.peek().text) : table.end();
  return found == table.end() ? 0 : found->second;
}

Operand combine(const std::string& sign, Operand left, Operand right) {
  if (left.kind == Kind::integer && right.kind == Kind::integer) {
    auto a = static_cast<uint64_t>(left.value);
    auto b = static_cast<uint64_t>(right.value);
    if (sign == "+") return integer(a + b);
    if (sign == "-") return integer(a - b);
    if (sign == "*") return integer(a * b);
    if (sign == "<<" && b < 64) return integer(a << b);
  }
  Operand result{Kind::expression, sign};
  result.parts.push_back(std::move(left));
  result.parts.push_back(std::move(right));
  return result;
}

Operand expression(Lexer& lexer, int depth, int lowest_precedence) {
  Operand left = unary(lexer, depth);
  for (int level = precedence(lexer); level > lowest_precedence; level = precedence(lexer)) {
    std::string sign(lexer.take().text);
    left = combine(sign, std::move(left), expression(lexer, ++depth, sign == "?" ? 0 : level));
    if (sign != "?") continue;
    lexer.expect(":");
    left.parts.push_back(expression(lexer, depth));
  }
  return left;
}

// All that stands before the name.
Variable parse_specifiers(Lexer& lexer) {
  if (!at_state_space(lexer)) lexer.fail_expecting("a state space such as .param");
  Variable variable{.space = std::string(lexer.take().text.substr(1))};
  while (lexer.at(Token::Kind::directive)) {
    std::string word(lexer.take().text.substr(1));
    if (word == "align") word += sformat(" {}", parse_count(lexer));
    if (word == "attribute")
      for (int open = 0; word == "attribute" || open > 0; word += lexer.take().text) {
        if (lexer.at(Token::Kind::end)) lexer.fail_expecting("')'");
        open += lexer.at("(") ? 1 : lexer.at(")") ? -1 : 0;
      }
    if (variable.type.empty() && (type_bits(word) > 0 || word.ends_with("ref")))
      variable.type = word;
    else
      variable.qualifiers.push_back(word);
  }
  return variable;
}

Variable parse_declarator(Lexer& lexer, Variable variable) {
  variable.name = lexer.expect(Token::Kind::word, "a name");
  if (lexer.accept("<")) {
    variable.name += "<>";
    variable.count = parse_count(lexer);
    lexer.expect(">");
  }
  while (lexer.accept("[")) {
    variable.dimensions.push_back(lexer.at("]") ? 0 : parse_count(lexer));
    lexer.expect("]");
  }
  if (lexer.accept("=")) variable.initialiser = parse_operand(lexer);
  return variable;
}

}  // namespace

bool at_state_space(const Lexer& lexer) {
  return lexer.at(Token::Kind::directive) &&
         one_of(lexer.peek().text, {".reg", ".param", ".local", ".shared", ".const", ".global", ".tex", ".sreg"});
}

Operand parse_operand(Lexer& lexer) { return expression(lexer, 0); }

int64_t parse_count(Lexer& lexer) {
  // Stops short of `>`, which closes a register count.
  constexpr int comparisons = 8;
  Operand count = expression(lexer, 0, comparisons);
  if (count.kind != Kind::integer) lexer.fail("expected a whole number");
  return count.value;
}

std::vector<Variable> parse_variables(Lexer& lexer) {
  Variable specifiers = parse_specifiers(lexer);
  std::vector<Variable> variables{parse_declarator(lexer, specifiers)};
  while (lexer.accept(",")) variables.push_back(parse_declarator(lexer, specifiers));
  lexer.expect(";");
  return variables;
}

std::vector<Variable> parse_parameter_list(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.accept("(")) return parameters;
  while (!lexer.accept(")")) {
    if (!parameters.empty()) lexer.expect(",");
    parameters.push_back(parse_declarator(lexer, parse_specifiers(lexer)));
  }
  return parameters;
}

std::string parse_directive(Lexer& lexer) {
  std::string text(lexer.expect(Token::Kind::directive, "a directive"));
  bool is_pragma = text == ".pragma";
  while (lexer.at(Token::Kind::number) || lexer.at(Token::Kind::string) || lexer.at(",")) {
    if (!lexer.at(",")) text += ' ';
    text += lexer.take().text;
  }
  if (is_pragma) lexer.expect(";");
  return text;
}

}  // namespace ptxlab::ptx
