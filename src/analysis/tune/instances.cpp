#include "analysis/tune/instances.hpp"

#include <span>

#include "base/error.hpp"
#include "base/expression.hpp"
#include "code/toolchain/source_tokens.hpp"

namespace ptxlab::tune {
namespace {

// The compiler spells an instance's name in its own way, so a pointer to it tells which one is meant.
constexpr const char* marker = "ptxlab_instance";

using Tokens = std::span<const toolchain::SourceToken>;

struct TemplateParameter {
  std::string name;
  std::string default_value;
};

struct KernelTemplate {
  std::string name;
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

// The name before the parameters, if what follows a template's heading is a kernel.
std::string kernel_name_in(Tokens tokens) {
  bool is_kernel = false;
  std::string name;
  int depth = 0;
  for (size_t at = 0; at + 1 < tokens.size() && !one_of(tokens[at].text, {"{", ";"}); ++at) {
    const std::string& text = tokens[at].text;
    is_kernel |= text == "__global__";
    if (depth == 0 && tokens[at + 1].text == "(" && is_word_character(text[0])) name = text;
    depth += text == "(" ? 1 : text == ")" ? -1 : 0;
  }
  return is_kernel ? name : "";
}

std::vector<KernelTemplate> kernel_templates(std::string_view source) {
  toolchain::SourceTokens all = toolchain::source_tokens(source);
  std::vector<KernelTemplate> found;
  for (size_t at = 0; at + 1 < all.size(); ++at) {
    if (all[at].text != "template" || all[at + 1].text != "<") continue;
    Tokens rest = Tokens(all).subspan(at + 2);
    auto parameters = take_parameters(rest);
    std::string name = kernel_name_in(rest);
    if (!name.empty() && std::ranges::count(found, name, &KernelTemplate::name) == 0)
      found.push_back({name, parameters});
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

std::string template_to_instantiate(std::string_view source, const std::string& wanted, const Strings& parameters) {
  if (size_t open = wanted.find('<'); open != std::string::npos) {
    auto is_argument = [&](const std::string& name) { return mentions(wanted.substr(open), name); };
    return std::ranges::any_of(parameters, is_argument) ? wanted : "";
  }
  std::vector<KernelTemplate> candidates = kernel_templates(source);
  std::erase_if(candidates, [&](const KernelTemplate& each) {
    bool is_wanted = wanted.empty() || glob_match(wanted, each.name) || wanted.ends_with("::" + each.name);
    return !is_wanted || std::ranges::none_of(each.parameters,
                                              [&](const TemplateParameter& own) { return has(parameters, own.name); });
  });
  if (candidates.empty()) return {};
  if (candidates.size() > 1)
    throw Error("both {} and {} take these parameters; choose one with -k", candidates[0].name, candidates[1].name);
  return instance_text(contains(wanted, "::") ? wanted : candidates[0].name, candidates[0].parameters, parameters);
}

std::string source_with_instance(const std::string& path, const std::string& instance) {
  if (path.find_first_of("\"\n") != std::string::npos)
    throw Error("{}: no #include can name this file, so its templates cannot be instantiated", path);
  return sformat("#include \"{}\"\n__device__ void* {} = (void*)&{};\n", path, marker, instance);
}

load::Kernel instance_in(const std::vector<load::Kernel>& kernels) {
  const ptx::Variable* pointer = kernels.at(0).module->ptx->find_variable(marker);
  auto found = std::ranges::find_if(kernels, [&](const load::Kernel& kernel) {
    return pointer && pointer->initialiser && pointer->initialiser->text == kernel.name.symbol;
  });
  if (found == kernels.end()) throw Error("the template is no kernel");
  return *found;
}

}  // namespace ptxlab::tune
