#pragma once

#include "support/text.hpp"

namespace ptxlab::exec {

// Where --on says to run.
struct Place {
  enum class Kind { local, ssh, slurm };

  Kind kind = Kind::local;
  std::string name;  // as the user wrote it
  Strings words;     // the host, or srun's options

  static Place parse(const std::string& text);
};

// Each ends a line of the far side's output, which a login script may precede with anything.
constexpr std::string_view wants_binary = "ptxlab-wants-binary";
constexpr std::string_view is_ready = "ptxlab-is-ready";

// Starts `ptxlab worker --relay` at the place. If there is no copy of `binary` there, the command says `wants_binary`
// and reads one from its input.
Strings relay_command(const Place& place, std::string_view binary);

}  // namespace ptxlab::exec
