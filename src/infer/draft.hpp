#pragma once

#include "infer/tracer.hpp"
#include "infer/usage.hpp"
#include "launch/options.hpp"
#include "launch/plan.hpp"

namespace ptxlab::infer {

struct ArgumentNotes {
  SlotUsage usage;  // by all the kernels together
  std::string reason;
  bool is_size = false;
  bool is_given = false;
  bool fill_is_given = false;
};

// A plan while it is being worked out.
struct Draft {
  const std::vector<Subject>& subjects;
  const launch::Options& options;
  launch::Plan plan;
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
  Tracer tracer(const launch::Plan& from, size_t kernel, int64_t n) const;
};

// The steps, in order.
void bind_arguments(Draft& draft);
void guess_arguments(Draft& draft);
void guess_geometry(Draft& draft);
void guess_extents(Draft& draft);
void describe_arguments(Draft& draft);
std::vector<launch::Options> variations_of(const Draft& draft);

}  // namespace ptxlab::infer
