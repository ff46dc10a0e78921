#pragma once

#include "smt/solver.hpp"

namespace ptxlab::prove {

struct Swept {
  term::Term condition;
  std::optional<smt::Answer> example;  // that makes it true
};

// Makes a large condition smaller by proving small parts of it equal. `ask` says whether a condition can hold.
Swept sweep(term::Term condition, const std::function<smt::Answer(term::Term)>& ask);

}  // namespace ptxlab::prove
