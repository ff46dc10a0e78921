#pragma once

#include <optional>

#include "code/toolchain/toolchain.hpp"
#include "model/device.hpp"
#include "model/source.hpp"
#include "ptxlab/result.hpp"

namespace ptxlab::prove {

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
  bool is_about_launch = true;  // and not about the values of one thread; this is not saved
};

// A failure at a launch that nobody asked for, or near the limits of a float. It never changes a verdict.
struct Caveat {
  std::string message;
  std::optional<Witness> witness;
};

// Are the sides the same function of real numbers?
struct Math {
  MathVerdict verdict = MathVerdict::unknown;
  std::string reason;
  std::vector<Assumption> assumptions;
  std::optional<Witness> witness;  // with the exact values
  // Of a proof over the reals.
  std::vector<int64_t> proved_sizes;
  std::optional<double> error_bound;  // the chance that it is wrong
  bool follows_bits = false;          // so that it says nothing new
};

// Both sides' errors on one family of inputs: the root mean square, relative to the size of the outputs.
struct FamilyErrors {
  std::string inputs;
  int64_t n = 0;
  double baseline = 0;
  double candidate = 0;
  double baseline_ulp = 0;  // the worst of any one output
  double candidate_ulp = 0;
};

// Is the candidate as close to the exact result as the baseline is?
struct Accuracy {
  AccuracyVerdict verdict = AccuracyVerdict::unknown;
  std::string reason;
  std::optional<Witness> witness;
  std::string exact;  // the witness's output
  std::vector<FamilyErrors> errors;
};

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
  std::vector<Caveat> caveats;
  std::optional<Math> math;
  std::optional<Accuracy> accuracy;
  int64_t runs = 0;
  std::vector<int64_t> sizes;
  std::optional<DeviceKind> device;  // where the sides ran
  std::string card;
  std::optional<Fault> hazard;
  bool is_hazard_of_baseline = false;  // and not of the candidate
  bool is_reordered = false;           // they would agree if float sums were exact
  int64_t reordered_at = 0;            // the size at which that was shown
  bool is_exhaustive = false;          // the mismatches are of every input
  bool has_only_recorded_data = false;
  // The rest is not saved.
  bool needed_tolerance = false;
  bool is_slight = false;   // the difference is of the size of rounding, so that a worse one is worth looking for
  bool may_differ = false;  // as far as approximate instructions are known, which leaves little hope of a proof
  bool is_of_variation = false;
  bool rests_on_guess = false;  // the sides differed, but that may be the guesses' doing
  bool both_are_faulty = false;
  bool was_stopped = false;       // by a fault that is no hazard, such as a timeout
  bool was_too_slow = false;      // so that not even one test ended
  bool met_open_nan = false;      // whose bits only a GPU can tell
  bool depends_on_order = false;  // of the threads, which the interpreter cannot know
  std::optional<Example> example;
  bool compared_nothing = false;  // since no output changed
  std::string timing_obstacle;    // why a time would mean nothing either, if so
};

// Do the two sides give the same results? Tests them, on the device or else on the interpreter here, and then tries for
// a proof.
Results compare_results(const WorkloadSource& source, Device* device, const ComparisonOptions& options,
                        const toolchain::Toolchain& tools);

// For a kernel that is held against itself: the tests of the listed launch alone, and no proof.
Results test_alone(const WorkloadSource& source, Device& device, const ComparisonOptions& options,
                   const toolchain::Toolchain& tools);

NamedValue named_value(std::string name, Scalar type, uint64_t bits);

bool is_reproducer(std::string_view text);

// A CUDA program that needs nothing else, runs both sides on the witness, and exits with 1 if they differ there.
std::string reproducer(const Results& results);

}  // namespace ptxlab::prove
