#pragma once

#include <map>

#include "code/load/inputs.hpp"
#include "code/toolchain/targets.hpp"

namespace ptxlab::load {

// Decides what to compile a source for, from its flags and from --arch. nvcc is asked once about each set of flags.
class TargetChooser {
 public:
  TargetChooser(const toolchain::Toolchain& tools, const Options& options) : tools_(tools), options_(options) {}

  // `fallback` is for when nothing names an architecture. What is left out, or is built in another way than the flags
  // say, goes into the notes.
  std::vector<toolchain::Target> choose(const Input& input, const toolchain::CompilerFlags& flags,
                                        binary::Arch fallback, Strings& notes);

 private:
  std::vector<toolchain::Target> named_by(const Input& input, const toolchain::CompilerFlags& flags, Strings& notes);

  const toolchain::Toolchain& tools_;
  const Options& options_;
  std::map<Strings, toolchain::Targets> known_;
};

}  // namespace ptxlab::load
