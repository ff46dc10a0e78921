#pragma once

#include "analysis/prove/testing.hpp"
#include "engine/symbolic/claim.hpp"
#include "engine/symbolic/inputs.hpp"

namespace ptxlab::prove {

// What came of running a solver's counterexample.
struct Replayed {
  std::optional<Results> refutation;  // if the kernels then differed, or one of them was unsafe
  std::string obstacle;               // why it could not be run, if so
  bool lacked_resources = false;      // such as memory or time
};

// Puts the obligations of one claim to the solver.
class ClaimChecker {
 public:
  struct CheckResult {
    bool holds = false;
    std::string failure;
    bool timed_out = false;
    Replayed replayed;
  };

  // `n` is the size of a claim for one launch.
  ClaimChecker(const Setup& setup, smt::Solver& solver, symbolic::SymbolicInputs& symbols, const symbolic::Claim& claim,
               std::optional<int64_t> n, double seconds);

  void assume(const term::Terms& facts) { facts_.insert(facts_.end(), facts.begin(), facts.end()); }
  void trust_blocks_to_be_apart() { blocks_are_apart_ = true; }
  // `also` is assumed for this once.
  CheckResult check(const symbolic::Obligations& obligations, bool replays, const term::Terms& also = {});
  smt::Outcome can_hold(term::Terms conditions) { return ask(std::move(conditions), 1).outcome; }
  // That every size is at most this.
  term::Terms sizes_up_to(uint64_t limit) const;

 private:
  smt::Answer ask(term::Terms conditions, double share);
  Replayed refute(const symbolic::Obligation& broken, const term::Terms& conditions, const smt::Answer& answer);

  const Setup& setup_;
  smt::Solver& solver_;
  symbolic::SymbolicInputs& symbols_;
  const symbolic::Claim& claim_;
  std::optional<int64_t> n_;
  double seconds_;
  Stopwatch watch_;
  term::Terms facts_;
  bool blocks_are_apart_ = false;
};

// What a solver offers as an input that breaks a claim.
struct Counterexample {
  symbolic::SymbolicInputs& symbols;
  const symbolic::Claim& claim;
  const symbolic::Obligation& broken;
  term::TermMap<uint64_t> values;
  std::optional<int64_t> n;  // if the claim is for one size
  // Whether a condition on the claim's terms is impossible. Empty if blocks may depend on each other.
  std::function<bool(const term::Terms&)> is_impossible;
};

// Runs both kernels on it.
Replayed replay(const Setup& setup, const Counterexample& counterexample);

struct SizeLimits {
  std::optional<Results> overflow;  // `unsafe`, where only one kernel's index overflows
  std::vector<Assumption> assumptions;
  bool both_overflow = false;
};

SizeLimits find_size_limits(const Plan& plan, const Assumed& assumed);

// `proved`, `bounded`, or with a counterexample that has been run, `differ` or `unsafe`. Otherwise `unknown`, with the
// reason. The sizes are those at which the kernels are known to run.
Results prove_results(const Setup& setup, const Plan& plan, smt::Solver& solver, const std::vector<int64_t>& sizes,
                      const SizeLimits& limits, double seconds);

// Whether the kernels would agree at this size if float sums were exact.
bool differ_only_in_sums(const Plan& plan, int64_t n);

}  // namespace ptxlab::prove
