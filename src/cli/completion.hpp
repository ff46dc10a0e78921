#pragma once

#include "support/text.hpp"

namespace ptxlab::cli {

struct OptionOutline {
  Strings names;
  std::string placeholder;  // empty for a flag
};

struct CommandOutline {
  std::string name;
  std::vector<OptionOutline> options;
};

// What the last of these words may become. Nothing means that the shell should offer files.
Strings completions(const std::vector<CommandOutline>& commands, const Strings& words);

std::string completion_script(const std::string& shell);

}  // namespace ptxlab::cli
