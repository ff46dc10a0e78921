#pragma once

#include "explain/budget.hpp"

namespace ptxlab::cli {

// A ptxlab.toml, as it applies to one command.
struct Config {
  struct Option {
    std::string name;  // as on the command line, without the dashes
    Strings values;
    std::string place;
  };

  std::vector<Option> options;  // the command's own table first, since the first value set wins
  Strings flags;
  std::vector<explain::Budget> budgets;
};

// The nearest one at or above the last input, or else the current folder; empty if there is none.
std::string find_config(const Strings& inputs);
Config read_config(const std::string& path, const std::string& command);

}  // namespace ptxlab::cli
