#pragma once

#include <stop_token>

#include "engine/cpu/memory.hpp"

// Whether two sides are the same function at one launch, found by running both on unknowns.
namespace ptxlab::cpu {

// Some bytes of a kernel's parameters.
struct UnknownArgument {
  size_t name = 0;  // not that of a buffer, and the same on both sides
  uint64_t offset = 0;
  uint64_t bytes = 0;
  Layout element;
};

// All else keeps the value that it has in the workload.
struct UnknownInputs {
  std::vector<size_t> buffers;
  std::array<std::vector<UnknownArgument>, 2> parameters;  // by side, for each of its launches
};

struct Identity {
  std::string obstacle;       // why they were not shown to be the same; empty if they were
  bool is_too_large = false;  // for the time or the memory
  bool may_miss_races = false;
  bool was_cut = false;                         // one part of the grid stood for all
  double error_bound = 1;                       // the chance that they differ all the same
  std::map<std::string, std::string> readings;  // what rounded constants were taken to stand for
};

struct IdentityOptions {
  uint64_t seed = 0;
  RunLimits limits;  // its seconds are for all the runs together
  double most_error = 0x1p-60;
};

// With programs lowered `as_meant` that is a function of real numbers, and with `for_bit_proofs` one of bits.
Identity test_identity(const Workload& workload, const Programs& programs, const UnknownInputs& inputs,
                       const IdentityOptions& options, const std::stop_token& stop);

}  // namespace ptxlab::cpu
