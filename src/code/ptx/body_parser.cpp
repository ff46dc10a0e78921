#include "code/ptx/body_parser.hpp"

#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "code/ptx/syntax.hpp"

namespace ptxlab::ptx {
namespace {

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

// 1 for all but a vector register.
int64_t elements_of(const Variable* variable) {
  if (!variable || variable->space != "reg") return 1;
  return has(variable->qualifiers, "v4") ? 4 : has(variable->qualifiers, "v2") ? 2 : 1;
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
      has_vector_registers_ |= elements_of(&variable) > 1;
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

  // `v` becomes `{v.x, v.y}` and `v.r` becomes `v.x`, so that each element has one name wherever it is read or written.
  void spell_out_vectors(Operand& operand) const {
    for (auto& part : operand.parts) spell_out_vectors(part);
    if (operand.kind != Operand::Kind::name) return;
    constexpr std::string_view axes = "xyzw";
    std::string name = operand.text.substr(0, operand.text.find('.'));
    int64_t elements = elements_of(function_.find(name));
    if (elements == 1) return;
    if (name == operand.text) {
      operand = {Operand::Kind::vector};
      for (char axis : axes.substr(0, elements)) operand.parts.push_back({.text = name + '.' + axis});
    } else if (size_t colour = std::string_view("rgba").find(operand.text.back()); colour < axes.size()) {
      operand.text.back() = axes[colour];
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
      if (has_vector_registers_) spell_out_vectors(instruction.operands.back());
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
  bool has_vector_registers_ = false;
  Strings labels_;
};

}  // namespace

void parse_body(Lexer& lexer, Function& function, std::vector<LineDirective>& lines) {
  BodyParser(lexer, function, lines).parse();
}

}  // namespace ptxlab::ptx
