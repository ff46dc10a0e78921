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
  Pair pair;                                                     // the baseline and this one
  std::function<std::unique_ptr<WorkloadSource>()> make_source;  // of that pair, for the launch as it then is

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

// Some points in a row. What follows the compiler is done a wave at a time, so that the GPU works while it still does.
using Wave = std::vector<Entrant*>;

// Compiles on all cores, rejects the points that do not compile, and hands on the rest. Throws if there are none.
void build_points(Search& search, const std::function<void(const Wave&)>& take);

// A step that takes each wave, and then finishes.
class Stage {
 public:
  Stage() = default;
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  virtual void take(const Wave& wave) = 0;
  virtual void finish() = 0;
};

Wave kept_among(Wave wave);

// Marks the duplicates, chooses the baseline, gives each point its pair, and rejects those that cannot launch.
std::unique_ptr<Stage> start_pairing(Search& search);

// Gives each its verdicts against the baseline, and rejects it if it is unsafe or other mathematics.
void check_points(Search& search, const std::vector<Entrant*>& entrants);

// Again, at this size alone. The new verdicts stand if they are worse.
void check_points_at(Search& search, const std::vector<Entrant*>& entrants, int64_t n);

// With their progress, as "3 of 40".
void run_numbered(const Context& context, std::vector<exec::Job>& jobs);

// Screens the points on a GPU, races them, and checks those that may win. Says why not, if it cannot.
std::unique_ptr<Stage> start_race(Search& search);

}  // namespace ptxlab::command
