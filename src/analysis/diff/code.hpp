#pragma once

#include "analysis/diff/align.hpp"
#include "analysis/diff/identity.hpp"
#include "analysis/diff/ptx_form.hpp"
#include "ptxlab/result.hpp"

namespace ptxlab::diff {

enum class PtxVerdict { same, different, unknown };
constexpr const char* enum_names(PtxVerdict /*tag*/) { return "same different unknown"; }

struct PtxComparison {
  PtxVerdict verdict = PtxVerdict::unknown;
  std::string reason;
  std::vector<Row> rows;
};

struct CodeComparison {
  CodeVerdict verdict = CodeVerdict::different;
  Strings changes;                         // to attributes, data and callees, in words
  std::map<std::string, int64_t> opcodes;  // how many more of each the candidate has
  std::vector<Row> rows;
};

PtxComparison compare_ptx(const PtxForm& before, const PtxForm& after);
PtxComparison compare_ptx(const load::Kernel& before, const load::Kernel& after);

struct IdentifiedKernel {
  const load::Kernel& kernel;
  const Identity& identity;
};

// `renamed` needs both kernels decoded. So do the rows, which are left out unless asked for.
CodeComparison compare_code(const IdentifiedKernel& before, const IdentifiedKernel& after, bool wants_rows);

// For kernels whose own code may be the same, while what these symbols stand for is not.
void add_linked_change(CodeComparison& code, const Strings& externs);

// The kernel and its callees as the diff shows them, with what each bank offset and relocation stands for.
std::vector<Line> sass_lines(const IdentifiedKernel& code, bool with_schedule = false);

}  // namespace ptxlab::diff
