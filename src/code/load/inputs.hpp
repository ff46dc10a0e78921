#pragma once

#include "code/load/kernel.hpp"

namespace ptxlab::load {

// One file, built one way.
struct Input {
  std::string path;
  Strings flags;
  std::string origin;
  std::string folder;  // where the compiler runs
};

struct Options {
  std::vector<binary::Arch> archs;  // empty: the default for source, and all that a built file holds
  binary::Arch default_arch{90};
  bool wants_types = true;
  Strings patterns;  // a built file's modules that hold no such kernel may be left out
  // Whether source gives just what its build would store: PTX where it keeps only that, and nvcc's own default for a
  // build's command that names no architecture.
  bool is_as_shipped = false;
  std::vector<binary::Arch> other_side;  // for source whose flags name none
};

enum class FileKind { source, ptx, built, recording };
// A folder counts as built. Throws for a file that cannot be read or is none of these.
FileKind kind_of_file(const std::string& path);

using Modules = std::vector<std::shared_ptr<Module>>;

// The modules of each input, compiled side by side.
std::vector<Modules> load_inputs(const toolchain::Toolchain& tools, const std::vector<Input>& inputs,
                                 const Options& options);

// Throws if there is none.
std::vector<Kernel> kernels_of(const Modules& modules, const std::string& path);

}  // namespace ptxlab::load
