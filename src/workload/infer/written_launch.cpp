// Reads a kernel's launch from its source. In
//
//   int threads = 128;
//   scale<<<(count + threads - 1) / threads, threads>>>(in, out, count);
//
// `count` is passed as the parameter n, and `threads` is set once, so the block is 128 and the grid (n+128-1)/128.
//
// A launch that is taken counts as the user's own, so this gives up on all that it is not sure of: a variable that is
// assigned twice, a function's parameter, a macro that a flag may set, and any call but min, max and ceil.
#include "workload/infer/written_launch.hpp"

#include <span>

#include "base/error.hpp"
#include "code/toolchain/flags.hpp"
#include "code/toolchain/source_tokens.hpp"
#include "code/toolchain/sources.hpp"

namespace ptxlab::infer {
namespace {

using toolchain::SourceToken;
using Words = std::span<const SourceToken>;
using Known = std::optional<std::string>;

bool is_cast_word(const SourceToken& token) {
  return one_of(token.text,
                {"int", "unsigned", "long", "size_t", "float", "double", "int64_t", "uint32_t", "uint", "std", "::"});
}

// The comma-separated parts after the opening token at the front, up to `close`. `words` is moved past that.
std::vector<Words> take_list(Words& words, std::string_view close) {
  std::vector<Words> parts;
  int depth = 0;
  for (size_t at = 1, start = 1; at < words.size(); ++at) {
    const std::string& text = words[at].text;
    if (depth == 0 && (text == close || text == ",")) {
      parts.push_back(words.subspan(start, at - start));
      start = at + 1;
    }
    if (depth == 0 && text == close) {
      words = words.subspan(at + 1);
      return parts;
    }
    depth += one_of(text, {"(", "[", "{"}) ? 1 : one_of(text, {")", "]", "}"}) ? -1 : 0;
  }
  words = {};
  return {};
}

class LaunchReader {
 public:
  LaunchReader(Words all, size_t launch, const Strings& open_macros)
      : all_(all), launch_(launch), open_macros_(open_macros) {}

  WrittenLaunch read(const Strings& parameters) {
    Words rest = all_.subspan(launch_);
    auto shape = take_list(rest, ">>>");
    auto arguments = !rest.empty() && rest[0].text == "(" ? take_list(rest, ")") : std::vector<Words>{};
    WrittenLaunch launch{.line = all_[launch_].line};
    if (shape.size() < 2 || arguments.size() != std::max<size_t>(parameters.size(), 1)) return launch;
    bool passes_constants = false;
    for (size_t index = 0; index < parameters.size(); ++index) {
      if (parameters[index].empty()) continue;
      Words argument = arguments[index];
      for (const SourceToken& token : argument) {
        auto [known, is_new] = passed_.try_emplace(token.text, parameters[index]);
        if (!is_new || argument.size() > 1) known->second.reset();
        passes_constants |= argument.size() == 1 && parse_integer(token.text);
      }
    }
    auto follows_size = [&](const std::string& text) {
      return std::ranges::any_of(parameters,
                                 [&](const std::string& name) { return !name.empty() && mentions(text, name); });
    };
    launch.block = dimensions(shape[1], 0).value_or("");
    if (follows_size(launch.block)) launch.block.clear();
    launch.shared = shape.size() > 2 ? expression(shape[2], {}, 0).value_or("") : "";
    launch.grid = dimensions(shape[0], 0).value_or("");
    // A fixed grid suits only the size that the program has, and a number that is passed may say how much a block does.
    if (!follows_size(launch.grid) || passes_constants) launch.grid.clear();
    return launch;
  }

 private:
  using Bindings = std::map<std::string, std::string>;
  static constexpr int deepest = 12;

  std::string_view text_at(size_t at) const { return at < all_.size() ? std::string_view(all_[at].text) : ""; }

  // Where the variable that the launch sees is declared.
  std::optional<size_t> declaration_of(const std::string& name) const {
    int depth = 0;
    bool is_in_heading = false;
    for (size_t at = launch_; at-- > 1;) {
      std::string_view text = text_at(at);
      if (all_[at].is_in_directive) continue;
      is_in_heading = depth == 0 && (text == "{" || (is_in_heading && text != "}" && text != ";"));
      depth = std::max(depth + (text == "}" ? 1 : text == "{" ? -1 : 0), 0);
      if (depth > 0 || text != name) continue;
      if (is_in_heading) return std::nullopt;
      bool follows_type =
          is_word_character(text_at(at - 1)[0]) || (text_at(at - 1) == "," && one_of(text_at(at + 1), {"=", "(", "{"}));
      if (follows_type && !one_of(text_at(at - 1), {"return", "else"})) return at;
    }
    return std::nullopt;
  }

  bool is_changed_after(size_t declaration) const {
    int depth = 0;
    for (size_t at = declaration + 1; at < all_.size() && depth >= 0; ++at) {
      depth += text_at(at) == "{" ? 1 : text_at(at) == "}" ? -1 : 0;
      if (text_at(at) != text_at(declaration)) continue;
      std::string_view next = text_at(text_at(at + 1) == "." ? at + 3 : at + 1);
      if (one_of(text_at(at - 1), {"&", "++", "--"}) || one_of(next, {"++", "--"}) ||
          (next.ends_with('=') && !one_of(next, {"==", "!=", "<=", ">="})))
        return true;
    }
    return false;
  }

  // The parts of its initialiser.
  std::vector<Words> value_of(const std::string& name) const {
    auto declaration = declaration_of(name);
    if (!declaration || is_changed_after(*declaration)) return {};
    Words rest = all_.subspan(*declaration + 1);
    if (text_at(*declaration + 1) == "=" && text_at(*declaration + 2) == "{") rest = rest.subspan(1);
    if (rest.empty() || !one_of(rest[0].text, {"=", "(", "{"})) return {};
    if (rest[0].text != "=") return take_list(rest, rest[0].text == "(" ? ")" : "}");
    auto declarators = take_list(rest, ";");
    declarators.resize(std::min<size_t>(declarators.size(), 1));
    return declarators;
  }

  // All that follows its name, if it is defined once and for good.
  std::optional<Words> macro(const std::string& name) const {
    std::optional<Words> found;
    for (size_t at = 2; at < all_.size(); ++at) {
      if (text_at(at) != name || !all_[at].is_in_directive || text_at(at - 2) != "#") continue;
      if (found || text_at(at - 1) != "define") return std::nullopt;
      size_t end = at + 1;
      while (end < all_.size() && all_[end].is_in_directive && text_at(end) != "#") ++end;
      found = all_.subspan(at + 1, end - at - 1);
    }
    return found;
  }

  Known joined(const std::vector<Words>& parts, const Bindings& bindings, int depth) const {
    Strings texts;
    for (Words part : parts) {
      Known text = expression(part, bindings, depth + 1);
      if (!text) return std::nullopt;
      texts.push_back(*text);
    }
    return texts.empty() ? Known() : join(texts, ",");
  }

  Known dimensions(Words words, int depth) const {
    if (words.empty() || depth > deepest) return std::nullopt;
    if (words.size() == 1 && !passed_.contains(words[0].text))
      if (auto parts = value_of(words[0].text); !parts.empty())
        return parts.size() == 1 ? dimensions(parts[0], depth + 1) : joined(parts, {}, depth);
    if (words[0].text != "dim3" || words.size() < 2) return expression(words, {}, depth);
    words = words.subspan(1);
    auto parts = take_list(words, words[0].text == "(" ? ")" : "}");
    return words.empty() ? joined(parts, {}, depth) : std::nullopt;
  }

  Known expand_call(const std::string& name, const std::vector<Words>& arguments, const Bindings& bindings,
                    int depth) const {
    if (name == "sizeof") {
      auto type = arguments.size() == 1 && arguments[0].size() == 1 ? scalar_named(arguments[0][0].text) : std::nullopt;
      return type ? Known(std::to_string(size_of(*type))) : std::nullopt;
    }
    Known values = joined(arguments, bindings, depth);
    auto body = macro(name);
    if (!values || (!body && !one_of(name, {"min", "max", "ceil", "ceilf"}))) return std::nullopt;
    if (!body) return sformat("{}({})", name == "ceilf" ? "ceil" : name, *values);
    if (body->empty() || (*body)[0].text != "(" || (*body)[0].follows_space) return std::nullopt;
    auto names = take_list(*body, ")");
    if (names.size() != arguments.size()) return std::nullopt;
    Bindings inner;
    for (size_t index = 0; index < names.size(); ++index)
      if (names[index].size() == 1) inner[names[index][0].text] = *expression(arguments[index], bindings, depth + 1);
    return expression(*body, inner, depth + 1);
  }

  // `rest` is what follows the name, and is moved past what belongs to it.
  Known expand_name(const std::string& name, Words& rest, const Bindings& bindings, int depth) const {
    if (bindings.contains(name)) return bindings.at(name);
    if (passed_.contains(name)) return passed_.at(name);
    if (has(open_macros_, name)) return std::nullopt;
    if (!rest.empty() && rest[0].text == "(") return expand_call(name, take_list(rest, ")"), bindings, depth);
    if (auto body = macro(name)) return expression(*body, {}, depth + 1);
    auto parts = value_of(name);
    Known value = parts.size() == 1 ? dimensions(parts[0], depth + 1) : joined(parts, {}, depth);
    if (!value) return std::nullopt;
    Strings axes = split_outside_brackets(*value, ',');
    size_t axis = 0;
    if (rest.size() > 1 && rest[0].text == ".") {
      axis = std::string_view("xyz").find(rest[1].text);
      rest = rest.subspan(2);
    }
    if (axis > 2) return std::nullopt;
    axes.resize(3, "1");
    return parse_integer(axes[axis]) ? axes[axis] : "(" + axes[axis] + ")";
  }

  Known expression(Words words, const Bindings& bindings, int depth) const {
    constexpr size_t longest = 200;
    if (depth > deepest || words.empty()) return std::nullopt;
    std::string text;
    while (!words.empty() && text.size() <= longest) {
      auto after_type = std::find_if_not(words.begin() + 1, words.end(), is_cast_word);
      bool is_cast = words[0].text == "(" && after_type != words.begin() + 1 && after_type != words.end() &&
                     after_type->text == ")";
      const SourceToken& token = words[0];
      words = is_cast ? Words(after_type + 1, words.end()) : words.subspan(1);
      if (is_cast || is_cast_word(token)) continue;
      Known piece = is_digit(token.text[0])            ? token.text.substr(0, token.text.find_first_of("uUlL"))
                    : is_word_character(token.text[0]) ? expand_name(token.text, words, bindings, depth)
                    : one_of(token.text, {"+", "-", "*", "/", "%", "<<", ">>", "(", ")"}) ? Known(token.text)
                                                                                          : std::nullopt;
      if (!piece) return std::nullopt;
      text += *piece;
    }
    return words.empty() ? Known(text) : std::nullopt;
  }

  Words all_;
  size_t launch_;
  const Strings& open_macros_;
  std::map<std::string, Known> passed_;  // the parameter that each name in the arguments is, if it is just one
};

bool is_usable(const std::string& shape, const Strings& parameters) {
  Variables variables;
  for (const std::string& name : parameters) variables[name] = 1024;
  try {
    return std::ranges::all_of(parse_shape(shape),
                               [&](const std::string& axis) { return evaluate(axis, variables) >= 1; });
  } catch (const Error&) {
    // It is C++ that options cannot say.
    return false;
  }
}

// As options name them.
Strings number_names(const KernelInterface& interface, const KernelInterface& first) {
  bool is_by_position =
      interface.parameters.size() == first.parameters.size() &&
      !std::ranges::is_permutation(interface.parameters, first.parameters, {}, &Parameter::name, &Parameter::name);
  Strings names;
  for (const Parameter& parameter : interface.parameters) {
    const auto& fields = parameter.type.fields;
    bool is_number = fields.size() == 1 && fields[0].path.empty() && !fields[0].is_pointer && !is_float(fields[0].type);
    names.push_back(!is_number ? "" : is_by_position ? first.parameters[names.size()].name : parameter.name);
  }
  return names;
}

}  // namespace

std::optional<WrittenLaunch> find_written_launch(std::string_view source, const std::string& kernel,
                                                 const Strings& parameters, const Strings& open_macros) {
  toolchain::SourceTokens tokens = toolchain::source_tokens(source);
  std::optional<WrittenLaunch> found;
  for (size_t at = 1; at < tokens.size(); ++at) {
    if (tokens[at].text != "<<<") continue;
    size_t name = at - 1;
    for (int depth = 0; name > 0 && (depth > 0 || tokens[name].text.starts_with('>')); --name)
      depth +=
          static_cast<int>(std::ranges::count(tokens[name].text, '>') - std::ranges::count(tokens[name].text, '<'));
    if (tokens[name].text != kernel) continue;
    WrittenLaunch launch = LaunchReader(tokens, at, open_macros).read(parameters);
    for (std::string* part : {&launch.grid, &launch.block, &launch.shared})
      if (!part->empty() && !is_usable(*part, parameters)) part->clear();
    if (tokens[at].is_in_directive || launch.block.empty()) return std::nullopt;
    if (found &&
        std::tie(found->grid, found->block, found->shared) != std::tie(launch.grid, launch.block, launch.shared))
      return std::nullopt;
    if (!found) found = launch;
  }
  return found;
}

LaunchOptions with_written_launches(const std::vector<KernelInterface>& interfaces, LaunchOptions options,
                                    std::string& remark) {
  std::vector<WrittenLaunch> launches;
  for (const KernelInterface& interface : interfaces) {
    const auto& job = interface.kernel->source;
    if (!job || !option_for(interface, options.block).empty() || !option_for(interface, options.grid).empty())
      return options;
    Strings open_macros;
    for (const toolchain::Flag& flag : toolchain::read_flags(job->flags, job->folder))
      if (flag.option == "-D") open_macros.push_back(flag.value.substr(0, flag.value.find('=')));
    std::string source = read_sources(*job).at(0).tidied.text;
    if (!contains(source, "<<<")) return options;
    // Kernels of two namespaces, or two instances of a template, cannot be told apart by the bare name.
    bool has_namesake = std::ranges::count_if(interface.ptx->functions, [&](const ptx::Function& function) {
                          return function.is_kernel && binary::KernelName(function.name).bare == interface.name.bare;
                        }) > 1;
    auto launch = find_written_launch(source, interface.name.bare, number_names(interface, interfaces[0]), open_macros);
    if (!launch || has_namesake) return options;
    launches.push_back(*launch);
  }
  bool has_grids = std::ranges::none_of(launches, &std::string::empty, &WrittenLaunch::grid);
  bool are_namesakes = interfaces[0].name.symbol == interfaces.back().name.symbol;
  Strings lines;
  for (size_t side = 0; side < interfaces.size(); ++side) {
    std::string kernel = (are_namesakes ? interfaces[side].origin : interfaces[side].name.symbol) + "=";
    options.block.push_back(kernel + launches[side].block);
    if (has_grids) options.grid.push_back(kernel + launches[side].grid);
    if (!launches[side].shared.empty() && option_for(interfaces[side], options.shared).empty())
      options.shared.push_back(kernel + launches[side].shared);
    add_once(lines, std::to_string(launches[side].line));
  }
  remark = sformat("the {} taken from the <<<...>>> at line{} {}; --grid or --block sets that aside",
                   has_grids ? "grid and the block were" : "block was", lines.size() > 1 ? "s" : "", listed(lines));
  return options;
}

}  // namespace ptxlab::infer
