#define TOML_HEADER_ONLY 1
#define TOML_ENABLE_FORMATTERS 0

#include <toml++/toml.h>

#include "app/invocation.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/pasted_text.hpp"
#include "code/binary/arch.hpp"
#include "code/toolchain/flags.hpp"

namespace ptxlab::cli {
namespace {

constexpr int64_t current_format = 1;

std::string place_of(const std::string& path, const toml::source_region& region) {
  return sformat("{}:{}:{}", path, region.begin.line, region.begin.column);
}

std::string text_of(const std::string& path) {
  std::string text = tidy_or_refuse(read_text(path, most_settings_bytes), Syntax::toml, path);
  // toml++ limits the nesting of values, but not that of dotted keys.
  constexpr int most_dots = 1000;
  for (int number = 1; std::string_view line : lines_of(text)) {
    if (!trim(line).starts_with('#') && std::ranges::count(line, '.') > most_dots)
      throw Error("{}:{}: this line has more than {} dots", path, number, most_dots);
    ++number;
  }
  return text;
}

Strings values_of(const toml::node& node, const std::string& path) {
  if (node.is_string()) return {*node.value<std::string>()};
  if (node.is_boolean()) return {*node.value<bool>() ? "true" : "false"};
  if (node.is_integer()) return {std::to_string(*node.value<int64_t>())};
  if (node.is_floating_point()) return {sformat("{}", *node.value<double>())};
  if (!node.is_array())
    throw Error("{}: expected a string, a number, true, false or a list of them", place_of(path, node.source()));
  Strings values;
  for (const auto& item : *node.as_array())
    for (auto& value : values_of(item, path)) values.push_back(std::move(value));
  return values;
}

// Paths are relative to the file, wherever the command is run from.
void add_flags(Config& config, const Strings& flags, const std::string& folder) {
  config.flags = toolchain::with_paths_changed(
      flags, folder, [&](const std::string&, const std::string& path) { return absolute_path(path, folder); });
}

Budget budget_from(const toml::node& node, const std::string& path) {
  Budget budget{.place = place_of(path, node.source())};
  if (!node.is_table()) throw Error("{}: write each budget as a [[budget]] table", budget.place);
  for (const auto& [key, value] : *node.as_table()) {
    std::string place = place_of(path, key.source());
    std::string text = join(values_of(value, path), ",");
    std::map<std::string_view, std::optional<int64_t>*> counts = {{"registers", &budget.registers},
                                                                  {"spills", &budget.spills},
                                                                  {"stack", &budget.stack},
                                                                  {"shared", &budget.shared}};
    auto number = parse_real(text.substr(0, text.find('%')));
    if (key == "kernel") {
      budget.kernel = text;
    } else if (key == "arch") {
      for (const auto& name : split(text, ',')) budget.archs.push_back(binary::Arch::parse(name).name());
    } else if (key == "occupancy" && number >= 0 && number <= 100) {
      budget.occupancy = *number > 1 || text.ends_with('%') ? *number / 100 : *number;
    } else if (key == "block" && value.is_integer() && number >= 1 && number <= 1024) {
      budget.block = static_cast<int>(*number);
    } else if (counts.contains(key.str()) && value.is_integer() && number >= 0) {
      *counts[key.str()] = value.value<int64_t>();
    } else {
      throw Error(
          "{}: a budget takes kernel, arch, occupancy (a percentage), and whole numbers for registers, spills, stack, "
          "shared and block",
          place);
    }
  }
  return budget;
}

void read_table(Config& config, const toml::table& table, const std::string& path) {
  for (const auto& [key, node] : table) {
    std::string name = replace_all(std::string(key.str()), "_", "-");
    if (name == "budget") {
      if (!node.is_array()) throw Error("{}: write each budget as a [[budget]] table", place_of(path, key.source()));
      for (const auto& item : *node.as_array()) config.budgets.push_back(budget_from(item, path));
      continue;
    }
    if (node.is_table() && !one_of(name, {"compare", "explain", "show", "diff", "run", "expr", "tune"}))
      throw Error("{}: there is no command '{}'", place_of(path, key.source()), name);
    if (node.is_table() || name == "format") continue;
    Strings values = values_of(node, path);
    if (name == "build" && values.size() == 1) values[0] = absolute_path(values[0], folder_of(path));
    if (name == "flags")
      add_flags(config, node.is_string() ? split_words(values[0]) : values, folder_of(path));
    else if (!values.empty())
      config.options.push_back({name,
                                one_of(name, {"grid", "block"}) && node.is_homogeneous(toml::node_type::integer)
                                    ? Strings{join(values, ",")}
                                    : values,
                                place_of(path, key.source())});
  }
}

}  // namespace

std::string find_config(const Strings& inputs) {
  Strings starts = {real_path(".")};
  if (!inputs.empty()) starts.insert(starts.begin(), real_path(inputs.back()));
  for (const auto& start : starts)
    for (std::string folder = start; folder.size() > 1; folder = folder_of(folder))
      if (is_file(folder + "/ptxlab.toml")) return folder + "/ptxlab.toml";
  return {};
}

Config read_config(const std::string& path, const std::string& command) {
  toml::table table;
  try {
    table = toml::parse(text_of(path));
  } catch (const toml::parse_error& error) {
    throw Error("{}: {}", place_of(path, error.source()), error.description());
  }
  if (const toml::node* format = table.get("format"); format && format->value<int64_t>() != current_format)
    throw Error("{}: this ptxlab reads format {}", place_of(path, format->source()), current_format);
  Config config;
  if (const toml::table* own = table[command].as_table()) read_table(config, *own, path);
  Strings own_flags = std::exchange(config.flags, {});
  read_table(config, table, path);
  config.flags.insert(config.flags.end(), own_flags.begin(), own_flags.end());
  return config;
}

}  // namespace ptxlab::cli
