#pragma once

#include "support/encoding.hpp"
#include "support/pasted_text.hpp"
#include "toolchain/compile.hpp"

namespace ptxlab::toolchain {

// One of the user's files, read as an editor shows it.
struct Source {
  std::string name;      // as the compiler would spell it
  std::string location;  // absolute, with the links in its folder resolved
  TidyText tidied;
  bool is_mended = false;  // the compiler would not read the file itself in this way
  std::string note;        // if the compiler would read it in another way without a word
};

// The job's file first, and then every header outside the system's folders that it may include. Conditions are not
// evaluated, and an #include of a macro is not followed.
std::vector<Source> read_sources(const CompileJob& job);

// Throws if the compiler read a file that is not among the sources, and silently lost a line of it.
void check_other_files(const std::vector<Source>& sources, const Strings& files_read);

// The folders of -I and -isystem, as written.
Strings search_folders(const CompileJob& job);

// The name in a line such as `#include "name"`, with the quotes or angle brackets; empty for any other line.
std::string_view included_by(std::string_view line);

}  // namespace ptxlab::toolchain
