#pragma once

#include <set>
#include <stop_token>

#include "engine/cpu/memory.hpp"

// Runs with a high-precision shadow beside every float. exact_shadows.cpp says how that works.
namespace ptxlab::cpu {

// A float constant, without its sign.
struct FloatConstant {
  Format format = Format::none;
  uint64_t bits = 0;

  auto operator<=>(const FloatConstant&) const = default;
};

// How far a number may be from this one and still round to it. It is 0 for a whole or short one, such as 0.75, which
// was surely meant as it stands.
double half_step(FloatConstant constant);

// Adding such a number pushes a float's fraction out of it, which is a way to round.
bool is_magic_number(Format format, uint64_t bits);

struct ShadowOptions {
  int precision = 127;  // in bits; MPFR is quickest below 128
  // Else the floats stay those of a plain run and decide its branches, and each shadow says where their error entered.
  bool steers = true;
  std::map<FloatConstant, int> nudges;  // up (1) or down (-1) by half a step
};

// A number to 128 bits.
struct Exact {
  long double high = 0;
  long double low = 0;

  long double operator-(const Exact& other) const { return (high - other.high) + (low - other.low); }
};

struct ShadowedOutput {
  uint64_t offset = 0;
  Format format = Format::none;
  Exact value;
  uint32_t error_place = 0;  // among the run's
};

struct ExactRun {
  RunResult run;
  std::vector<std::vector<ShadowedOutput>> outputs;  // by buffer, then by offset; a float that is not here is its bits
  std::set<FloatConstant> constants;                 // that were used, and may have been rounded
  // For each constant that a float was compared with or clamped to, the first such float.
  std::map<double, double> thresholds;
  Strings error_places = {""};
  std::string bit_trick;         // the first place at which the bits of a rounded float were used as an integer
  bool met_singularity = false;  // such as a division by zero
  uint64_t work = 0;             // a measure of its time that does not depend on the machine
};

// The programs must be lowered as they are meant.
OrFault<ExactRun> run_exactly(const Workload& workload, size_t side, const Programs& programs,
                              const ShadowOptions& options, const RunLimits& limits, const std::stop_token& stop);

}  // namespace ptxlab::cpu
