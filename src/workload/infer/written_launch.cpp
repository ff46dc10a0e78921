// Reads a kernel's launch from its source. In
//
//   int threads = 128;
//   scale<<<(count + threads - 1) / threads, threads>>>(in, out, count);
//
// `count` is passed as the parameter n, and `threads` is set once, so the block is 128 and the grid (n+128-1)/128.
//
// A launch that is taken counts as the user's own, so this gives up on all that it is not sure of: a variable that is
// assigned twice or handed to a function, a function's parameter, a macro that a flag may or may not set, any call but
// min, max and ceil, and a fraction anywhere but inside ceil.
#include "workload/infer/written_launch.hpp"

#include <cmath>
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

bool is_float_word(const SourceToken& token) { return one_of(token.text, {"float", "double"}); }

// With every parameter at one value. Not a number for C++ that options cannot say.
long double value_at(const std::string& text, const Strings& parameters, int64_t value) {
  Variables variables;
  for (const std::string& name : parameters) variables[name] = value;
  try {
    return evaluate(text, variables);
  } catch (const Error&) {
    return NAN;
  }
}

constexpr auto odd_sizes = std::to_array<int64_t>({1003, 4097, 1'000'003});

class LaunchReader {
 public:
  LaunchReader(Words all, size_t launch, const Strings& parameters, const Strings& definitions)
      : all_(all), launch_(launch), parameters_(parameters), definitions_(definitions) {}

  WrittenLaunch read() {
    Words rest = all_.subspan(launch_);
    auto shape = take_list(rest, ">>>");
    auto arguments = !rest.empty() && rest[0].text == "(" ? take_list(rest, ")") : std::vector<Words>{};
    WrittenLaunch launch{.line = all_[launch_].line};
    if (shape.size() < 2 || arguments.size() != std::max<size_t>(parameters_.size(), 1)) return launch;
    bool passes_constants = false;
    for (size_t index = 0; index < parameters_.size(); ++index) {
      if (parameters_[index].empty()) continue;
      Words argument = arguments[index];
      for (const SourceToken& token : argument) {
        auto [known, is_new] = passed_.try_emplace(token.text, parameters_[index]);
        if (!is_new || argument.size() > 1) known->second.reset();
        passes_constants |= argument.size() == 1 && parse_integer(token.text);
      }
    }
    auto follows_size = [&](const std::string& text) {
      return std::ranges::any_of(parameters_,
                                 [&](const std::string& name) { return !name.empty() && mentions(text, name); });
    };
    launch.block = dimensions(shape[1], 0).value_or("");
    if (follows_size(launch.block)) launch.block.clear();
    launch.shared = shape.size() > 2 ? whole(expression(shape[2], {}, 0)).value_or("") : "0";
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

  bool is_assigned_at(size_t at) const {
    std::string_view next = text_at(text_at(at + 1) == "." ? at + 3 : at + 1);
    return one_of(text_at(at - 1), {"&", "++", "--"}) || one_of(next, {"++", "--"}) ||
           (text_at(at - 1) == ">>" && one_of(text_at(at - 2), {"cin", "in"})) ||
           (next.ends_with('=') && !one_of(next, {"==", "!=", "<=", ">="}));
  }

  // A function may take it by reference.
  bool is_handed_over_at(size_t at) const {
    if (!one_of(text_at(at - 1), {"(", ","}) || !one_of(text_at(at + 1), {",", ")"})) return false;
    for (int depth = 0; at > 2 && text_at(at) != ";" && text_at(at) != "<<<"; --at) {
      depth += text_at(at - 1) == ")" ? 1 : text_at(at - 1) == "(" ? -1 : 0;
      if (depth >= 0) continue;
      const SourceToken& callee = all_[at - 2];
      return is_word_character(callee.text[0]) && !is_cast_word(callee) && text_at(at - 3) != "dim3" &&
             !one_of(callee.text, {"dim3", "min", "max", "ceil", "ceilf", "printf"}) && !macro(callee.text);
    }
    return false;
  }

  bool is_changed_after(size_t declaration) const {
    bool is_constant = one_of(text_at(declaration - 2), {"const", "constexpr"});
    int depth = 0;
    for (size_t at = declaration + 1; at < all_.size() && depth >= 0; ++at) {
      depth += text_at(at) == "{" ? 1 : text_at(at) == "}" ? -1 : 0;
      if (text_at(at) == text_at(declaration) && (is_assigned_at(at) || (!is_constant && is_handed_over_at(at))))
        return true;
    }
    return false;
  }

  // Whether what is passed to the kernel has changed since this declaration used it.
  bool is_stale(size_t declaration) const {
    Strings used;
    size_t at = declaration + 1;
    for (; at < launch_ && text_at(at) != ";"; ++at)
      if (passed_.contains(all_[at].text)) used.push_back(all_[at].text);
    for (; at < launch_; ++at)
      if (has(used, all_[at].text) && is_assigned_at(at)) return true;
    return false;
  }

  // Nothing if C++ would cut a fraction off it.
  Known whole(Known text) const {
    auto has_fraction = [&](int64_t n) { return std::fmod(value_at(*text, parameters_, n), 1) != 0; };
    return text && std::ranges::none_of(odd_sizes, has_fraction) ? text : std::nullopt;
  }

  // An option's ceil() keeps the remainder of every division in it, and C++ only that of floats.
  Known rounded_up(const std::string& text) const {
    // Scaled up, so that rounding hides no remainder.
    std::string scaled = "4096*(" + text + ")";
    auto agrees = [&](int64_t n) {
      return value_at("ceil(" + scaled + ")", parameters_, n) == std::ceil(value_at(scaled, parameters_, n));
    };
    if (std::ranges::all_of(odd_sizes, agrees)) return "ceil(" + text + ")";
    return contains(text, ".") ? Known() : "(" + text + ")";
  }

  // The parts of its initialiser.
  std::vector<Words> value_of(const std::string& name) const {
    auto declaration = declaration_of(name);
    if (!declaration || is_float_word(all_[*declaration - 1]) || is_changed_after(*declaration) ||
        is_stale(*declaration))
      return {};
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

  // Whether the source defines it only where nothing else has.
  bool is_left_to_flags(const std::string& name) const {
    for (size_t at = 2; at < all_.size(); ++at) {
      if (text_at(at) != name || text_at(at - 2) != "#" || !one_of(text_at(at - 1), {"define", "undef"})) continue;
      if (text_at(at - 1) == "undef" || at < 4 || text_at(at - 4) != "ifndef" || text_at(at - 3) != name) return false;
    }
    return true;
  }

  Known joined(const std::vector<Words>& parts, const Bindings& bindings, int depth) const {
    Strings texts;
    for (Words part : parts) {
      Known text = whole(expression(part, bindings, depth + 1));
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
    if (words[0].text != "dim3" || words.size() < 2) return whole(expression(words, {}, depth));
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
    auto body = macro(name);
    if (!body && one_of(name, {"ceil", "ceilf"}) && arguments.size() == 1) {
      Known inner = expression(arguments[0], bindings, depth + 1);
      return inner ? rounded_up(*inner) : std::nullopt;
    }
    Known values = joined(arguments, bindings, depth);
    if (!values || (!body && !one_of(name, {"min", "max"}))) return std::nullopt;
    if (!body) return sformat("{}({})", name, *values);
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
    auto sets_it = [&](const std::string& definition) { return definition.substr(0, definition.find('=')) == name; };
    if (auto set = std::ranges::find_if(definitions_, sets_it); set != definitions_.end()) {
      std::string value = set->substr(std::min(name.size() + 1, set->size()));
      return parse_integer(value) >= 0 && std::ranges::count_if(definitions_, sets_it) == 1 && is_left_to_flags(name)
                 ? Known(value)
                 : Known();
    }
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

  // A number, a name, a call or a bracket, with its casts. `words` is moved past it.
  Known take_operand(Words& words, const Bindings& bindings, int depth) const {
    if (depth > deepest || words.empty()) return std::nullopt;
    size_t bracket = words[0].text == "(" ? 1 : 0;
    Words inside = words.subspan(bracket);
    Words type(inside.begin(), std::ranges::find_if_not(inside, is_cast_word));
    size_t length = type.size() + 2 * bracket;
    if (!type.empty() && length < words.size() && (bracket == 0 || words[length - 1].text == ")")) {
      words = words.subspan(length);
      Known operand = take_operand(words, bindings, depth + 1);
      if (!operand || type.back().text == "::") return operand;
      if (std::ranges::none_of(type, is_float_word)) return whole(operand);
      // A macro without brackets is cast only in part.
      bool is_bare = operand->find_first_of("+-*/%<>") != std::string::npos && !operand->ends_with(')');
      return is_bare ? Known() : "(1.0*" + *operand + ")";
    }
    if (bracket == 1) {
      auto parts = take_list(words, ")");
      Known inner = parts.size() == 1 ? expression(parts[0], bindings, depth) : std::nullopt;
      return inner ? "(" + *inner + ")" : inner;
    }
    const std::string& text = std::exchange(words, words.subspan(1))[0].text;
    if (is_digit(text[0])) return text.substr(0, text.find_first_of("uUlL"));
    Known value = is_word_character(text[0]) ? expand_name(text, words, bindings, depth) : std::nullopt;
    // To C++ the result of ceil is a float still, and to an option it is not.
    return text.starts_with("ceil") && !words.empty() && words[0].text == "/" ? std::nullopt : value;
  }

  Known expression(Words words, const Bindings& bindings, int depth) const {
    constexpr size_t longest = 200;
    if (words.empty()) return std::nullopt;
    std::string text;
    while (!words.empty() && text.size() <= longest) {
      Known piece = one_of(words[0].text, {"+", "-", "*", "/", "%", "<<", ">>"})
                        ? std::exchange(words, words.subspan(1))[0].text
                        : take_operand(words, bindings, depth);
      if (!piece) return std::nullopt;
      text += *piece;
    }
    return words.empty() ? Known(text) : std::nullopt;
  }

  Words all_;
  size_t launch_;
  const Strings& parameters_;
  const Strings& definitions_;
  std::map<std::string, Known> passed_;  // the parameter that each name in the arguments is, if it is just one
};

bool is_usable(const std::string& shape, const Strings& parameters) {
  Strings axes = split_outside_brackets(shape, ',');
  return axes.size() <= 3 &&
         std::ranges::all_of(axes, [&](const std::string& axis) { return value_at(axis, parameters, 1024) >= 1; });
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
                                                 const Strings& parameters, const Strings& definitions) {
  toolchain::SourceTokens tokens = toolchain::source_tokens(source);
  std::optional<WrittenLaunch> found;
  for (size_t at = 1; at < tokens.size(); ++at) {
    if (tokens[at].text != "<<<") continue;
    size_t name = at - 1;
    for (int depth = 0; name > 0 && (depth > 0 || tokens[name].text.starts_with('>')); --name)
      depth +=
          static_cast<int>(std::ranges::count(tokens[name].text, '>') - std::ranges::count(tokens[name].text, '<'));
    if (tokens[name].text != kernel) continue;
    WrittenLaunch launch = LaunchReader(tokens, at, parameters, definitions).read();
    for (std::string* part : {&launch.grid, &launch.block})
      if (!part->empty() && !is_usable(*part, parameters)) part->clear();
    if (tokens[at].is_in_directive || launch.block.empty()) return std::nullopt;
    if (found &&
        std::tie(found->grid, found->block, found->shared) != std::tie(launch.grid, launch.block, launch.shared))
      return std::nullopt;
    if (!found) found = launch;
  }
  return found;
}

LaunchOptions with_written_launches(const std::array<load::Kernel, 2>& kernels,
                                    const std::vector<KernelInterface>& interfaces, LaunchOptions options,
                                    std::string& remark) {
  std::vector<WrittenLaunch> launches;
  for (const KernelInterface& interface : interfaces) {
    const load::Module& module = *kernels.at(launches.size()).module;
    const auto& job = module.job;
    if (!job || module.files_read.empty() || !interface.ptx || !option_for(interface, options.block).empty() ||
        !option_for(interface, options.grid).empty())
      return options;
    Strings definitions;
    for (const toolchain::Flag& flag : toolchain::read_flags(job->flags, job->folder))
      if (one_of(flag.option, {"-D", "-U"})) definitions.push_back(flag.value);
    std::string source = read_sources(*job).at(0).tidied.text;
    if (!contains(source, "<<<")) return options;
    // Kernels of two namespaces, or two instances of a template, cannot be told apart by the bare name.
    bool has_namesake = std::ranges::count_if(interface.ptx->functions, [&](const ptx::Function& function) {
                          return function.is_kernel && binary::KernelName(function.name).bare == interface.name.bare;
                        }) > 1;
    auto launch = find_written_launch(source, interface.name.bare, number_names(interface, interfaces[0]), definitions);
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
