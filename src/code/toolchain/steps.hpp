#pragma once

#include "code/toolchain/toolchain.hpp"

namespace ptxlab::toolchain {

// nvcc is a driver: it runs a preprocessor, cicc, ptxas and others. --dryrun and --verbose print those commands, and so
// say what any flags mean.
struct Steps {
  Strings environment;  // NAME=VALUE
  Strings commands;     // for a shell
  std::string other_messages;

  explicit Steps(std::string_view messages);

  // The words of each command that runs this program.
  std::vector<Strings> runs_of(std::string_view program) const;
  // The command that preprocesses the source; empty unless there is just one.
  std::string preprocessing() const;
  std::string value_of(const std::string& variable) const;
  // The places where its program is sought, and the files that it names outside the scratch folder.
  Strings inputs_of(const std::string& command, const std::string& folder, const std::string& scratch) const;
};

// Any word may name a file, as in `--options-file=a,b` or `@a`, and that file may name more.
Strings named_files(const Strings& words, const std::string& folder);
// Of their contents; a program is too large for that, and counts by when it was written.
Digest digest_of_files(const Strings& paths);

// Empty if the option is not there.
std::string word_after(const Strings& words, std::string_view option);

// From a preprocessor's output: the headers that it entered, as absolute paths.
Strings headers_in(std::string_view preprocessed, const std::string& folder);

}  // namespace ptxlab::toolchain
