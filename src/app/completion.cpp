#include "app/completion_scripts.hpp"
#include "app/invocation.hpp"
#include "base/error.hpp"

namespace ptxlab::cli {
namespace {

// Those of a placeholder such as auto|cpu|N, or of a list such as code,results,speed.
Strings values_for(const std::string& placeholder, const std::string& begun) {
  bool is_list = !contains(placeholder, "|");
  Strings values;
  for (const auto& choice : split(placeholder, is_list ? ',' : '|')) {
    std::string fixed = choice.substr(0, choice.find_first_not_of("abcdefghijklmnopqrstuvwxyz:"));
    if (!fixed.empty()) values.push_back((is_list ? begun.substr(0, begun.rfind(',') + 1) : "") + fixed);
  }
  return values;
}

Strings candidates(const std::vector<CommandOutline>& commands, const Strings& words) {
  Strings found;
  if (words.size() == 1) {
    for (const auto& command : commands) found.push_back(command.name);
    found.insert(found.end(), {"--help", "--version"});
    return found;
  }
  auto command = std::ranges::find(commands, words[0], &CommandOutline::name);
  if (command == commands.end() || std::find(words.begin(), words.end() - 1, "--") != words.end() - 1) return {};
  if (command->name == "completion") return {"bash", "zsh"};
  for (const auto& option : command->options) {
    if (!option.placeholder.empty() && has(option.names, words[words.size() - 2]))
      return values_for(option.placeholder, words.back());
    if (words.back().starts_with('-')) found.insert(found.end(), option.names.begin(), option.names.end());
  }
  return found;
}

}  // namespace

Strings completions(const std::vector<CommandOutline>& commands, const Strings& words) {
  Strings found = words.empty() ? Strings{} : candidates(commands, words);
  std::erase_if(found, [&](const std::string& word) { return !word.starts_with(words.back()); });
  return found;
}

std::string completion_script(const std::string& shell) {
  if (!one_of(shell, {"bash", "zsh"})) throw Error("completion: '{}' is not one of bash, zsh", shell);
  return shell == "bash" ? bash_completion : zsh_completion;
}

}  // namespace ptxlab::cli
