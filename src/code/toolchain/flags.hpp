#pragma once

#include <functional>

#include "base/text.hpp"

namespace ptxlab::toolchain {

struct CompilerFlags {
  Strings flags;         // less those that choose the output, and these:
  Strings target_flags;  // -arch, -gencode, -dlto and their like, which only nvcc reads; see targets.hpp
};

// Of a command or a response file that a build system wrote.
Strings words_of_command(const std::string& text);

// Response files are read, relative to `folder`.
CompilerFlags clean_flags(const Strings& flags, const std::string& folder = {});

// What NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS hold, and an environment in which they name no targets.
struct InheritedFlags {
  Strings target_flags;
  Strings without_targets;
};
InheritedFlags inherited_flags(const std::string& folder);

// The values of `-Ipath`, `-I path` and `--include-path=a,b`, for an option with these two names.
Strings option_values(const Strings& flags, std::string_view short_name, std::string_view long_name);

// Our own: its value reaches the host compiler as one word, which -Xcompiler would split and give to a shell.
constexpr const char* host_option = "--ptxlab-host-word";

struct Flag {
  std::string option;  // -I, -isystem, -include, -ccbin, -D, -U or host_option, however it was spelt; else empty
  std::string value;
  Strings words;

  bool is_search_path() const { return one_of(option, {"-I", "-isystem", "-include"}); }
};

// A list of paths becomes a flag for each. Paths are relative to `folder`.
std::vector<Flag> read_flags(const Strings& flags, const std::string& folder);
Strings paths_of(const Strings& flags, std::string_view option, const std::string& folder);
// Changes each folder to search and each file of -include, also behind -Xcompiler. `change` is given the option too.
Strings with_paths_changed(const Strings& flags, const std::string& folder,
                           const std::function<std::string(const std::string&, const std::string&)>& change);
bool asks_for_debug(const Strings& flags);
// For a .ptx file: what nvcc would hand on to ptxas, and anything that nvcc does not know.
Strings assembler_flags(const Strings& flags);

// The nvcc commands of a compile_commands.json.
class CompileDatabase {
 public:
  struct Entry {
    std::string file;    // with links resolved
    std::string folder;  // where the command runs
    Strings flags;       // without the compiler and the file
    std::string compiler;
  };

  // The file itself, or the build folder that holds it.
  explicit CompileDatabase(const std::string& path);

  const std::vector<Entry>& entries() const { return entries_; }
  // The .cu files that only another compiler builds.
  const Strings& foreign_files() const { return foreign_files_; }
  // The file's own entries; or, for a file that has none, that of the nearest file.
  std::vector<Entry> entries_for(const std::string& file) const;

 private:
  std::vector<Entry> entries_;
  Strings foreign_files_;
};

}  // namespace ptxlab::toolchain
