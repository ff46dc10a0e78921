#pragma once

#include <map>

#include "analysis/prove/results.hpp"
#include "base/statistics.hpp"

namespace ptxlab::tune {

enum class Status { kept, duplicate, rejected };
constexpr const char* enum_names(Status /*tag*/) { return "kept duplicate rejected"; }

// Of one point at one size, against the baseline.
struct Timing {
  int64_t n = 0;
  stats::Ratio ratio;
  double seconds = 0;
  double baseline_seconds = 0;
  bool is_finalist = false;
  bool is_rough = false;  // from one or two runs, so that the ratio has no interval
};

// One value for each parameter.
struct Point {
  std::string name;  // "TILE=16 UNROLL=2"
  std::map<std::string, std::string> parameters;
  Status status = Status::kept;
  std::string reason;
  std::string same_as;  // the name of the point whose code and launch it has
  std::optional<load::Resources> resources;
  std::vector<Choice> launch;
  std::optional<prove::Results> results;  // against the baseline; absent if they were only screened
  std::vector<Timing> timings;
};

struct Winner {
  std::string name;
  Strings ties;   // the points that were not shown to be slower
  Timing timing;  // from samples that had no part in choosing it
  SpeedVerdict verdict = SpeedVerdict::inconclusive;
  Strings causes;
};

struct Tuning {
  std::string subject;  // the kernel or the host function
  Strings parameters;
  std::string baseline;
  std::vector<Winner> winners;  // by size
  std::string reason;           // why there is none
  std::string card;
};

}  // namespace ptxlab::tune
