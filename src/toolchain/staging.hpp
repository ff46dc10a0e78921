#pragma once

#include <set>

#include "support/files.hpp"
#include "toolchain/sources.hpp"

namespace ptxlab::toolchain {

// What nvcc is given in place of the user's files and paths, where it would misread those.
class Staging {
 public:
  Staging(const CompileJob& job, const std::vector<Source>& sources, const TemporaryFolder& scratch);

  const std::string& input() const { return input_; }
  const Strings& flags() const { return flags_; }
  bool has_copies() const { return !folders_.empty(); }
  // Throws if the compiler found its way to an original that it misreads.
  void require_copies_were_read(const std::vector<Source>& sources, const Strings& files_read) const;
  // The user's own files, for those that the compiler read.
  Strings originals(const Strings& files_read) const;

 private:
  void choose_input(const Source& main);
  void copy(const std::vector<Source>& sources);
  std::string text_of(const Source& source) const;
  std::string in_tree(const std::string& path) const;
  void choose_flags();
  bool is_ours(const std::string& path) const { return path.starts_with(scratch_.path()) || path.starts_with(tree_); }

  const CompileJob& job_;
  const TemporaryFolder& scratch_;
  std::string tree_;
  std::set<std::string> folders_;  // that have a counterpart in the tree
  std::string input_;
  Strings flags_;
};

// For a path that has to reach nvcc's shell as it is.
void require_inert(const std::string& path);

}  // namespace ptxlab::toolchain
