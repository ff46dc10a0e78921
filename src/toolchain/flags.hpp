#pragma once

#include <functional>

#include "binary/arch.hpp"
#include "support/text.hpp"

namespace ptxlab::toolchain {

// nvcc flags, less those that choose the target or the output, which ptxlab sets itself.
struct CompilerFlags {
  Strings flags;
  std::vector<binary::Arch> archs;  // that the dropped flags asked for
};

// Response files are read, relative to `folder`.
CompilerFlags clean_flags(const Strings& flags, const std::string& folder = {});

// The values of `-Ipath`, `-I path` and `--include-path=a,b`, for an option with these two names.
Strings option_values(const Strings& flags, std::string_view short_name, std::string_view long_name);
// Changes each folder of -I and -isystem and each file of -include. `change` is given that option and the path.
Strings with_paths_changed(const Strings& flags,
                           const std::function<std::string(const std::string&, const std::string&)>& change);
// One word as the value of -Xcompiler, which nvcc splits at commas and then gives to a shell.
std::string quoted_for_host(const std::string& word);
bool asks_for_debug(const Strings& flags);
// For a .ptx file: what nvcc would hand on to ptxas, and anything that nvcc does not know.
Strings assembler_flags(const Strings& flags);

}  // namespace ptxlab::toolchain
