#pragma once

#include <map>

#include "code/toolchain/toolchain.hpp"

namespace ptxlab::command {

// The git repository of the current folder, or the one that a hook's environment names. It is only read.
class Repository {
 public:
  // Paths are from the root, and lead into submodules.
  struct Listing {
    Strings files;
    Strings untracked_sources;                             // .cu files of the working tree that are not ignored
    std::map<std::string, std::string> absent_submodules;  // with their commits
  };

  Repository(const toolchain::Toolchain& tools, const TemporaryFolder& scratch);

  // The top of the checkout; of a bare repository, its own folder.
  const std::string& root() const { return root_; }
  std::string resolve(const std::string& revision) const;
  std::string merge_base(const std::array<std::string, 2>& commits, const std::string& range) const;

  Listing copy_out(const std::string& commit, const std::string& target) const;
  Listing working_tree() const;
  // Fills a new folder with links to all in the checkout that git does not track, each at its own path.
  void link_untracked(const std::string& target) const;

 private:
  // `module` is empty, or a submodule's path with a slash at its end.
  ProcessResult try_git(Strings arguments, const std::string& module = {}, const std::string& index = {}) const;
  std::string git(const Strings& arguments, const std::string& module = {}, const std::string& index = {}) const;
  void add_files(const std::string& module, const std::string& commit, const std::string& target,
                 Listing& listing) const;
  std::string advice_on_history() const;

  const toolchain::Toolchain& tools_;
  const TemporaryFolder& scratch_;
  std::string root_;
  bool is_bare_ = false;
  Strings own_environment_;
  Strings module_environment_;
};

}  // namespace ptxlab::command
