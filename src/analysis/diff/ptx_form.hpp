#pragma once

#include "analysis/diff/align.hpp"
#include "analysis/diff/identity.hpp"
#include "base/bytes.hpp"
#include "code/ptx/module.hpp"

namespace ptxlab::diff {

// A kernel's PTX with the functions and variables that it reaches, and with local names replaced by the order of their
// first use.
struct PtxForm {
  std::vector<Line> lines;
  Digest digest;
  int64_t instructions = 0;
  Strings externs;  // as those of an Identity
};

PtxForm ptx_form(const ptx::Module& module, const ptx::Function& kernel);

// What unlinked PTX offers to the other modules of its build.
Exports exports_of(const ptx::Module& module, binary::Arch arch);

}  // namespace ptxlab::diff
