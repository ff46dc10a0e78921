#pragma once

#include <functional>

#include "analysis/faults.hpp"
#include "analysis/prove/results.hpp"
#include "engine/smt/solver.hpp"
#include "engine/symbolic/inputs.hpp"

namespace ptxlab::prove {

// What the user says of the inputs, with --assume and with the ranges of --arg.
class Assumed {
 public:
  // Throws if one cannot be read, or if they cannot hold together.
  Assumed(const InputSpace& space, const Strings& texts, smt::Solver& solver);

  const std::vector<symbolic::Condition>& conditions() const { return conditions_; }
  // Replaces the values that break an assumption. Returns false if that cannot be done at this size.
  bool conform(const InputSpace& space, Inputs& inputs) const;

 private:
  std::vector<symbolic::Condition> conditions_;
  std::optional<symbolic::Condition> together_;
  smt::Solver& solver_;
};

// Where and how a pair is run.
struct Setup {
  Device& device;
  Device* interpreter = nullptr;  // may be the device itself; null without PTX
  Tolerance tolerance;
  uint64_t seed = 1;
  const Assumed* assumed = nullptr;
  double seconds = 1.5;  // of interpreting, after which no further test is started
  bool wants_only_faults = false;
  bool is_brief = false;  // a few plain inputs will do
};

// How the outputs of two runs on the same workload differ.
struct Difference {
  Mismatches mismatches;
  bool wrote_anything = false;
  bool needed_tolerance = false;
  bool is_gross = false;        // more than rounding, or the bits of a NaN, would explain
  bool is_of_nan_bits = false;  // and nothing else
  bool is_in_padding = false;
  bool met_open_nan = false;       // two NaNs, where it is not known whether they count as one
  bool may_exceed_errors = false;  // an approximate value is far enough off to be worth runs with noise
  // Values that differ in the interpreter, but rest on something that it cannot know; and by kernel, on what.
  int64_t inexact_count = 0;
  std::array<InexactCause, 2> inexact;
  // The first of the values that differ most.
  std::optional<Window> place;
  std::string output;
  NamedValue baseline;
  NamedValue candidate;

  bool exists() const { return mismatches.count > 0; }
};

// Any two NaNs are close.
bool is_close(Scalar type, uint64_t a, uint64_t b, const Tolerance& tolerance);

using Outcomes = std::array<OrFault<RunResult>, 2>;

// With `differing`, a large buffer may be held on the GPU, so that there is only a survey of it.
enum class Contents { all, differing };

// After a fault of the first side, the second may be left as if it had done nothing.
Outcomes run_sides(Device& device, const Workload& workload, const std::array<size_t, 2>& sides,
                   const RunOptions& options, Contents wanted = Contents::all);

// Of a first and a second turn. Afterwards a buffer is held on both sides or on neither.
void hand_over_contents(RunResult& first, RunResult& second);

// The runs of both sides on one workload.
struct PairOutputs {
  std::array<RunResult, 2> runs;
  // The interpreter's, which say where arithmetic made a NaN. Null if there are none; `runs` itself without a GPU.
  const std::array<RunResult, 2>* marks = nullptr;
  std::array<std::vector<RunResult>, 2> noisy;
};

Difference compare_outputs(const Workload& workload, const PairOutputs& outputs, const Tolerance& tolerance);

// Makes failing inputs small: few values that are not zero, near the start of their buffers, with short digits, at a
// small size. `still_fails` must hold for the inputs given, and holds for those returned.
Inputs shrink(const InputSpace& space, Inputs inputs, const std::function<bool(const Inputs&)>& still_fails);

// Fills in the witness's size, scalars and inputs.
void describe_inputs(const InputSpace& space, const Inputs& inputs, Witness& witness);

// Runs both sides on one input, and turns what goes wrong into a verdict.
class PairRunner {
 public:
  // The space is the source's, or a part of it.
  PairRunner(const Setup& setup, const WorkloadSource& source, InputSpace space)
      : setup_(setup), source_(source), space_(std::move(space)) {}

  // A buffer whose size was a guess may have grown.
  const InputSpace& space() const { return space_; }
  double slowest_run() const { return slowest_run_; }
  void guard(Guard end) { options_.guard = end; }
  bool conform(Inputs& inputs) const { return !setup_.assumed || setup_.assumed->conform(space_, inputs); }

  // Empty after a fault. The buffers of the inputs may grow.
  std::optional<Difference> run(Inputs& inputs);
  // After a fault: whether the interpreter found one in both sides, so that the input may be one for which neither was
  // written.
  bool both_are_faulty() const {
    return faults_.size() == 2 && faults_[0].second.is_hazard() && faults_[1].second.is_hazard();
  }
  // The fault that says most about the kernels.
  const Fault& fault() const { return faults_.at(0).second; }
  bool ran_out_of_time() const {
    return setup_.device.is_interpreter() && fault().kind == Fault::Kind::timed_out && fault().sites.empty();
  }
  Results explain_fault(int64_t n);
  // `differ`, with a small witness; `unknown` if the difference cannot be trusted.
  Results explain_difference(Inputs inputs, Difference difference);

 private:
  std::optional<Difference> run(const Inputs& inputs, size_t first, size_t second);
  Difference compare(PairOutputs& outputs, const std::array<size_t, 2>& sides);
  bool is_unsafe(const Fault& fault, size_t side) const;
  bool repeats_itself(const Inputs& inputs, size_t side);
  bool is_kernels_fault(const Fault& fault, size_t side) const;
  void make_small(Inputs& inputs, Difference& difference);

  const Setup& setup_;
  const WorkloadSource& source_;
  InputSpace space_;
  RunOptions options_;
  double slowest_run_ = 0;
  uint64_t noisy_runs_ = 4;                       // of each side
  Workload workload_;                             // of the latest run
  std::vector<std::pair<size_t, Fault>> faults_;  // of that run, each with its side
};

// For a look for hazards at the first size. A launch that is too large to end in time is worth it only if the start
// of its first blocks shows one, or else, unless the setup is brief, the whole of its first block.
bool is_worth_interpreting(const Setup& setup, const WorkloadSource& source, const InputSpace& space);

// Runs the two sides on the same seeded inputs, at several sizes and under other guesses, until they differ.
Results test_results(const Setup& setup, const WorkloadSource& source);
// The same in just this part of the source's space, and with none of its variations.
Results test_within(const Setup& setup, const WorkloadSource& source, const InputSpace& space);

// Why the difference or hazard that was found may be the guesses' own, if the sides agree under a rival guess.
std::string agreement_under_rival(const Setup& setup, const WorkloadSource& source, const Results& differing);

// Where the sides agree, if that is simply put: "the same when n is a multiple of 8". They failed at this size.
std::string domain_of_agreement(PairRunner& runner, const std::vector<int64_t>& agreed, int64_t failed,
                                bool allows_rounding);

// Adds a remark to the reason.
void add_remark(Results& results, const std::string& remark);

}  // namespace ptxlab::prove
