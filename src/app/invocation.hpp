#pragma once

#include <map>

#include "base/text.hpp"
#include "ptxlab/session.hpp"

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

// A ptxlab.toml, as it applies to one command.
struct Config {
  struct Option {
    std::string name;  // as on the command line, without the dashes
    Strings values;
    std::string place;
  };

  std::vector<Option> options;  // the command's own table first, since the first value set wins
  Strings flags;
  std::vector<Budget> budgets;
};

// The nearest one at or above the last input, or else the current folder; empty if there is none.
std::string find_config(const Strings& inputs);
Config read_config(const std::string& path, const std::string& command);

// What one ptxlab process asks of another.
struct WorkerOptions {
  int device = 0;
  bool is_relay = false;
  bool lists_libraries = false;
  std::string expected_digest;  // it only tells whether its own binary has this one
};

// All that the command line and ptxlab.toml ask for.
struct Invocation {
  std::string command;  // empty if help or the version was printed, and nothing is left to do
  Strings files;        // or expressions
  SessionOptions session;
  std::function<Result(Session&)> work;         // with its settings; empty for a command that needs no session
  std::map<OutputFormat, std::string> outputs;  // paths; "-" is standard output
  Strings saves;                                // the files that the command itself writes
  ComparisonOptions comparison;                 // among those settings, if the command compares
  std::vector<FailOn> fail_on;
  bool fails_on_change = false;
  bool has_timeout = false;
  std::string colour = "auto";
  RenderOptions view;
  WorkerOptions worker;
};

Invocation parse_arguments(Strings arguments);
std::vector<CommandOutline> outline_of_commands();

}  // namespace ptxlab::cli
