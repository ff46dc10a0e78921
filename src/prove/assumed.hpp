#pragma once

#include "launch/workload.hpp"
#include "smt/solver.hpp"
#include "symbolic/condition.hpp"

namespace ptxlab::prove {

// What the user says of the inputs, with --assume and with the ranges of --arg.
class Assumed {
 public:
  // Throws if one cannot be read, or if they cannot hold together.
  Assumed(const launch::Plan& plan, const Strings& texts, smt::Solver& solver);

  const std::vector<symbolic::Condition>& conditions() const { return conditions_; }
  // Replaces the values that break an assumption. Returns false if that cannot be done at this size.
  bool conform(const launch::Plan& plan, launch::Inputs& inputs) const;

 private:
  std::vector<symbolic::Condition> conditions_;
  std::optional<symbolic::Condition> together_;
  smt::Solver& solver_;
};

}  // namespace ptxlab::prove
