#pragma once

#include <set>

#include "analysis/diff/builds.hpp"
#include "api/command/context.hpp"
#include "api/command/repository.hpp"
#include "api/report/report.hpp"
#include "base/files.hpp"
#include "code/load/inputs.hpp"
#include "code/toolchain/flags.hpp"

namespace ptxlab::command {

// The sources of two commits, or of one commit and the working tree, ready to compile. Commits are copied out to
// folders that last as long as this object; the checkout and its index are only read.
class GitSides {
 public:
  GitSides(const toolchain::Toolchain& tools, const DiffSettings& settings, report::Report& report);

  // A link, an absolute path or a generated file can lead the compiler out of a copy and back into the checkout. Throws
  // if it read there what that side's commit does not have.
  void check_files_read(size_t side, const Strings& files, Strings& notes);
  // The same on both sides.
  std::string place_of(const std::string& path) const;

  std::array<std::string, 2> labels;
  std::array<std::vector<load::Input>, 2> inputs;

 private:
  Strings files_to_build() const;
  void add_file(const std::string& file);
  bool has_changed(const std::string& path) const;
  void name_what_is_left_out();
  void refuse_copy_of_changed_file(const std::string& path) const;
  void require_own_database() const;
  load::Input moved_to(const std::string& tree, load::Input input) const;

  const toolchain::Toolchain& tools_;
  const DiffSettings& settings_;
  report::Report& report_;
  TemporaryFolder scratch_;
  Repository repository_;
  std::string root_;
  std::optional<toolchain::CompileDatabase> database_;
  std::array<std::string, 2> trees_;
  std::array<Repository::Listing, 2> listings_;
  std::set<std::string> tracked_;  // in either side, as paths in the checkout
  Strings not_built_;
  std::set<std::string> untracked_read_;
  std::string untracked_;  // a folder of links, where an old commit finds generated headers
};

// Something that may have changed was not compared.
void add_unreadable(report::Report& report, const std::string& why);

// The old and the new build of a diff. With only a baseline to save, the old one is empty.
class DiffSides {
 public:
  DiffSides(Context& context, const DiffSettings& settings, report::Report& report);

  std::array<std::string, 2> labels;
  std::array<std::vector<load::Unit>, 2> units;
  std::optional<diff::Records> baseline;  // in place of the old units
  bool has_old_side = true;

 private:
  void read_side(size_t side, const std::string& path);
  void compile(const toolchain::Toolchain& tools);
  void drop_ptx_that_baseline_lacks();

  Context& context_;
  const DiffSettings& settings_;
  std::vector<binary::Arch> archs_;
  report::Report& report_;
  std::optional<GitSides> git_;
  std::array<std::vector<load::Input>, 2> sources_;
};

}  // namespace ptxlab::command
