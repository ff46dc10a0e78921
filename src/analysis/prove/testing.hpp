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
};

// How the outputs of two runs on the same workload differ.
struct Difference {
  Mismatches mismatches;
  bool wrote_anything = false;
  bool needed_tolerance = false;
  // Values that differ in the interpreter, but rest on something that it cannot know; and by kernel, on what.
  int64_t inexact_count = 0;
  std::array<InexactCause, 2> inexact;
  // The first value that differs.
  std::optional<Window> place;
  std::string output;
  NamedValue baseline;
  NamedValue candidate;

  bool exists() const { return mismatches.count > 0; }
};

bool is_close(Scalar type, uint64_t a, uint64_t b, const Tolerance& tolerance);

Difference compare_outputs(const Workload& workload, const RunResult& baseline, const RunResult& candidate,
                           const Tolerance& tolerance);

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
  bool both_are_faulty() const { return faults_.size() == 2; }
  bool ran_out_of_time() const {
    return setup_.device.is_interpreter() && faults_[0].second.kind == Fault::Kind::timed_out &&
           faults_[0].second.sites.empty();
  }
  Results explain_fault(int64_t n);
  // `differ`, with a small witness; `unknown` if the difference cannot be trusted.
  Results explain_difference(Inputs inputs, Difference difference);

 private:
  std::optional<Difference> run(const Inputs& inputs, size_t first, size_t second);
  bool repeats_itself(const Inputs& inputs, size_t side);
  bool is_kernels_fault(const Fault& fault, size_t side) const;
  void make_small(Inputs& inputs, Difference& difference);

  const Setup& setup_;
  const WorkloadSource& source_;
  InputSpace space_;
  RunOptions options_;
  double slowest_run_ = 0;
  Workload workload_;                             // of the latest run
  std::vector<std::pair<size_t, Fault>> faults_;  // of that run, each with its side
};

// Runs the two sides on the same seeded inputs, at several sizes, until they differ.
Results test_results(const Setup& setup, const WorkloadSource& source);
// The same in just this part of the source's space, and with none of its variations.
Results test_within(const Setup& setup, const WorkloadSource& source, const InputSpace& space);

}  // namespace ptxlab::prove
