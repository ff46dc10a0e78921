// The parts of `tune`.
#pragma once

#include <deque>

#include "analysis/tune/space.hpp"
#include "api/command/compare.hpp"
#include "workload/host/program.hpp"

namespace ptxlab::command {

// A point, on its way from source to the race.
struct Entrant {
  tune::Point* point = nullptr;  // in the report
  load::Kernel kernel;           // for a host function, any of its module
  std::shared_ptr<host::Program> program;
  LaunchOptions launch;
  report::Comparison comparison;
  Pair pair;  // the baseline and this one

  bool is_kept() const { return point->status == tune::Status::kept; }
  void reject(std::string reason) const {
    point->status = tune::Status::rejected;
    point->reason = std::move(reason);
  }
};

// What the parts share.
struct Search {
  Context& context;
  const TuneSettings& settings;
  Workspace& workspace;
  std::vector<tune::Parameter> parameters;
  std::deque<Entrant> entrants;                                 // the one that is to be the baseline comes first
  TemporaryFolder scratch{context.tools().temporary_prefix()};  // for sources that the cache cannot hold
  std::string host_function;    // empty for a kernel; its template arguments may be parameters
  Entrant* baseline = nullptr;  // null where that is a recorded kernel

  tune::Tuning& tuning() const { return *workspace.report().tuning; }
  std::vector<Entrant*> kept();
};

// Compiles on all cores, and rejects the points that do not compile. Throws if none does.
void build_points(Search& search);

// Marks the duplicates, chooses the baseline, gives each point its pair, and rejects those that cannot launch.
void pair_points(Search& search);

// Gives each its verdicts against the baseline, and rejects it if it is unsafe or other mathematics.
void check_points(Search& search, const std::vector<Entrant*>& entrants);

// With their progress, as "3 of 40".
void run_numbered(const Context& context, std::vector<exec::Job>& jobs);

// Screens the points on a GPU, races them, and checks those that may win.
void race_points(Search& search);

}  // namespace ptxlab::command
