#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/plan.hpp"
#include "model/source.hpp"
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

// What a variation settles that no option can, or that should still count as a guess.
struct Presets {
  std::vector<Strings> blocks;  // by kernel
  int launches = 1;
  int64_t size_step = 1;
  int64_t unchecked_blocks = 0;  // if not 0, along an axis that has a block for each row and no check
};

// A plan while it is being worked out.
struct Inference {
  const std::vector<KernelInterface>& interfaces;
  const LaunchOptions& options;
  Presets presets;
  Plan plan;
  std::vector<ArgumentNotes> notes;      // by argument
  std::vector<AddressProgram> programs;  // by kernel
  bool is_matrix = false;                // n is a side, not a count of elements
  bool is_volume = false;                // and some grid grows as its cube
  bool all_check_index = true;           // or have tiles that fit any size
  bool any_checks_index = false;
  std::vector<std::pair<size_t, size_t>> unchecked_axes;  // of guessed grids, each with its kernel
  // The least common multiple of the tiles that a kernel or its grid needs whole.
  int64_t whole_tiles = 1;
  // By kernel: its widest element over the narrowest kernel's, and the bytes that it reaches at the probe size.
  std::vector<int64_t> element_ratios;
  std::vector<int64_t> reaches;

  bool is_traced_pair() const { return programs.size() == 2 && programs[0].program && programs[1].program; }
  // A size at which any usual tile fits whole.
  int64_t probe_size() const { return in_whole_tiles(plan, is_volume ? 64 : is_matrix ? 256 : 8192); }
  // For one kernel of `from`, which is this plan or a variation of it.
  Tracer tracer(const Plan& from, size_t kernel, int64_t n) const;
};

// The steps, in order.
void bind_arguments(Inference& inference);
void check_shared_buffers(Inference& inference);
void guess_arguments(Inference& inference);
void guess_geometry(Inference& inference);
void fit_sizes_to_tiles(Inference& inference);
void reconcile_grids(Inference& inference);
void guess_extents(Inference& inference);
// Returns whether it changed a scalar, so that the launch must be guessed again.
bool heed_assertions(Inference& inference);
void describe_arguments(Inference& inference);

Inference work_out(const std::vector<KernelInterface>& interfaces, const LaunchOptions& options,
                   const Presets& presets = {});

struct Overturn {
  Variation::Kind kind = Variation::Kind::inputs;
  std::string description;
  bool lengthens_loops = false;
  LaunchOptions options;
  Presets presets;
};

std::vector<Overturn> overturns_of(const Inference& inference);
// Other blocks, in which the two kernels take equal shares of the data.
std::vector<Overturn> rivals_of(const Inference& inference);
// Whether its threads take on more work in a smaller grid.
bool strides_over_grid(const Inference& inference, size_t kernel);
// The elements along each axis that a block of the plan advances by.
Shape tile_of(const Inference& inference, size_t kernel);

// How far the corner blocks touch.
struct Reach {
  std::vector<int64_t> buffer_bytes;
  std::vector<int64_t> shared_bytes;  // by kernel
  std::vector<std::vector<int64_t>> bytes_by_kernel;
  bool is_complete = true;
  bool depends_on_data = false;
  bool fails_assertion = false;

  void note_limits_of(const LaunchReach& launch) {
    is_complete &= launch.is_complete;
    depends_on_data |= launch.depends_on_data;
    fails_assertion |= launch.fails_assertion;
  }
};

Reach reach_at(const Inference& inference, int64_t n);
// Shows each access of a launch's corner blocks and of the one that reaches furthest, and notes in `reach` what could
// not be followed.
void trace_corners(Tracer& tracer, LaunchReach& reach, const std::function<void(const Access&)>& visit);
// The samples are at the probe size and its multiples.
void guess_counts(Inference& inference, const std::vector<Reach>& samples);
void note_overruns(Inference& inference, const Reach& reach);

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
