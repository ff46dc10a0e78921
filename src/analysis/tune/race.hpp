#pragma once

#include <functional>

#include "analysis/tune/results.hpp"

namespace ptxlab::tune {

// One run of one entrant.
struct Glance {
  size_t entrant = 0;
  int64_t n = 0;
  // What came of it.
  double seconds = 0;
  double queueing_seconds = 0;  // as in a RunResult
  bool has_failed = false;      // so that the entrant is out
};

// Some rounds of one entrant against another.
struct Heat {
  size_t entrant = 0;
  std::optional<size_t> pacer;  // the other; by default the baseline
  int64_t n = 0;
  size_t rounds = 0;
  size_t fewest_rounds = 0;  // these two are as in a TimingRequest
  size_t batch = 0;
  // What came of it.
  TimingResult result;
  bool has_failed = false;
};

struct RaceRules {
  size_t entrants = 0;
  std::vector<int64_t> sizes;
  double threshold = 0;
  bool may_pace = false;  // whether any entrant can be timed against any other
  // These run them, in any order.
  std::function<void(std::vector<Glance>&)> glance;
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
