#include "ptx/declaration_parser.hpp"

#include "ptx/operand_parser.hpp"
#include "support/format.hpp"

namespace ptxlab::ptx {
namespace {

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
  while (lexer.at(Token::Kind::number) || lexer.at(Token::Kind::string) || lexer.at(","))
    text += (lexer.at(",") ? "" : " ") + std::string(lexer.take().text);
  if (is_pragma) lexer.expect(";");
  return text;
}

}  // namespace ptxlab::ptx
