#pragma once

#include "analysis/diff/align.hpp"
#include "base/bytes.hpp"
#include "code/ptx/module.hpp"

namespace ptxlab::diff {

// A kernel's PTX with the functions and variables that it reaches, and with local names replaced by the order of their
// first use.
struct PtxForm {
  std::vector<Line> lines;
  Digest digest;
  int64_t instructions = 0;
};

PtxForm ptx_form(const ptx::Module& module, const ptx::Function& kernel);

}  // namespace ptxlab::diff
