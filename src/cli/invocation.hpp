#pragma once

#include "cli/completion.hpp"
#include "command/settings.hpp"
#include "report/views.hpp"

namespace ptxlab::cli {

enum class Format { terminal, json, markdown, csv, html };

// All that the command line and ptxlab.toml ask for.
struct Invocation {
  std::string command;  // empty if help or the version was printed, and nothing is left to do
  command::Settings settings;
  std::map<Format, std::string> outputs;  // paths; "-" is standard output
  Strings fail_on;
  std::string colour = "auto";
  report::ViewOptions view;
  int worker_device = 0;
  bool is_relay = false;
  std::string expected_digest;  // a worker only tells whether its own binary has this one
};

Invocation parse_arguments(Strings arguments);
std::vector<CommandOutline> outline_of_commands();

}  // namespace ptxlab::cli
