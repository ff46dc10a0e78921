#include <array>
#include <charconv>
#include <cstring>
#include <tuple>

#include "base/error.hpp"
#include "base/files.hpp"
#include "code/ptx/lexer.hpp"
#include "code/ptx/module.hpp"

namespace ptxlab::ptx {
namespace {

bool at_state_space(const Lexer& lexer) {
  return lexer.at(Token::Kind::directive) &&
         one_of(lexer.peek().text, {".reg", ".param", ".local", ".shared", ".const", ".global", ".tex", ".sreg"});
}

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

// An operand or an initialiser. Sums, products and signs of integers are folded.
Operand parse_operand(Lexer& lexer) { return expression(lexer, 0); }

int64_t parse_count(Lexer& lexer) {
  // Stops short of `>`, which closes a register count.
  constexpr int comparisons = 8;
  Operand count = expression(lexer, 0, comparisons);
  if (count.kind != Kind::integer) lexer.fail("expected a whole number");
  return count.value;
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

// One declaration, which may name several variables, with its semicolon.
std::vector<Variable> parse_variables(Lexer& lexer) {
  Variable specifiers = parse_specifiers(lexer);
  std::vector<Variable> variables{parse_declarator(lexer, specifiers)};
  while (lexer.accept(",")) variables.push_back(parse_declarator(lexer, specifiers));
  lexer.expect(";");
  return variables;
}

// Empty unless a parenthesis follows.
std::vector<Variable> parse_parameter_list(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.accept("(")) return parameters;
  while (!lexer.accept(")")) {
    if (!parameters.empty()) lexer.expect(",");
    parameters.push_back(parse_declarator(lexer, parse_specifiers(lexer)));
  }
  return parameters;
}

// A directive with its arguments as one line of text: ".maxntid 256, 1, 1".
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

// The `.loc` directives of a module. An instruction's `source_line` is an index into this list until the file names,
// which come last, are known.
struct LineDirective {
  int file = 0;
  int line = 0;
  int inlined_at = 0;  // an earlier entry, or 0
};

// What a nested block declares.
struct Scope {
  std::string suffix;
  Strings labels;
  size_t first_instruction = 0;
};

template <class Rename>
void rename_all(Operand& operand, const Rename& rename) {
  if (operand.kind == Operand::Kind::name) rename(operand.text);
  for (auto& part : operand.parts) rename_all(part, rename);
}

class BodyParser {
 public:
  BodyParser(Lexer& lexer, Function& function, std::vector<LineDirective>& lines)
      : lexer_(lexer), function_(function), lines_(lines) {}

  void parse() {
    lexer_.expect("{");
    for (;;) {
      if (lexer_.accept("{")) {
        if (scopes_.size() > deepest_nesting) lexer_.fail(sformat("blocks nest more than {} deep", deepest_nesting));
        scopes_.push_back({sformat("#{}", ++blocks_), {}, function_.body.size()});
      } else if (lexer_.accept("}")) {
        if (scopes_.empty()) break;
        close_scope();
      } else if (at_state_space(lexer_)) {
        declare();
      } else if (lexer_.accept(".loc")) {
        line_directive();
      } else if (!lexer_.accept(";")) {
        statement();
      }
    }
    if (!labels_.empty()) add({.opcode = ".end"});
  }

 private:
  std::string suffix() const { return scopes_.empty() ? "" : scopes_.back().suffix; }

  void declare() {
    for (auto& variable : parse_variables(lexer_)) {
      variable.name += suffix();
      function_.variable_index[variable.name] = function_.variables.size();
      function_.variables.push_back(std::move(variable));
    }
  }

  // Variables are visible from their declaration on. A name such as v.x keeps its selector.
  void resolve_variable(std::string& name) const {
    size_t stem = std::min(name.find('.'), name.size());
    for (size_t depth = scopes_.size(); depth-- > 0;) {
      if (!function_.find(name.substr(0, stem) + scopes_[depth].suffix)) continue;
      name.insert(stem, scopes_[depth].suffix);
      return;
    }
  }

  // Labels are visible in their whole block, so uses are resolved when it closes.
  void close_scope() {
    const Scope& scope = scopes_.back();
    auto resolve = [&](std::string& name) {
      if (has(scope.labels, name)) name += scope.suffix;
    };
    for (size_t i = scope.first_instruction; i < function_.body.size() && !scope.labels.empty(); ++i)
      for (auto& operand : function_.body[i].operands) rename_all(operand, resolve);
    scopes_.pop_back();
  }

  std::array<int, 3> position() {
    std::array<int, 3> numbers{};
    for (int& number : numbers)
      number = static_cast<int>(parse_integer(lexer_.expect(Token::Kind::number, "a number")).value_or(0));
    return numbers;
  }

  void line_directive() {
    auto here = position();
    LineDirective directive{here[0], here[1]};
    while (lexer_.accept(",")) {
      if (lexer_.expect(Token::Kind::word, "function_name or inlined_at") == "inlined_at") {
        auto caller = position();
        auto [known, is_new] = entry_at_.try_emplace(caller, static_cast<int>(lines_.size()));
        if (is_new) lines_.push_back({caller[0], caller[1]});
        directive.inlined_at = known->second;
      } else {
        parse_operand(lexer_);
      }
    }
    // Line 0 marks code that belongs to no line; it reads best with the line before it.
    if (directive.line == 0) return;
    entry_at_[here] = current_line_ = static_cast<int>(lines_.size());
    lines_.push_back(directive);
  }

  void statement() {
    Instruction instruction{.ptx_line = lexer_.peek().line};
    if (lexer_.at(Token::Kind::directive)) {
      directive(std::move(instruction));
      return;
    }
    if (lexer_.accept("@")) {
      instruction.guard_negated = lexer_.accept("!");
      instruction.guard = lexer_.expect(Token::Kind::word, "a predicate");
      resolve_variable(instruction.guard);
    }
    std::string word(lexer_.expect(Token::Kind::word, "an instruction"));
    if (instruction.guard.empty() && lexer_.accept(":")) {
      if (!scopes_.empty()) scopes_.back().labels.push_back(word);
      labels_.push_back(word + suffix());
      return;
    }
    while (lexer_.at(Token::Kind::directive)) word += lexer_.take().text;
    instruction.modifiers = split(word, '.');
    instruction.opcode = std::move(instruction.modifiers.front());
    instruction.modifiers.erase(instruction.modifiers.begin());
    operands(instruction);
    add(std::move(instruction));
  }

  void operands(Instruction& instruction) {
    while (!lexer_.accept(";")) {
      if (!instruction.operands.empty() && !lexer_.accept(",")) lexer_.fail_expecting("',' or ';'");
      instruction.operands.push_back(parse_operand(lexer_));
      if (!scopes_.empty()) rename_all(instruction.operands.back(), [&](std::string& name) { resolve_variable(name); });
      // An address may carry a suffix, as in [%rd1].unified.
      while (lexer_.at(Token::Kind::directive)) instruction.modifiers.emplace_back(lexer_.take().text.substr(1));
    }
  }

  void directive(Instruction instruction) {
    if (lexer_.at(".branchtargets") || lexer_.at(".calltargets")) {
      instruction.opcode = lexer_.take().text;
      operands(instruction);
    } else if (lexer_.accept(".callprototype")) {
      instruction.opcode = ".callprototype";
      while (!lexer_.accept(";")) {
        if (lexer_.at("(")) {
          Strings types;
          for (const auto& parameter : parse_parameter_list(lexer_)) types.push_back(print_declaration(parameter, "_"));
          instruction.opcode += " (" + join(types, ", ") + ")";
        } else {
          instruction.opcode += " " + (lexer_.accept("_") ? "_" : parse_directive(lexer_));
        }
      }
    } else {
      instruction.opcode = parse_directive(lexer_);
    }
    add(std::move(instruction));
  }

  void add(Instruction instruction) {
    instruction.labels = std::move(labels_);
    labels_.clear();
    instruction.source_line = current_line_;
    function_.body.push_back(std::move(instruction));
  }

  Lexer& lexer_;
  Function& function_;
  std::vector<LineDirective>& lines_;
  std::map<std::array<int, 3>, int> entry_at_;
  int current_line_ = 0;
  std::vector<Scope> scopes_;
  int blocks_ = 0;
  Strings labels_;
};

// Parses `{ ... }`, flattening nested blocks: what they declare gets a suffix that makes it unique.
void parse_body(Lexer& lexer, Function& function, std::vector<LineDirective>& lines) {
  BodyParser(lexer, function, lines).parse();
}

class Parser {
 public:
  Parser(std::string_view text, const std::string& name) : lexer_(text, name) {}

  Module parse() {
    lexer_.expect(".version");
    module_.version = lexer_.expect(Token::Kind::number, "a version");
    while (!lexer_.at(Token::Kind::end)) item();
    resolve_lines();
    resolve_section_labels();
    return std::move(module_);
  }

 private:
  struct LabelUse {
    std::string section;
    size_t offset;
    size_t size;
    Operand value;
  };

  void item() {
    bool is_extern = lexer_.accept(".extern");
    bool is_visible = false;
    while (lexer_.accept(".visible") || lexer_.accept(".weak") || lexer_.accept(".common")) is_visible = true;
    if (lexer_.at(".entry") || lexer_.at(".func")) {
      function(is_visible);
    } else if (at_state_space(lexer_)) {
      for (auto& variable : parse_variables(lexer_)) {
        if (is_extern) variable.qualifiers.insert(variable.qualifiers.begin(), "extern");
        if (is_visible) module_.visible_symbols.insert(variable.name);
        variable.position = module_.variables.size();
        if (!is_extern || !module_.variables.contains(variable.name)) module_.variables[variable.name] = variable;
      }
    } else if (lexer_.accept(".target")) {
      while (module_.target.emplace_back(lexer_.expect(Token::Kind::word, "a target")), lexer_.accept(",")) {
      }
    } else if (lexer_.accept(".file")) {
      auto number = static_cast<int>(parse_count(lexer_));
      module_.files[number] = recorded_path(std::string(lexer_.expect(Token::Kind::string, "a file name")));
      while (lexer_.accept(",")) parse_count(lexer_);
    } else if (lexer_.accept(".section")) {
      section();
    } else if (lexer_.accept(".alias")) {
      alias();
    } else if (!lexer_.accept(";")) {
      parse_directive(lexer_);
    }
  }

  void function(bool is_visible) {
    Function function{.is_kernel = lexer_.take().text == ".entry"};
    if (lexer_.accept(".attribute")) parse_operand(lexer_);
    function.results = parse_parameter_list(lexer_);
    function.name = lexer_.expect(Token::Kind::word, "a function name");
    if (is_visible) module_.visible_symbols.insert(function.name);
    function.parameters = parse_parameter_list(lexer_);
    while (lexer_.at(Token::Kind::directive)) function.directives.push_back(parse_directive(lexer_));
    function.has_body = !lexer_.accept(";");
    if (function.has_body) parse_body(lexer_, function, lines_);
    auto [known, is_new] = module_.function_index.try_emplace(function.name, module_.functions.size());
    if (is_new)
      module_.functions.push_back(std::move(function));
    else if (function.has_body)
      module_.functions[known->second] = std::move(function);
  }

  void alias() {
    std::string name(lexer_.expect(Token::Kind::word, "a function name"));
    lexer_.expect(",");
    auto target = module_.function_index.find(lexer_.peek().text);
    if (target == module_.function_index.end()) lexer_.fail_expecting("a function declared above");
    module_.function_index[name] = target->second;
    lexer_.take();
  }

  void section() {
    std::string name(lexer_.take().text);
    std::string& data = module_.sections[name];
    lexer_.expect("{");
    while (!lexer_.accept("}")) {
      if (lexer_.at(Token::Kind::word)) {
        section_labels_[std::string(lexer_.take().text)] = data.size();
        lexer_.expect(":");
        continue;
      }
      size_t size = lexer_.at(Token::Kind::directive) ? type_bits(lexer_.peek().text.substr(1)) / 8 : 0;
      if (size == 0 || size > 8) lexer_.fail_expecting("data such as .b8");
      lexer_.take();
      for (bool more = true; more; more = lexer_.accept(",")) {
        Operand value = parse_operand(lexer_);
        data.append(reinterpret_cast<const char*>(&value.value), size);
        if (value.kind != Operand::Kind::integer)
          label_uses_.push_back({name, data.size() - size, size, std::move(value)});
      }
    }
  }

  uint64_t evaluate(const Operand& value) const {
    if (auto label = section_labels_.find(value.text); label != section_labels_.end()) return label->second;
    if (value.kind != Operand::Kind::expression || value.parts.size() != 2) return static_cast<uint64_t>(value.value);
    uint64_t right = evaluate(value.parts[1]);
    return evaluate(value.parts[0]) + (value.text == "-" ? 0 - right : right);
  }

  void resolve_section_labels() {
    for (const auto& use : label_uses_) {
      uint64_t value = evaluate(use.value);
      std::memcpy(module_.sections[use.section].data() + use.offset, &value, use.size);
    }
  }

  void resolve_lines() {
    std::map<int, bool> is_system;
    for (const auto& [number, path] : module_.files) is_system[number] = is_system_header(path);
    for (auto& directive : lines_)
      if (directive.inlined_at != 0 && is_system[directive.file]) directive = lines_[directive.inlined_at];
    for (auto& function : module_.functions) {
      for (auto& instruction : function.body) {
        const LineDirective& directive = lines_[instruction.source_line];
        instruction.source_file = directive.file;
        instruction.source_line = directive.line;
      }
    }
  }

  Lexer lexer_;
  Module module_;
  std::vector<LineDirective> lines_{1};
  std::map<std::string, size_t> section_labels_;
  std::vector<LabelUse> label_uses_;
};

}  // namespace

Module parse(std::string_view text, const std::string& name) { return Parser(text, name).parse(); }

}  // namespace ptxlab::ptx
