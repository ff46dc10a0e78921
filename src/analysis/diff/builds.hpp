#pragma once

#include <functional>

#include "analysis/diff/code.hpp"
#include "base/bytes.hpp"
#include "code/load/catalogue.hpp"
#include "code/load/kernel.hpp"

namespace ptxlab::diff {

// The little that is kept of each kernel of a build, so that no more than a few modules need be open at once.
struct Record {
  std::string symbol;  // in a baseline, the demangled name
  binary::Arch arch;
  load::Resources resources;
  Digest digest;
  Digest digest_without_schedule;
  std::optional<Digest> outline;  // see Identity::outline; a baseline has none
  bool is_precise = true;
  Strings externs;
  Digest linked;  // of what those externs are in this build; zero if it defines none of them

  const load::Unit* unit = nullptr;  // null in a baseline
  uint32_t section = 0;
};

using Records = std::vector<Record>;

struct Index {
  Records before;
  Records after;
  Records unchanged;  // in modules whose stored bytes are the same on both sides; these have no digests
  bool unreadable_code_differs = false;
  size_t unreadable_units = 0;
};

// With no patterns, every kernel.
Index index_builds(const std::vector<load::Unit>& before, const std::vector<load::Unit>& after,
                   const Strings& patterns);

// Opens the modules of these records a batch at a time, decodes what `decodes` asks for, and calls `visit` with the
// position of each group of records and their kernels.
enum class Decoding { bank_reads, everything };
void visit_kernels(const toolchain::Toolchain& tools, const std::vector<std::vector<const Record*>>& groups,
                   Decoding decodes, const std::function<void(size_t, const std::vector<load::Kernel>&)>& visit);

// Gives these records digests that do not depend on the rest of their modules.
void make_precise(const toolchain::Toolchain& tools, const std::vector<Record*>& records);

// A build as text: a line a kernel, sorted, with its resources and the digests of its identity. The digests are part of
// the format: a change to what an Identity hashes needs a new version.
bool is_baseline(std::string_view text);
// The records must be precise.
std::string write_baseline(const Records& records);
Records read_baseline(std::string_view text, const std::string& name);

// A kernel of the old build, of the new one, or of both.
struct Match {
  Record* before = nullptr;
  Record* after = nullptr;
  bool has_new_name = false;
  CodeComparison code;
  PtxComparison ptx;

  bool is_change() const { return code.verdict != CodeVerdict::identical || has_new_name; }
};

// Gives every record of the index but the unchanged ones a match, with its verdict.
std::vector<Match> match_builds(const toolchain::Toolchain& tools, Index& index);

// Adds the diff, and what else changed, to each that has two sides.
void add_listings(const toolchain::Toolchain& tools, const std::vector<Match*>& matches);

}  // namespace ptxlab::diff
