#include "analysis/diff/ptx_form.hpp"

#include <deque>
#include <set>
#include <unordered_map>

#include "base/error.hpp"
#include "code/binary/names.hpp"
#include "code/ptx/module.hpp"

namespace ptxlab::diff {
namespace {

class FormBuilder {
 public:
  FormBuilder(const ptx::Module& module, std::string root) : module_(module), root_(std::move(root)) {}

  PtxForm build() {
    add_plain(".target " + join(module_.target, ", "));
    module_name(root_);
    while (!waiting_.empty()) {
      std::string name = std::move(waiting_.front());
      waiting_.pop_front();
      if (const auto* function = module_.find_function(name))
        add_function(*function);
      else
        add_variable(*module_.find_variable(name));
    }
    form_.digest = hasher_.digest();
    return std::move(form_);
  }

 private:
  void add_plain(const std::string& text) {
    constexpr size_t longest = 200;
    hasher_.add(text);
    std::string shown =
        text.size() > longest ? text.substr(0, longest) + "... " + digest_of(text).hex().substr(0, 8) : text;
    form_.lines.push_back({shown, shown});
  }

  // The host and other modules can name a global variable, so its name counts. Other names do not.
  std::string module_name(const std::string& name) {
    if (auto known = module_names_.find(name); known != module_names_.end()) return known->second;
    const auto* variable = module_.find_variable(name);
    const auto* function = module_.find_function(name);
    if (!variable && !function) return name;
    bool is_private =
        variable ? variable->space == "shared" || binary::is_unnamed_data(name) || binary::is_local_to(name, root_)
                 : function->has_body;
    std::string kind = variable ? variable->space : "function";
    waiting_.push_back(name);
    if (!is_private && (function || has(variable->qualifiers, "extern")))
      form_.externs.push_back(binary::stable_symbol(name));
    return module_names_[name] = is_private ? sformat("${}{}", kind, counts_[kind]++) : binary::stable_symbol(name);
  }

  void add_variable(const ptx::Variable& variable) {
    std::string text = print_declaration(variable, module_name(variable.name));
    if (variable.initialiser)
      text += " = " + print(*variable.initialiser, [&](const std::string& name) { return module_name(name); });
    add_plain(text);
  }

  // A selector, as in v.x, stays on the name.
  std::string local_name(const std::string& spelled) {
    size_t dot = std::min(spelled.find('.', 1), spelled.size());
    std::string name = spelled.substr(0, dot);
    auto known = local_names_.find(name);
    if (known == local_names_.end()) {
      const ptx::Variable* variable = function_->find(name);
      if (!variable && !labels_.contains(name)) return module_name(spelled);
      std::string kind = variable ? variable->space : "label";
      known = local_names_.emplace(name, sformat("${}.{}", kind, local_counts_[kind]++)).first;
      if (variable && variable->space == "reg") hasher_.add(print_declaration(*variable, known->second));
      if (variable && variable->space != "reg") declared_.emplace_back(variable, known->second);
    }
    return known->second + spelled.substr(dot);
  }

  bool is_noise(const std::string& name) const {
    const ptx::Variable* variable = function_->find(name.substr(0, name.find('.', 1)));
    return variable ? variable->space == "reg" : labels_.contains(name);
  }

  void add_instruction(const ptx::Instruction& instruction) {
    auto rename = [&](const std::string& name) { return local_name(name); };
    for (const auto& label : instruction.labels)
      if (used_names_.contains(label)) hasher_.add(local_name(label) + ":");
    if (instruction.opcode == ".end") return;
    // A call through a pointer may reach any function.
    if (instruction.opcode.starts_with(".callprototype")) {
      add_once(form_.externs, any_function);
      for (const auto& function : module_.functions)
        if (!function.is_kernel && function.has_body) module_name(function.name);
    }
    hasher_.add(print(instruction, rename));
    form_.instructions += instruction.is_directive() ? 0 : 1;
    Line line{print(instruction),
              print(instruction, [&](const std::string& name) { return is_noise(name) ? "_" : local_name(name); })};
    if (!instruction.guard.empty()) line.reads.push_back(instruction.guard);
    for (const auto& operand : instruction.operands) {
      bool is_written = &operand == instruction.operands.data() && instruction.writes_first_operand();
      operand.each_name([&](const std::string& name) {
        if (auto label = labels_.find(name); label != labels_.end()) line.target = label->second;
        (is_written ? line.writes : line.reads).push_back(name);
      });
    }
    line.source = module_.source_of(instruction);
    form_.lines.push_back(std::move(line));
  }

  void add_function(const ptx::Function& function) {
    function_ = &function;
    local_names_.clear();
    local_counts_.clear();
    labels_.clear();
    used_names_.clear();
    auto declare_all = [&](const std::vector<ptx::Variable>& list) {
      Strings texts;
      for (const auto& variable : list) texts.push_back(print_declaration(variable, local_name(variable.name)));
      return "(" + join(texts, ", ") + ")";
    };
    std::string results = function.results.empty() ? "" : declare_all(function.results) + " ";
    add_plain((function.is_kernel ? ".entry " : ".func ") + results + module_name(function.name) +
              declare_all(function.parameters));
    declared_.clear();
    for (const auto& directive : function.directives) add_plain(directive);
    for (size_t index = 0; index < function.body.size(); ++index) {
      for (const auto& label : function.body[index].labels) labels_[label] = form_.lines.size() + index;
      for (const auto& operand : function.body[index].operands)
        operand.each_name([&](const std::string& name) { used_names_.insert(name); });
    }
    for (const auto& instruction : function.body) add_instruction(instruction);
    for (const auto& [variable, name] : declared_)
      add_plain(print_declaration(*variable, name) +
                (variable->initialiser ? " = " + print(*variable->initialiser) : ""));
  }

  const ptx::Module& module_;
  std::string root_;
  PtxForm form_;
  Hasher hasher_;
  std::deque<std::string> waiting_;
  std::unordered_map<std::string, std::string> module_names_;
  std::map<std::string, int> counts_;

  const ptx::Function* function_ = nullptr;
  std::unordered_map<std::string, std::string> local_names_;
  std::map<std::string, int> local_counts_;
  std::unordered_map<std::string, size_t> labels_;
  std::set<std::string> used_names_;
  std::vector<std::pair<const ptx::Variable*, std::string>> declared_;
};

}  // namespace

PtxForm ptx_form(const ptx::Module& module, const ptx::Function& kernel) {
  return FormBuilder(module, kernel.name).build();
}

Exports exports_of(const ptx::Module& module, binary::Arch arch) {
  Exports exports;
  for (const std::string& name : module.visible_symbols) {
    const ptx::Function* function = module.find_function(name);
    if (function && !function->has_body) continue;
    PtxForm form = FormBuilder(module, name).build();
    exports.insert({{arch, binary::stable_symbol(name)}, {form.digest, form.externs}});
    if (function && !function->is_kernel) exports.insert({{arch, any_function}, {form.digest, form.externs}});
  }
  return exports;
}

}  // namespace ptxlab::diff
