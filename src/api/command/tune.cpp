#include "api/command/tune.hpp"

#include "api/command/commands.hpp"
#include "base/error.hpp"

namespace ptxlab::command {
namespace {

// A duplicate shares the fate of its twin.
void settle_duplicates(std::vector<tune::Point>& points) {
  for (tune::Point& point : points) {
    auto twin = std::ranges::find(points, point.same_as, &tune::Point::name);
    if (twin == points.end() || twin->status != tune::Status::rejected) continue;
    point.status = tune::Status::rejected;
    point.reason = sformat("as {}: {}", twin->name, twin->reason);
  }
}

void note_idle_parameters(const Search& search, report::Report& report) {
  for (const tune::Parameter& parameter : search.parameters) {
    // By the values of the other parameters, the points that are no duplicates.
    std::map<std::map<std::string, std::string>, Strings> originals;
    size_t compiled = 0;
    for (const tune::Point& point : report.points) {
      if (!point.resources) continue;
      auto others = point.parameters;
      others.erase(parameter.name);
      add_once(originals[others], point.same_as.empty() ? point.name : point.same_as);
      ++compiled;
    }
    if (compiled > originals.size() &&
        std::ranges::all_of(originals, [](const auto& row) { return row.second.size() == 1; }))
      report.notes.push_back(
          parameter.name + " changes neither the code nor the launch that is listed." +
          (parameter.holds_flags || parameter.name == tune::block_parameter
               ? ""
               : " A #define of it must stand inside #ifndef. If only host code uses it, name that function with -k."));
  }
}

void note_lonely_baseline(Search& search, report::Report& report) {
  auto differs = [](const tune::Point& point) {
    return point.results && point.results->math->verdict == MathVerdict::differ;
  };
  if (search.baseline && search.kept().size() == 1 && std::ranges::count_if(report.points, differs) > 1)
    report.notes.emplace_back(
        "no point agrees with the baseline, so that may be the wrong one; --baseline names another.");
}

}  // namespace

std::vector<Entrant*> Search::kept() {
  std::vector<Entrant*> found;
  for (Entrant& entrant : entrants)
    if (entrant.is_kept()) found.push_back(&entrant);
  return found;
}

Wave kept_among(Wave wave) {
  std::erase_if(wave, std::not_fn(&Entrant::is_kept));
  return wave;
}

report::Report tune_kernel(Context& context, const TuneSettings& settings) {
  if (settings.files.empty() || settings.files.size() > 2)
    throw Error("tune takes a source file, or a recording and a source file");
  if (settings.build.kernels.size() > 1 || settings.build.archs.size() > 1)
    throw Error("tune takes one kernel and one architecture at a time");
  if (settings.files.size() == 2 && !settings.baseline.empty())
    throw Error("--baseline: the recorded kernel is the baseline");
  const ComparisonOptions& options = settings.comparison;
  Workspace workspace(context, "tune", settings.files, {}, settings.build);
  Search search{context, settings, workspace, tune::parse_parameters(settings.parameters)};
  report::Report& report = workspace.report();
  report.questions = options.questions;
  report.seed = options.seed;
  report.points = tune::points_of(search.parameters, settings.conditions);
  tune::check_names(settings.launch, report.points);
  report.tuning.emplace();
  for (const tune::Parameter& parameter : search.parameters) report.tuning->parameters.push_back(parameter.name);
  size_t first = settings.baseline.empty() ? 0 : tune::find_point(report.points, settings.baseline);
  for (tune::Point& point : report.points) {
    bool is_first = &point == &report.points[first];
    Entrant& entrant = is_first ? search.entrants.emplace_front() : search.entrants.emplace_back();
    entrant.point = &point;
    entrant.launch = tune::launch_at(settings.launch, point);
  }
  context.devices_to_run_on(options.limits, settings.build);

  std::vector<std::unique_ptr<Stage>> stages;
  stages.push_back(start_pairing(search));
  if (options.asks(Question::speed))
    stages.push_back(start_race(search));
  else
    report.tuning->reason = "not asked for (--only)";
  build_points(search, [&](const Wave& wave) {
    for (const auto& stage : stages) stage->take(kept_among(wave));
  });
  for (const auto& stage : stages) stage->finish();
  if (report.tuning->winners.empty() && (options.asks(Question::results) || options.asks(Question::speed)))
    check_points(search, search.kept());

  settle_duplicates(report.points);
  note_idle_parameters(search, report);
  note_lonely_baseline(search, report);
  context.devices().describe(report);
  return workspace.finish();
}

}  // namespace ptxlab::command
