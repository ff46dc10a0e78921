#pragma once

#include "support/text.hpp"

namespace ptxlab::toolchain {

// The nvcc commands of a compile_commands.json.
class CompileDatabase {
 public:
  struct Entry {
    std::string file;    // with links resolved
    std::string folder;  // where the command runs
    Strings flags;       // without the compiler and the file
  };

  // The file itself, or the build folder that holds it.
  explicit CompileDatabase(const std::string& path);

  const std::vector<Entry>& entries() const { return entries_; }
  // The file's own entries; or, for a file that has none, that of the nearest file.
  std::vector<Entry> entries_for(const std::string& file) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace ptxlab::toolchain
