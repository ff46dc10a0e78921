#include <cstring>

#include "base/files.hpp"
#include "code/ptx/body_parser.hpp"
#include "code/ptx/syntax.hpp"

namespace ptxlab::ptx {
namespace {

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
