#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/plan.hpp"
#include "workload/infer/planner.hpp"
#include "workload/infer/signature.hpp"
#include "workload/infer/tracer.hpp"

namespace ptxlab::infer {

struct ArgumentNotes {
  SlotUsage usage;  // by all the kernels together
  std::string reason;
  bool is_size = false;
  bool is_given = false;
  bool fill_is_given = false;
};

// A plan while it is being worked out.
struct Inference {
  const std::vector<KernelInterface>& interfaces;
  const LaunchOptions& options;
  Plan plan;
  std::vector<ArgumentNotes> notes;      // by argument
  std::vector<AddressProgram> programs;  // by kernel
  bool is_matrix = false;                // n is a side, not a count of elements
  bool all_check_index = true;
  // By kernel: its widest element over the narrowest kernel's, and the bytes that it reaches at the probe size.
  std::vector<int64_t> element_ratios;
  std::vector<int64_t> reaches;

  // A size at which any usual tile fits whole.
  int64_t probe_size() const { return is_matrix ? 256 : 8192; }
  // For one kernel of `from`, which is this plan or a variation of it.
  Tracer tracer(const Plan& from, size_t kernel, int64_t n) const;
};

// The steps, in order.
void bind_arguments(Inference& inference);
void guess_arguments(Inference& inference);
void guess_geometry(Inference& inference);
void guess_extents(Inference& inference);
void describe_arguments(Inference& inference);
std::vector<LaunchOptions> variations_of(const Inference& inference);

struct Formula {
  std::string text;  // in terms of n
  int degree = 0;
  bool is_exact = true;
};

constexpr int64_t formula_samples = 5;

// From the values at n = step, 2 * step, ... 5 * step: the polynomial of degree 3 or less through them, rounded up; or,
// if there is none, a round multiple of a power of n that is at least as large.
Formula fit_formula(int64_t step, const std::vector<int64_t>& values);

}  // namespace ptxlab::infer
