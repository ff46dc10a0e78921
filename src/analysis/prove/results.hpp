#pragma once

#include <optional>

#include "base/text.hpp"
#include "model/device.hpp"

namespace ptxlab::prove {

enum class ResultsVerdict { identical, proved, bounded, tested, differ, unsafe, unknown };
constexpr const char* enum_names(ResultsVerdict /*tag*/) {
  return "identical proved bounded tested differ unsafe unknown";
}

struct NamedValue {
  std::string name;  // "in[0]"
  std::string value;
  std::string bits;  // in hexadecimal
};

// An input on which both kernels were run, and an output in which they differed.
struct Witness {
  int64_t n = 0;
  std::vector<NamedValue> scalars;
  std::vector<NamedValue> inputs;
  int64_t more_inputs = 0;  // that are not zero either, but too many to list
  std::string output;
  NamedValue baseline;
  NamedValue candidate;
};

// Of the first run that differed, before its input was made small.
struct Mismatches {
  int64_t n = 0;
  int64_t count = 0;
  int64_t compared = 0;
  std::optional<uint64_t> max_ulp;  // for floats
  double max_absolute = 0;
  double max_relative = 0;
};

struct Assumption {
  std::string kind;
  std::string text;
};

constexpr const char* no_traps = "no assertion fails, and no integer is divided by zero";

// All that it takes to run a witness again.
struct Example {
  Workload workload;
  Window place;  // of the difference
};

struct Results {
  ResultsVerdict verdict = ResultsVerdict::unknown;
  std::string reason;
  std::optional<Witness> witness;
  std::optional<Mismatches> mismatches;
  std::vector<Assumption> assumptions;
  int64_t runs = 0;
  std::vector<int64_t> sizes;
  std::string device;  // where the kernels ran: "gpu" or "cpu"
  std::string card;
  std::optional<Fault> hazard;
  bool is_reordered = false;   // they would agree if float sums were exact
  bool is_exhaustive = false;  // the mismatches are of every input
  // The rest is not saved.
  bool needed_tolerance = false;
  bool depends_on_order = false;  // of the threads, which the interpreter cannot know
  std::optional<Example> example;
  std::string timing_obstacle;  // why a time would mean nothing either, if so
};

// Floats are equal if they are within any one of these. With none, only if their bits are, or both are NaN.
struct Tolerance {
  uint64_t ulp = 0;
  double relative = 0;
  double absolute = 0;

  bool is_exact() const { return ulp == 0 && relative == 0 && absolute == 0; }
};

struct CompiledKernel {
  std::string name;
  std::string_view cubin;
  std::string_view ptx;  // may be empty
  std::vector<uint32_t> parameter_offsets;
};

bool is_reproducer(std::string_view text);

// A CUDA program that needs nothing else, runs both kernels on the witness, and exits with 1 if they differ there.
std::string reproducer(const Results& results, const std::array<CompiledKernel, 2>& kernels);

}  // namespace ptxlab::prove
