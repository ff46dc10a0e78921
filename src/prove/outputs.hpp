#pragma once

#include "gpu/requests.hpp"
#include "launch/plan.hpp"
#include "prove/results.hpp"

namespace ptxlab::prove {

// How the outputs of two runs on the same workload differ.
struct Difference {
  Mismatches mismatches;
  bool wrote_anything = false;
  bool needed_tolerance = false;
  // Values that differ in the interpreter, but rest on something that it cannot know; and by kernel, on what.
  int64_t doubtful = 0;
  std::array<std::string, 2> inexact;
  bool depends_on_order = false;
  // The first value that differs.
  std::optional<gpu::Window> place;
  std::string output;
  NamedValue baseline;
  NamedValue candidate;

  bool exists() const { return mismatches.count > 0; }
};

bool is_close(launch::Scalar type, uint64_t a, uint64_t b, const Tolerance& tolerance);
NamedValue named_value(std::string name, launch::Scalar type, uint64_t bits);

Difference compare_outputs(const launch::Plan& plan, const launch::Workload& workload, const gpu::RunResult& baseline,
                           const gpu::RunResult& candidate, const Tolerance& tolerance);

}  // namespace ptxlab::prove
