#include "analysis/tune/instances.hpp"

#include <ranges>
#include <span>

#include "analysis/tune/space.hpp"
#include "base/error.hpp"
#include "base/expression.hpp"
#include "code/toolchain/source_tokens.hpp"

namespace ptxlab::tune {
namespace {

using Tokens = std::span<const toolchain::SourceToken>;

struct TemplateParameter {
  std::string name;
  std::string default_value;
};

struct FunctionTemplate {
  std::string scope;  // "outer::inner::"
  std::string name;
  bool is_kernel = false;
  std::vector<TemplateParameter> parameters;
};

// `tokens` starts after `template <`, and is moved past the `>`.
std::vector<TemplateParameter> take_parameters(Tokens& tokens) {
  std::vector<TemplateParameter> parameters(1);
  bool is_in_default = false;
  for (int64_t angles = 1, brackets = 0; angles > 0 && !tokens.empty(); tokens = tokens.subspan(1)) {
    const std::string& text = tokens[0].text;
    brackets += text == "(" ? 1 : text == ")" ? -1 : 0;
    if (brackets == 0 && (text == "<" || one_of(text, {">", ">>"}))) angles += text == "<" ? 1 : -std::ssize(text);
    if (angles == 1 && brackets == 0 && one_of(text, {",", "="})) {
      is_in_default = text == "=";
      if (!is_in_default) parameters.emplace_back();
    } else if (is_in_default) {
      parameters.back().default_value += angles > 0 ? text + " " : text.substr(1);
    } else if (angles > 0) {
      parameters.back().name = text;
    }
  }
  return parameters;
}

// What follows a template's heading. It has no name unless it is a function.
FunctionTemplate function_in(Tokens tokens) {
  FunctionTemplate function;
  int depth = 0;
  for (size_t at = 0; at + 1 < tokens.size() && !one_of(tokens[at].text, {"{", ";"}); ++at) {
    const std::string& text = tokens[at].text;
    function.is_kernel |= text == "__global__";
    if (depth == 0 && tokens[at + 1].text == "(" && is_word_character(text[0])) function.name = text;
    depth += text == "(" ? 1 : text == ")" ? -1 : 0;
  }
  return function;
}

// "outer::" if this brace opens that namespace; else empty.
std::string scope_opened_at(Tokens before) {
  std::string scope;
  for (const toolchain::SourceToken& token : before | std::views::reverse) {
    if (token.text == "namespace") return scope.empty() ? "" : scope + "::";
    if (!is_word_character(token.text[0]) && token.text != "::") break;
    scope.insert(0, token.text);
  }
  return {};
}

std::vector<FunctionTemplate> function_templates(std::string_view source) {
  toolchain::SourceTokens all = toolchain::source_tokens(source);
  std::vector<FunctionTemplate> found;
  Strings scopes;  // by open brace
  for (size_t at = 0; at + 1 < all.size(); ++at) {
    if (all[at].text == "{") scopes.push_back(scope_opened_at(Tokens(all).first(at)));
    if (all[at].text == "}" && !scopes.empty()) scopes.pop_back();
    if (all[at].text != "template" || all[at + 1].text != "<") continue;
    Tokens rest = Tokens(all).subspan(at + 2);
    auto parameters = take_parameters(rest);
    FunctionTemplate function = function_in(rest);
    function.scope = join(scopes, "");
    function.parameters = std::move(parameters);
    auto is_same = [&](const FunctionTemplate& other) {
      return other.scope == function.scope && other.name == function.name;
    };
    if (!function.name.empty() && std::ranges::none_of(found, is_same)) found.push_back(std::move(function));
  }
  return found;
}

std::string instance_text(const std::string& name, std::vector<TemplateParameter> own, const Strings& parameters) {
  while (!has(parameters, own.back().name) && !own.back().default_value.empty()) own.pop_back();
  Strings arguments;
  for (const TemplateParameter& parameter : own) {
    if (!has(parameters, parameter.name) && parameter.default_value.empty())
      throw Error("{0} has the template parameter {1} too; give it as --param {1}=VALUE", name, parameter.name);
    arguments.push_back(has(parameters, parameter.name) ? parameter.name : parameter.default_value);
  }
  return sformat("{}<{}>", name, join(arguments, ", "));
}

}  // namespace

Template template_to_instantiate(std::string_view source, const std::string& wanted, const Strings& parameters) {
  size_t open = wanted.find('<');
  std::string name(trim(wanted.substr(0, open)));
  std::vector<FunctionTemplate> candidates = function_templates(source);
  std::erase_if(candidates, [&](const FunctionTemplate& each) {
    bool is_named = ("::" + each.scope + each.name).ends_with("::" + name);
    return !is_named && !(each.is_kernel && (name.empty() || glob_match(name, each.name)));
  });
  if (open != std::string::npos) {
    if (std::ranges::none_of(parameters, [&](const std::string& each) { return mentions(wanted.substr(open), each); }))
      return {};
    return candidates.size() == 1
               ? Template{candidates[0].scope + candidates[0].name + wanted.substr(open), candidates[0].is_kernel}
               : Template{wanted};
  }
  std::erase_if(candidates, [&](const FunctionTemplate& each) {
    return std::ranges::none_of(each.parameters,
                                [&](const TemplateParameter& own) { return has(parameters, own.name); });
  });
  if (candidates.empty()) return {};
  const FunctionTemplate& first = candidates[0];
  if (candidates.size() > 1)
    throw Error("both {}{} and {}{} take these parameters; choose one with -k", first.scope, first.name,
                candidates[1].scope, candidates[1].name);
  return {instance_text(first.scope + first.name, first.parameters, parameters), first.is_kernel};
}

bool has_fixed_parameters(std::string_view source, const std::string& kernel) {
  const toolchain::SourceTokens all = toolchain::source_tokens(source);
  auto is_of_plain_type = [](const std::string& text) {
    return one_of(text, {",", "*", "const", "__restrict__", "void", "bool", "char", "short", "int", "long", "signed",
                         "unsigned", "size_t", "float", "double", "float2", "float4", "__half", "__nv_bfloat16"});
  };
  std::vector<Tokens> lists;
  for (size_t at = 0; at + 2 < all.size(); ++at) {
    if (all[at].text == "define" && is_of_plain_type(all[at + 1].text)) return false;
    if (all[at].text == kernel && all[at + 1].text == "(") lists.push_back(Tokens(all).subspan(at + 2));
  }
  if (lists.size() != 1) return false;
  for (size_t at = 0; at + 1 < lists[0].size() && !lists[0][at].is_in_directive; ++at) {
    const std::string& text = lists[0][at].text;
    if (text == ")") return true;
    bool is_name = at > 0 && lists[0][at - 1].text != "," && is_word_character(text[0]) &&
                   one_of(lists[0][at + 1].text, {",", ")"});
    if (!is_name && !is_of_plain_type(text)) return false;
  }
  return false;
}

std::string source_with_instance(const std::string& path, const Template& wanted, const Point& point) {
  if (path.find_first_of("\"\n") != std::string::npos)
    throw Error("{}: no #include can name this file, so its templates cannot be instantiated", path);
  return sformat("#include \"{}\"\n{}void* {} = (void*)&{};\n", path, wanted.is_kernel ? "__device__ " : "",
                 instance_marker, with_values(wanted.text, point));
}

load::Kernel instance_in(const std::vector<load::Kernel>& kernels) {
  const ptx::Variable* pointer = kernels.at(0).module->ptx->find_variable(instance_marker);
  auto found = std::ranges::find_if(kernels, [&](const load::Kernel& kernel) {
    return pointer && pointer->initialiser && pointer->initialiser->text == kernel.name.symbol;
  });
  if (found == kernels.end()) throw Error("the template is no kernel");
  return *found;
}

}  // namespace ptxlab::tune
