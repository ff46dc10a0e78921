#pragma once

#include "semantics/program.hpp"
#include "term/evaluate.hpp"

namespace ptxlab::infer {

// The part of a kernel that decides its addresses and branches.
struct AddressProgram {
  const semantics::Program* program = nullptr;  // null for a bare cubin
  std::vector<uint32_t> next_needed;            // by step: the first from there on that belongs to that part
  std::vector<term::ScalarFunction> functions;  // by step; null for a result that we do not work out

  explicit AddressProgram(const semantics::Program* whole);
  // 0 for dynamic shared memory.
  int64_t shared_size(size_t object) const { return static_cast<int64_t>(program->objects[object].size); }
  bool has_dynamic_shared() const;
};

}  // namespace ptxlab::infer
