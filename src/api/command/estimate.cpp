#include "analysis/cost/changes.hpp"
#include "analysis/explain/analysis.hpp"
#include "api/command/compare.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "model/kernel.hpp"
#include "workload/infer/planner.hpp"
#include "workload/infer/signature.hpp"

namespace ptxlab::command {
namespace {

constexpr double counting_seconds = 2;

// Large enough that a block in the middle is like most, and small enough to count at once.
int64_t typical_size(const Plan& plan) {
  return !plan.sizes.empty() ? plan.sizes[0] : plan.degree == 1 ? 1 << 16 : plan.degree == 2 ? 256 : 32;
}

std::optional<cpu::Counts> counts_of(const load::Kernel& kernel, const Plan& plan, size_t side, int64_t n,
                                     double seconds) {
  auto counts = cost::counts_at(plan, side, n, seconds);
  if (counts) cost::discount_saved_accesses(kernel, plan.program(side), *counts);
  return counts;
}

std::vector<cost::Pattern> patterns_of(const semantics::Program& program, const Plan& plan, const cpu::Counts& counts) {
  bool guesses_indices = std::ranges::any_of(plan.arguments, [](const Argument& argument) {
    return !argument.is_given && (argument.fill == FillKind::permutation || argument.fill == FillKind::range);
  });
  auto patterns = cost::patterns_in(program, counts);
  for (auto& pattern : patterns) pattern.message += guesses_indices ? " (with random indices)" : "";
  return patterns;
}

bool sleeps(const load::Kernel& kernel) {
  return std::ranges::count(*kernel.listing(), "NANOSLEEP", &sass::Instruction::opcode) > 0;
}

std::optional<cost::KernelTime> time_at(const load::Kernel& kernel, const Plan& plan, size_t side, int64_t n,
                                        const cost::Profile& profile) {
  const semantics::Program& program = plan.program(side);
  if (program.grid_workspace || program.has(semantics::Step::Kind::cluster_wait)) return std::nullopt;
  auto counts = counts_of(kernel, plan, side, n, counting_seconds);
  auto executed = counts ? cost::executed_sass(kernel, program, *counts) : std::vector<cost::Executed>{};
  if (executed.empty() || sleeps(kernel)) return std::nullopt;
  auto variables = variables_at(plan, n);
  const KernelPlan& shape = plan.kernels[side];
  int64_t threads = volume(evaluate_shape(shape.block, variables));
  auto occupancy = explain::occupancy_of(kernel.arch(), resources_of(kernel), static_cast<int>(threads),
                                         static_cast<int64_t>(evaluate(shape.shared, variables)));
  if (!occupancy || occupancy->blocks == 0) return std::nullopt;
  return cost::estimate_time(program, *counts, executed,
                             {evaluate_shape(shape.grid, variables), threads, occupancy->blocks, total_bytes(plan, n)},
                             profile);
}

void estimate(const std::array<load::Kernel, 2>& kernels, const Plan& plan, const cost::Profile& profile,
              bench::Speed& speed) {
  Stopwatch watch;
  for (int64_t n : sweep_sizes(plan, profile.device.l2_bytes)) {
    auto baseline = watch.seconds() < counting_seconds || !plan.sizes.empty() ? time_at(kernels[0], plan, 0, n, profile)
                                                                              : std::nullopt;
    auto candidate = baseline ? time_at(kernels[1], plan, 1, n, profile) : std::nullopt;
    if (!candidate) break;

    bench::Point point{.n = n,
                       .ratio = estimated_ratio(*baseline, *candidate),
                       .baseline_seconds = baseline->seconds,
                       .candidate_seconds = candidate->seconds,
                       .bytes = total_bytes(plan, n),
                       .bottlenecks = {baseline->bottleneck, candidate->bottleneck}};
    point.verdict = verdict_of(point.ratio, speed.threshold);
    point.bound = baseline->is_launch_bound   ? bench::Bound::launch
                  : baseline->is_memory_bound ? bench::Bound::memory
                                              : bench::Bound::other;
    speed.points.push_back(std::move(point));
  }
  if (speed.points.empty()) {
    speed.reason +=
        "; an estimate needs source or PTX that the interpreter can run, in blocks that do alike, and neither sleep "
        "nor wait for each other";
    return;
  }
  speed.warnings.push_back(
      sformat("an estimate for the {}, not a measurement: {}", profile.device.name, std::exchange(speed.reason, {})));
  speed.method = TimingMethod::graph;
  conclude(speed);
  speed.source = SpeedSource::estimated;
  bool depends_on_size = speed.at_some_size(SpeedVerdict::faster);
  if (speed.verdict == SpeedVerdict::inconclusive && !depends_on_size)
    speed.reason = "the difference is within the model's error";
}

// Counts mislead unless each line of PTX can be held against what ptxas made of it.
const Plan* plan_to_count(const Pair& pair) {
  const Plan* plan = pair.source->plan();
  bool is_built = pair.kernels[0].module->stored_ptx || pair.kernels[1].module->stored_ptx;
  return plan && pair.source->has_ptx() && !is_built && plan->obstacle.empty() && !plan->does_unlike_work ? plan
                                                                                                          : nullptr;
}

// What wastes time on either side, and then what one does more of. Where nothing else is known, also the plain counts.
Strings counted_causes(const Pair& pair, const Plan& plan, SpeedVerdict verdict, bool lists_counts, double seconds) {
  Strings causes;
  std::vector<cost::Tallies> tallies;
  int64_t n = typical_size(plan);
  std::array<std::optional<cpu::Counts>, 2> counts_by_side;
  parallel_for(
      2, [&](size_t side) { counts_by_side.at(side) = counts_of(pair.kernels.at(side), plan, side, n, seconds); });
  for (size_t side : {0, 1}) {
    const semantics::Program& program = plan.program(side);
    const std::string& name = plan.kernels[side].name;
    const auto& counts = counts_by_side.at(side);
    if (!counts) continue;
    if (lists_counts) causes.push_back(name + ": " + cost::counts_text(program, *counts));
    for (const auto& pattern : patterns_of(program, plan, *counts))
      add_once(causes,
               name + ": " + pattern.message + (pattern.source.line == 0 ? "" : ", " + line_text(pattern.source)));
    tallies.push_back(cost::tallies_of(name, pair.kernels.at(side), program, *counts,
                                       volume(evaluate_shape(plan.kernels[side].grid, variables_at(plan, n)))));
  }
  std::optional<size_t> slower;
  if (verdict == SpeedVerdict::faster || verdict == SpeedVerdict::slower)
    slower = verdict == SpeedVerdict::slower ? 1 : 0;
  if (tallies.size() == 2 && verdict != SpeedVerdict::no_difference)
    std::ranges::copy(cost::changes_between({tallies[0], tallies[1]}, slower), std::back_inserter(causes));
  return causes;
}

}  // namespace

Strings causes_at(const Pair& pair, const bench::Point& measured, const std::string& card,
                  const std::string& profile_path) {
  const Plan* plan = plan_to_count(pair);
  if (!plan) return {};
  Strings causes;
  auto profile = cost::find_profile(profile_path, pair.kernels[0].arch().number);
  std::array<std::optional<cost::KernelTime>, 2> times;
  parallel_for(1 + times.size(), [&](size_t task) {
    if (task == times.size())
      causes = counted_causes(pair, *plan, measured.verdict, false, counting_seconds);
    else if (profile)
      times.at(task) = time_at(pair.kernels.at(task), *plan, task, measured.n, *profile);
  });
  for (size_t side : {0, 1}) {
    const auto& time = times.at(side);
    if (!time) continue;
    double share = time->seconds_at_peak / (side == 0 ? measured.baseline_seconds : measured.candidate_seconds);
    // Far from the measured time, the model has missed what matters.
    if (share < 0.5 || share > 1.1) continue;
    causes.push_back(sformat("{}: at n = {}, the counts say that it is bound by {}{}", plan->kernels[side].name,
                             short_count(measured.n), time->bottleneck,
                             time->bottleneck == "latency"
                                 ? sformat(", with {} on an SM", counted(time->resident_warps, "warp"))
                             : profile->device.name == card && !time->is_launch_bound
                                 ? sformat(", at {:.0f}% of the peak that was probed", 100 * std::min(share, 1.0))
                                 : ""));
  }
  return causes;
}

void add_counts(const Pair& pair, const std::string& profile_path) {
  const Plan* plan = plan_to_count(pair);
  if (!plan) return;
  bench::Speed& speed = *pair.comparison->speed;
  bool estimates = pair.gpus.empty();
  if (!estimates && (speed.verdict == SpeedVerdict::faster || speed.verdict == SpeedVerdict::slower)) {
    speed.causes = causes_at(pair, speed.widest_gap(), pair.gpus[0]->info().name, profile_path);
    return;
  }
  binary::Arch arch = pair.kernels[0].arch();
  auto profile = estimates ? cost::find_profile(profile_path, arch.number) : std::nullopt;
  if (profile) estimate(pair.kernels, *plan, *profile, speed);
  if (estimates && !profile)
    speed.reason += sformat("; there is no profile of {} to estimate from, so only counts follow", arch.name());
  speed.causes = counted_causes(pair, *plan, speed.verdict, estimates && speed.points.empty(), counting_seconds / 4);
}

std::vector<explain::Finding> access_findings(const load::Kernel& kernel, const LaunchOptions& launch) {
  std::vector interfaces = {infer::interface_of(kernel, kernel.name.name)};
  interfaces[0].kernel = device_kernel(kernel);
  if (!interfaces[0].kernel->program) return {};
  Plan plan = make_plan(interfaces, launch);
  auto counts =
      plan.obstacle.empty() ? counts_of(kernel, plan, 0, typical_size(plan), counting_seconds / 4) : std::nullopt;
  std::vector<explain::Finding> findings;
  for (const auto& pattern : counts ? patterns_of(plan.program(0), plan, *counts) : std::vector<cost::Pattern>{})
    if (one_of(pattern.kind, {"bank-conflict", "uncoalesced"}))
      findings.push_back({pattern.kind,
                          sformat("{}, in blocks of {}", pattern.message, join(plan.kernels[0].block, "x")),
                          pattern.remedy, pattern.source});
  return findings;
}

}  // namespace ptxlab::command
