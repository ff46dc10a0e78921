#pragma once

#include "prove/setup.hpp"
#include "symbolic/claim.hpp"

namespace ptxlab::prove {

// What a solver offers as an input that breaks a claim.
struct Counterexample {
  symbolic::World& world;
  const symbolic::Claim& claim;
  const symbolic::Obligation& broken;
  term::TermMap<uint64_t> values;
  std::optional<int64_t> n;  // if the claim is for one size
  // Whether a condition on the claim's terms is impossible. Empty if blocks may depend on each other.
  std::function<bool(const term::Terms&)> is_impossible;
};

// Runs both kernels on it. Nothing unless they then differ, or one of them is unsafe.
std::optional<Results> replay(const Setup& setup, const Counterexample& counterexample);

}  // namespace ptxlab::prove
