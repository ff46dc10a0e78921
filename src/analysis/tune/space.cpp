#include "analysis/tune/space.hpp"

#include "base/error.hpp"
#include "base/expression.hpp"

namespace ptxlab::tune {
namespace {

constexpr size_t most_points = 10'000;
constexpr size_t most_combinations = 1'000'000;

bool is_name(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_word_character);
}

bool is_flag(std::string_view value) {
  return value.size() > 1 && value[0] == '-' && !is_digit(value[1]) && value[1] != '.';
}

Parameter parse_parameter(const std::string& text) {
  size_t equals = text.find('=');
  Parameter parameter{std::string(trim(text.substr(0, equals)))};
  if (equals == std::string::npos || !is_name(parameter.name))
    throw Error("--param {}: write it as NAME=V1,V2,..., as in TILE=16,32", text);
  if (parameter.name == "n") throw Error("--param {}: n is the size; give its values with --size", text);
  // The space keeps a last value that is empty. A type such as `Pair<int, 2>` is one value, and `1<<4` opens nothing.
  std::string values = text.substr(equals + 1) + " ";
  bool has_templates = std::ranges::count(values, '<') == std::ranges::count(values, '>') && !contains(values, "<<") &&
                       values.find('?') == std::string::npos;
  for (const std::string& value : split_outside_brackets(values, ',', has_templates)) add_once(parameter.values, value);
  parameter.holds_flags = std::ranges::any_of(parameter.values, is_flag);
  for (const std::string& value : parameter.values)
    if (parameter.holds_flags ? !value.empty() && !is_flag(value) : value.empty())
      throw Error(
          "--param {}: {}", text,
          parameter.holds_flags ? sformat("'{}' is no flag, as the other values are", value) : "a value is empty");
  if (parameter.values.empty()) throw Error("--param {}: it has no value", text);
  return parameter;
}

// A word such as `half` stands for a number of its own, so that a condition can say `T == half`.
Variables words_among(const std::vector<Parameter>& parameters) {
  constexpr long double first = 0x1p60;
  Variables words;
  for (const Parameter& parameter : parameters)
    for (const std::string& value : parameter.values)
      if (is_name(value) && !one_of(value, {"true", "false"})) words.try_emplace(value, first + words.size());
  return words;
}

bool meets(const std::string& condition, const Point& point, Variables variables) {
  try {
    for (const auto& [name, value] : point.parameters)
      if (mentions(condition, name)) variables[name] = evaluate(value, variables);
    return evaluate_condition(condition, variables);
  } catch (const Error& error) {
    throw Error("--where, at {}: {}", point.name, error.what());
  }
}

// As in `--block 256 --block 'TILE=8=64'`, a value may be for one point only.
std::string value_for(const Point& point, const Strings& values) {
  std::string general;
  for (const std::string& value : values) {
    size_t equals = value.rfind('=');
    if (equals == std::string::npos)
      general = value;
    else if (value.substr(0, equals) == point.name)
      return value.substr(equals + 1);
  }
  return general;
}

}  // namespace

std::vector<Parameter> parse_parameters(const Strings& texts) {
  if (texts.empty()) throw Error("tune needs a parameter, as in --param TILE=16,32,64");
  std::vector<Parameter> parameters;
  for (const std::string& text : texts) {
    Parameter parameter = parse_parameter(text);
    if (std::ranges::count(parameters, parameter.name, &Parameter::name) > 0)
      throw Error("--param {}: there is already a parameter named {}", text, parameter.name);
    parameters.push_back(std::move(parameter));
  }
  return parameters;
}

std::vector<Point> points_of(const std::vector<Parameter>& parameters, const Strings& conditions) {
  size_t combinations = 1;
  for (const Parameter& parameter : parameters) {
    combinations *= parameter.values.size();
    if (combinations > most_combinations)
      throw Error("the parameters have more than {} combinations; give fewer values", most_combinations);
  }
  const Variables words = words_among(parameters);
  std::vector<Point> points;
  for (size_t number = 0; number < combinations; ++number) {
    Point point;
    for (size_t stride = combinations; const Parameter& parameter : parameters) {
      stride /= parameter.values.size();
      const std::string& value = parameter.values[number / stride % parameter.values.size()];
      point.parameters[parameter.name] = value;
      point.name += sformat("{}{}={}", point.name.empty() ? "" : " ", parameter.name, value);
    }
    if (!std::ranges::all_of(conditions, [&](const std::string& each) { return meets(each, point, words); })) continue;
    if (points.size() == most_points)
      throw Error("there are more than {} points; narrow them with --where", most_points);
    points.push_back(std::move(point));
  }
  if (points.empty()) throw Error("--where: no point meets {}", listed(conditions));
  return points;
}

size_t find_point(const std::vector<Point>& points, const std::string& text) {
  Strings wanted = split_outside_brackets(text, ',', true);
  auto found = std::ranges::find_if(points, [&](const Point& point) {
    Strings own;
    for (const auto& [name, value] : point.parameters) own.push_back(sformat("{}={}", name, value));
    return point.name == text || std::ranges::all_of(wanted, [&](const std::string& each) { return has(own, each); });
  });
  if (found == points.end())
    throw Error("--baseline {}: no point has these values; write them as in {}", text,
                replace_all(points[0].name, " ", ","));
  return found - points.begin();
}

std::string with_values(std::string_view text, const Point& point) {
  std::string result;
  while (!text.empty()) {
    size_t length = std::max<size_t>(std::ranges::find_if_not(text, is_word_character) - text.begin(), 1);
    std::string word(text.substr(0, length));
    text.remove_prefix(length);
    auto found = point.parameters.find(word);
    if (found != point.parameters.end()) word = found->second;
    bool needs_brackets = found != point.parameters.end() && word.find_first_of("+-*/%") != std::string::npos;
    result += needs_brackets && !word.ends_with('*') ? "(" + word + ")" : word;
  }
  return result;
}

void check_names(const LaunchOptions& options, const std::vector<Point>& points) {
  for (const Strings* values : {&options.grid, &options.block, &options.shared, &options.cluster})
    for (const std::string& value : *values)
      if (size_t equals = value.rfind('=');
          equals != std::string::npos && std::ranges::count(points, value.substr(0, equals), &Point::name) == 0)
        throw Error("'{}': no point has this name; give just the value, or write it as in '{}={}'", value,
                    points[0].name, value.substr(equals + 1));
}

LaunchOptions launch_at(const LaunchOptions& options, const Point& point) {
  LaunchOptions own = options;
  if (own.block.empty() && point.parameters.contains(block_parameter)) own.block = {block_parameter};
  if (point.parameters.contains(block_parameter) && !mentions(own.block.back(), block_parameter))
    throw Error("--block {}: the parameter 'block' already gives its shape", own.block.back());
  for (Strings* values : {&own.grid, &own.block, &own.shared, &own.cluster}) {
    std::string value = value_for(point, *values);
    *values = value.empty() ? Strings{} : Strings{point.name + "=" + with_values(value, point)};
  }
  for (const std::string& argument : options.arguments)
    for (const auto& [name, value] : point.parameters)
      if (!contains(argument, "=@") && mentions(argument.substr(argument.find('=') + 1), name))
        throw Error("--arg {}: every point gets the same arguments, so they cannot depend on {}", argument, name);
  return own;
}

}  // namespace ptxlab::tune
