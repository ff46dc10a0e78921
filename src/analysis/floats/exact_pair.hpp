#pragma once

#include "analysis/prove/testing.hpp"
#include "engine/cpu/exact.hpp"

namespace ptxlab::floats {

// One value that a side leaves behind.
struct Place {
  size_t buffer = 0;
  uint64_t offset = 0;
  Scalar type = Scalar::u8;
};

std::string name_at(const Workload& workload, const Place& place);
// Both sides must have left the buffer in their results, or unchanged.
bool is_compared(const Workload& workload, size_t buffer, const RunResult& baseline, const RunResult& candidate);
// Puts the contents of unchanged buffers back, so that any place can be read.
void restore_contents(const Workload& workload, RunResult& run);
uint64_t bits_at(const RunResult& run, const Place& place);
bool is_unwritten(const Workload& workload, const RunResult& run, const Place& place);
// Its bits, if it has no shadow.
cpu::Exact exact_at(const cpu::ExactRun& run, const Place& place);
const cpu::ShadowedOutput* shadow_at(const cpu::ExactRun& run, const Place& place);

using ExactRuns = std::array<cpu::ExactRun, 2>;

// Every float that either side computed, and every other value in which they differ.
std::vector<Place> places_of(const Workload& workload, const ExactRuns& runs);

// Runs the sides of a source with shadows.
class ExactPair {
 public:
  // The kernels must have PTX.
  ExactPair(const std::vector<KernelRef>& kernels, const toolchain::Toolchain& tools, const RunLimits& limits);

  OrFault<cpu::ExactRun> run(const Workload& workload, size_t side, const cpu::ShadowOptions& options) const;
  // A fault is that of the first side to have one, which `faulty_side` is set to.
  OrFault<ExactRuns> run_both(const Workload& workload, const cpu::ShadowOptions& options,
                              size_t* faulty_side = nullptr) const;
  const cpu::Programs& programs() const { return programs_; }
  // Whether a program is of the build that keeps library calls, and not the user's own.
  bool has_second_build() const { return has_second_build_; }
  // What may be the code of a library function, and so only close to what it means; empty if nothing.
  const std::string& unknown_library() const { return unknown_library_; }
  // The place at which integer code rounds a float, if any.
  const std::string& rounding_by_hand() const { return rounding_by_hand_; }
  // Such a cast rounds in the shadows too, unlike one to a half.
  bool casts_to_fp8() const { return casts_to_fp8_; }

 private:
  cpu::Programs programs_;
  bool has_second_build_ = false;
  bool casts_to_fp8_ = false;
  std::string unknown_library_;
  std::string rounding_by_hand_;
  RunLimits limits_;
  std::stop_token stop_;
};

bool has_float_arithmetic(const semantics::Program& program);

}  // namespace ptxlab::floats
