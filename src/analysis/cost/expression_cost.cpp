#include <cmath>

#include "analysis/cost/estimate.hpp"
#include "analysis/cost/expression.hpp"
#include "analysis/cost/probe.hpp"
#include "base/error.hpp"
#include "model/kernel.hpp"

namespace ptxlab::cost {
namespace {

constexpr int counted_rounds = 16;

// One round of a probe, in one warp.
struct Round {
  KernelRef kernel;
  std::vector<Executed> whole;
  std::vector<Executed> own;  // without the ties between the steps, and the loop's counting
  double ties = 0;            // a step
};

std::optional<Round> round_of(const Expressions& expressions, const load::Kernel& kernel) {
  Round round{device_kernel(kernel)};
  auto counts =
      cpu::count_block(clocked_workload(round.kernel, 32, counted_rounds, probe_data(expressions, false)), 0, {}, {});
  if (!counts) return std::nullopt;
  int ties_at = tie_line(expressions);
  int loop_at = loop_line(expressions);
  for (Executed executed : executed_sass(kernel, *round.kernel->program, *counts)) {
    if (executed.times < counted_rounds) continue;
    executed.times /= counted_rounds;
    round.whole.push_back(executed);
    const SourceLine line = kernel.module->source_of(kernel.function->section, executed.instruction->offset);
    bool is_tie = executed.instruction->opcode == "LOP3" && line.line == ties_at;
    round.ties += is_tie ? executed.times / expression_steps : 0;
    if (!is_tie && line.line != loop_at) round.own.push_back(executed);
  }
  return round;
}

std::string text_of(const Round& round) {
  std::map<std::string, int> counts;
  for (const Executed& executed : round.own)
    counts[executed.instruction->mnemonic()] += static_cast<int>(std::lround(executed.times));
  return mnemonics_text(counts, expression_steps);
}

}  // namespace

ExpressionCost cost_of(const Expressions& expressions, size_t index, const std::vector<load::Kernel>& probes,
                       Device* device, const std::optional<Profile>& profile) {
  auto probe = [&](const std::string& name) { return round_of(expressions, select(probes, {name})[0]); };
  std::string chain_name = sformat("latency{}", index);
  std::string flood_name = sformat("throughput{}", index);
  auto chain = probe(chain_name);
  auto flood = probe(flood_name);
  if (!chain || !flood) return {.remark = "the interpreter cannot run it, so its probe cannot be checked"};
  ExpressionCost cost{.sass = text_of(*flood)};
  if (!device && !profile) return cost;
  cost.source = device ? SpeedSource::measured : SpeedSource::estimated;
  if (device) cost.card = device->info().label();
  if (chain->ties < 0.9 || flood->ties < 0.9)
    return {.sass = cost.sass,
            .remark = cost.sass == "nothing" ? "the compiler worked it out without its variables"
                                             : "the steps of its probe could not be told apart in the SASS"};

  // Any profile will do to tell which pipe the probe's own instructions load.
  Profile rates = profile ? *profile : *find_profile({}, 90);
  auto work = [&](const std::vector<Executed>& executed) {
    return work_of(executed, rates, rates.memory[0].latency_cycles);
  };
  std::string data = probe_data(expressions, true);
  Round nothing = probe("latency_of_nothing").value();
  double steps =
      device ? cycles_a_round(*device, chain->kernel, 32, data) - cycles_a_round(*device, nothing.kernel, 32, data)
             : work(chain->whole).chain - work(nothing.whole).chain;
  // Each further tie is issued two cycles after the last.
  cost.latency_cycles =
      std::round(10 * std::max(0.0, steps / expression_steps - 2 * (std::round(chain->ties) - 1))) / 10;
  if (cost.sass == "nothing") return cost;
  double own = work(flood->own).busiest().second;
  Work whole = work(flood->whole);
  own *= device ? cycles_a_round(*device, flood->kernel, full_block, data) * 32 / full_block / whole.busiest().second
                : whole.crowding();
  cost.results_per_clock = std::round(100 * 32 * expression_steps / own) / 100;
  return cost;
}

Exhaustion try_every_input(const Expressions& expressions, size_t index, const std::vector<load::Kernel>& probes,
                           Device& device) {
  Launch launch{device_kernel(select(probes, {sformat("every{}", index)})[0]),
                {int64_t{16} * device.info().multiprocessors, 1, 1},
                {256, 1, 1},
                0,
                std::string(8, '\0'),
                {{}}};
  auto outcome = device.run({{{"found", 24, {'\0'}}}, {{"the search", {launch}}}}, 0, {});
  if (outcome.fault) throw Error("trying every input failed on the GPU: {}", outcome.fault->message);
  auto word = [&](uint64_t at) {
    return read_scalar(outcome.value.buffers[0].content + std::string(24, '\0'), 8 * at, Scalar::u64);
  };
  return {int64_t{1} << expressions.input_bits(), static_cast<int64_t>(word(0)), word(1), ~word(2)};
}

}  // namespace ptxlab::cost
