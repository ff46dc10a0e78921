#pragma once

#include "command/git_sides.hpp"
#include "diff/record.hpp"
#include "report/report.hpp"

namespace ptxlab::command {

// The old and the new build of a diff. With only a baseline to save, the old one is empty.
class DiffSides {
 public:
  DiffSides(const Settings& settings, const toolchain::Toolchain& tools, report::Report& report);

  std::array<std::string, 2> labels;
  std::array<std::vector<load::Unit>, 2> units;
  std::optional<diff::Records> baseline;  // in place of the old units
  bool has_old_side = true;

 private:
  void read_side(size_t side, const std::string& path);
  void compile(const toolchain::Toolchain& tools);

  const Settings& settings_;
  report::Report& report_;
  std::optional<GitSides> git_;
  std::array<std::vector<load::Input>, 2> sources_;
};

}  // namespace ptxlab::command
