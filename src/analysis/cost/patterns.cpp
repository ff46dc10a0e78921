#include <cmath>
#include <map>

#include "analysis/cost/estimate.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"

namespace ptxlab::cost {
namespace {

using semantics::Space;

double ratio(uint64_t a, uint64_t b) { return static_cast<double>(a) / static_cast<double>(std::max<uint64_t>(b, 1)); }

// With how many times worse it is than it could be.
std::pair<double, Pattern> pattern_of(const semantics::Step& step, const cpu::StepCounts& own) {
  if (double ways = ratio(own.repeats, own.executions); ways >= 4)
    return {ways,
            {"contended-atomic", sformat("{:.0f} lanes of a warp update one address", ways),
             "add up within the warp or the block first"}};
  if (double ways = ratio(own.passes, own.fewest_passes); own.space == Space::shared && ways >= 1.9)
    return {ways,
            {"bank-conflict", sformat("{:.0f}-way bank conflict", ways),
             "pad each row by one element, or let neighbouring lanes take neighbouring words"}};
  // A load that the cache serves from a sector just fetched costs little.
  if (double waste = ratio(own.sectors, own.fewest_sectors); own.space == Space::global && waste >= 3.9)
    return {waste,
            {"uncoalesced",
             sformat("uncoalesced {}: {:.0f} sectors a request where {:.0f} would do",
                     step.kind == semantics::Step::Kind::store    ? "store"
                     : step.kind == semantics::Step::Kind::atomic ? "atomic"
                                                                  : "load",
                     ratio(own.sectors, own.executions), ratio(own.fewest_sectors, own.executions)),
             "let neighbouring lanes take neighbouring elements, or go through shared memory"}};
  return {};
}

// By instruction, how often warps ran it and with how many lanes in all.
std::pair<uint64_t, uint64_t> totals_of(const semantics::Program& program, const cpu::Counts& counts) {
  std::pair<uint64_t, uint64_t> totals;
  for (size_t index = 0; index < counts.size(); ++index) {
    if (index > 0 && program.steps[index].origin == program.steps[index - 1].origin) continue;
    totals.first += counts[index].executions;
    totals.second += counts[index].lanes;
  }
  return totals;
}

}  // namespace

std::optional<cpu::Counts> counts_at(const Plan& plan, size_t kernel, int64_t n, double seconds) {
  Workload workload = make_workload(plan, make_inputs(plan, n, ValueMix::timing, 1));
  const Shape& grid = workload.sides[kernel].launches()[0]->grid;
  constexpr std::array<int64_t, 3> sixths = {0, 2, 3};
  std::array<std::optional<cpu::Counts>, sixths.size()> counts;
  parallel_for(sixths.size(), [&](size_t index) {
    Shape block{};
    std::ranges::transform(grid, block.begin(), [&](int64_t blocks) { return (blocks - 1) * sixths.at(index) / 6; });
    counts.at(index) = cpu::count_block(workload, kernel, block, {seconds});
  });
  std::vector<uint64_t> totals;
  for (const auto& own : counts) {
    if (!own) return std::nullopt;
    totals.push_back(totals_of(plan.program(kernel), *own).first);
  }
  return std::ranges::max(totals) <= 3 * std::ranges::min(totals) / 2 ? counts.back() : std::nullopt;
}

std::vector<Pattern> patterns_in(const semantics::Program& program, const cpu::Counts& counts) {
  std::map<std::pair<SourceLine, std::string>, std::pair<double, Pattern>> worst;
  for (size_t index = 0; index < counts.size(); ++index) {
    auto found = pattern_of(program.steps[index], counts[index]);
    found.second.source = program.source_of(program.steps[index]);
    if (found.first == 0) continue;
    auto& known = worst[{found.second.source, found.second.kind}];
    if (found.first > known.first) known = found;
  }
  std::vector<Pattern> patterns;
  patterns.reserve(worst.size() + 1);
  for (auto& [place, found] : worst) patterns.push_back(std::move(found.second));
  auto [executions, lanes] = totals_of(program, counts);
  double whole = ratio(counts[0].lanes, counts[0].executions);
  if (ratio(lanes, executions) < 0.6 * whole)
    patterns.push_back({"divergence",
                        sformat("on average {:.0f} of {:.0f} lanes are active", ratio(lanes, executions), whole),
                        "let the lanes of a warp take the same branches"});
  return patterns;
}

std::string counts_text(const semantics::Program& program, const cpu::Counts& counts) {
  uint64_t sectors = 0;
  uint64_t passes = 0;
  for (const auto& own : counts) {
    sectors += own.sectors;
    passes += own.space == Space::shared ? own.passes : 0;
  }
  uint64_t warps = counts[0].executions;
  return sformat(
      "a warp runs {:.0f} PTX instructions, with {:.0f} sectors of global memory and {:.0f} passes through shared",
      ratio(totals_of(program, counts).first, warps), ratio(sectors, warps), ratio(passes, warps));
}

}  // namespace ptxlab::cost
