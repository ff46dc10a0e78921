#include <boost/container/small_vector.hpp>
#include <unordered_set>

#include "engine/cpu/block_group.hpp"
#include "engine/cpu/interpreter.hpp"

namespace ptxlab::cpu {
namespace {

using semantics::Space;
// Room for 16 bytes a lane, in words.
using Addresses = boost::container::small_vector<uint64_t, size_t{4} * lane_count>;

// The addresses are in order.
Addresses units_of(const Addresses& addresses, uint64_t bytes, uint64_t unit) {
  const int shift = std::countr_zero(unit);
  Addresses units;
  for (uint64_t address : addresses)
    for (uint64_t at = address >> shift; at <= (address + bytes - 1) >> shift; ++at)
      if (units.empty() || at > units.back()) units.push_back(at);
  return units;
}

// Different words of one bank take turns.
uint64_t bank_passes(const Addresses& words) {
  std::array<uint64_t, 32> in_bank{};
  for (uint64_t word : words) ++in_bank.at(word % 32);
  return std::ranges::max(in_bank);
}

class Counter : public Observer {
 public:
  explicit Counter(const semantics::Program& program) : counts(program.steps.size()) {}

  void see(const Warp& warp, uint32_t lanes, const Step& step, size_t index) override {
    StepCounts& own = counts[index];
    ++own.executions;
    own.lanes += std::popcount(lanes);
    if (step.alignment == 0) return;
    Addresses addresses;
    Slot slot = step.operands[step.kind == Step::Kind::async_copy ? 1 : 0];
    for (int lane : LanesOf(lanes)) addresses.push_back(warp.values[slot][lane] + static_cast<uint64_t>(step.offset));
    if (addresses[0] >> 32 == 1)
      for (uint64_t& address : addresses) address -= semantics::generic_shared_bias;
    own.space = addresses[0] >> 32 != 0 ? Space::global : static_cast<Space>(addresses[0] >> 30);
    if (!std::ranges::is_sorted(addresses)) std::ranges::sort(addresses);
    Addresses words = units_of(addresses, step.alignment, 4);
    uint64_t most_alike = 1;
    for (uint64_t address : step.kind == Step::Kind::atomic ? addresses : Addresses{})
      most_alike = std::max<uint64_t>(most_alike, std::ranges::count(addresses, address));
    own.repeats += most_alike;
    own.fewest_passes += (words.size() + 31) / 32;
    if (own.space != Space::global) {
      // Each lane's local memory is interleaved with the others', and constant memory serves one word at a time.
      own.passes += own.space == Space::shared ? bank_passes(words) : words.size();
      return;
    }
    Addresses sectors = units_of(addresses, step.alignment, 32);
    own.passes += units_of(addresses, step.alignment, 128).size();
    own.sectors += sectors.size();
    own.fewest_sectors += (words.size() + 7) / 8;
    for (uint64_t sector : sectors)
      own.new_sectors += seen_.at(step.kind == Step::Kind::store ? 1 : 0).insert(sector).second ? 1 : 0;
  }

  Counts counts;

 private:
  std::array<std::unordered_set<uint64_t>, 2> seen_;  // by loads and by stores
};

}  // namespace

std::optional<Counts> count_block(const Workload& workload, size_t side, const Shape& block, const RunLimits& limits) {
  PTXLAB_ASSERT(workload.sides.at(side).operations.size() == 1);
  const auto& launch = std::get<Launch>(workload.sides[side].operations[0]);
  Programs programs = {{launch.kernel, launch.kernel->program}};
  RunOptions options{.checks = false, .measures_reach = true};
  try {
    RunningSide running{programs, options, limits, {}, {workload, workload.sides[side], programs, options}};
    RunningLaunch launched(running, launch);
    Counter counter(launched.program);
    launched.observer = &counter;
    BlockGroup(launched).run(block, false);
    return std::move(counter.counts);
  } catch (const FaultError&) {
    return std::nullopt;
  }
}

}  // namespace ptxlab::cpu
