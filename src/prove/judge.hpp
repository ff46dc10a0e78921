#pragma once

#include "prove/replay.hpp"

namespace ptxlab::prove {

// Puts the obligations of one claim to the solver.
class Judge {
 public:
  struct Ruling {
    bool holds = false;
    std::string failure;
    bool timed_out = false;
    std::optional<Results> refutation;  // that was run on both kernels
  };

  // `n` is the size of a claim for one launch.
  Judge(const Setup& setup, smt::Solver& solver, symbolic::World& world, const symbolic::Claim& claim,
        std::optional<int64_t> n, double seconds);

  void assume(const term::Terms& facts) { facts_.insert(facts_.end(), facts.begin(), facts.end()); }
  void trust_blocks_to_be_apart() { blocks_are_apart_ = true; }
  // `also` is assumed for this once.
  Ruling rule_on(const symbolic::Obligations& obligations, bool replays, const term::Terms& also = {});
  smt::Outcome can_hold(term::Terms conditions) { return ask(std::move(conditions), 1).outcome; }
  // That every size is at most this.
  term::Terms sizes_up_to(uint64_t limit) const;

 private:
  smt::Answer ask(term::Terms conditions, double share);
  std::optional<Results> refute(const symbolic::Obligation& broken, const term::Terms& conditions,
                                const smt::Answer& answer);

  const Setup& setup_;
  smt::Solver& solver_;
  symbolic::World& world_;
  const symbolic::Claim& claim_;
  std::optional<int64_t> n_;
  double seconds_;
  Stopwatch watch_;
  term::Terms facts_;
  bool blocks_are_apart_ = false;
};

}  // namespace ptxlab::prove
