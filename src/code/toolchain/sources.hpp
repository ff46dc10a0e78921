#pragma once

#include <set>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/pasted_text.hpp"
#include "code/toolchain/compile.hpp"

namespace ptxlab::toolchain {

// One of the user's files, read as an editor shows it.
struct Source {
  std::string name;  // as the compiler would spell it
  std::string location;
  TidyText tidied;
  bool is_mended = false;  // the compiler would not read the file itself in this way
  std::string misreading;  // how, if it might do so without a word
  std::string note;        // for the report
};

// Absolute, with the links in its folder resolved, but not the file's own.
std::string location_of(const std::string& path, const std::string& folder);

// The job's file first, and then every header outside the system's folders that it may include. Conditions are not
// evaluated, and an #include of a macro is not followed.
std::vector<Source> read_sources(const CompileJob& job);

// For a file that the compiler read as it is. Throws if it may have misread it.
void refuse_unmended(const Source& source);

// Throws if the compiler accepted a lookalike, or misread a file that is not among the sources.
void check_files_read(const std::vector<Source>& sources, const Strings& files_read);

// The folders of -I and -isystem, as written.
Strings search_folders(const CompileJob& job);

// The name in a line such as `#include "name"`, with the quotes or angle brackets; empty for any other line.
std::string_view included_by(std::string_view line);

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
