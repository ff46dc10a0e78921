#pragma once

#include "support/encoding.hpp"
#include "support/pasted_text.hpp"
#include "toolchain/compile.hpp"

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

// Throws if the compiler accepted a lookalike, or misread a file that is not among the sources. Returns whether all
// but the system's are among them.
bool check_files_read(const std::vector<Source>& sources, const Strings& files_read);

// The folders of -I and -isystem, as written.
Strings search_folders(const CompileJob& job);

// The name in a line such as `#include "name"`, with the quotes or angle brackets; empty for any other line.
std::string_view included_by(std::string_view line);

}  // namespace ptxlab::toolchain
