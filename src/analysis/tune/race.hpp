#pragma once

#include <functional>

#include "analysis/tune/results.hpp"

namespace ptxlab::tune {

// Some rounds of one entrant against the baseline.
struct Heat {
  size_t entrant = 0;
  int64_t n = 0;
  size_t rounds = 0;
  size_t batch = 0;  // as in a TimingRequest
  // What came of it.
  TimingResult result;
  bool has_failed = false;  // so that the entrant is out
};

struct RaceRules {
  size_t entrants = 0;
  std::vector<int64_t> sizes;
  double threshold = 0;
  // Runs them, in any order and at least three rounds of each.
  std::function<void(std::vector<Heat>&)> time;
  // Is given each entrant once, before it may win or tie. Returns those that are out.
  std::function<std::vector<size_t>(const std::vector<size_t>&)> vet;
};

// At one size.
struct Standings {
  std::map<size_t, Timing> timings;  // by entrant, of those that are not out
  size_t winner = 0;
  Timing winners_timing;
  std::vector<size_t> ties;
};

// By size. Empty if every entrant is out.
std::vector<Standings> race(const RaceRules& rules);

}  // namespace ptxlab::tune
