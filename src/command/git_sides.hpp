#pragma once

#include "command/settings.hpp"
#include "load/inputs.hpp"
#include "support/files.hpp"

namespace ptxlab::command {

// The sources of two commits, or of one commit and the working tree, ready to compile. Commits are copied out to
// folders that last as long as this object; the checkout and its index are only read.
class GitSides {
 public:
  GitSides(const Settings& settings, Strings& notes);

  std::array<std::string, 2> labels;
  std::array<std::vector<load::Input>, 2> inputs;

 private:
  std::string git(Strings arguments, const std::string& repository, const std::string& index = {}) const;
  std::string resolve(const std::string& revision) const;
  void copy_out(const std::string& repository, const std::string& commit, const std::string& target);
  Strings default_files(const std::array<std::string, 2>& commits) const;
  load::Input moved_to(const std::string& tree, load::Input input) const;

  TemporaryFolder scratch_;
  std::string root_;
};

}  // namespace ptxlab::command
