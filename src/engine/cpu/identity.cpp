#include "engine/cpu/identity.hpp"

#include "base/random.hpp"
#include "engine/cpu/unknowns.hpp"

namespace ptxlab::cpu {
namespace {

using algebra::Strategy;

constexpr std::array strategies = {Strategy::usual, Strategy::eager, Strategy::plain};

// One side, and what it leaves in memory.
struct SideOnUnknowns {
  algebra::Reals reals;
  Unknowns unknowns;
  RunOptions options{.wants_contents = false};
  std::optional<RunningSide> running;

  SideOnUnknowns(const algebra::PrimeField& field, Strategy strategy, const std::vector<UnknownArgument>& parameters)
      : reals(field, strategy), unknowns(reals, parameters) {}
};

class IdentityTest {
 public:
  IdentityTest(const Workload& workload, const Programs& programs, const UnknownInputs& inputs,
               const IdentityOptions& options, const std::stop_token& stop)
      : workload_(workload),
        programs_(programs),
        inputs_(inputs),
        options_(options),
        stop_(stop),
        seeds_(options.seed) {}

  Identity run() {
    constexpr double weakest_round = 0x1p-15;
    Identity first;
    for (Strategy strategy : strategies) {
      Identity found = run_round(strategy);
      if (strategy == strategies[0]) first = found;
      if (!found.obstacle.empty() && may_yield_to_strategy_) continue;
      if (!found.obstacle.empty()) break;
      // Any of the strategies might have been lucky.
      double bound = found.error_bound * strategies.size();
      while (found.obstacle.empty() && bound > options_.most_error) {
        if (!(found.error_bound < weakest_round)) return {"the expressions are of too high a degree"};
        found = run_round(strategy);
        bound *= found.error_bound;
      }
      found.error_bound = bound;
      return found;
    }
    return first;
  }

 private:
  // Returns why it did not run to its end, if so.
  Identity run_side(SideOnUnknowns& side, const Side& own) {
    try {
      RunningSide& running =
          side.running.emplace(programs_, side.options, limits_, stop_,
                               GlobalMemory(workload_, own, programs_, side.options), &side.unknowns, &side.unknowns);
      for (size_t buffer : inputs_.buffers)
        if (const Region& region = running.memory.buffer(buffer); region.buffer)
          side.unknowns.make_unknown(region, buffer);
      InexactCause cause = run_operations(running, workload_, own).inexact;
      return {cause.affects_all ? sformat("{} depends on {}", own.name, cause.text()) : ""};
    } catch (const Undecided& undecided) {
      return {sformat("{} {}", own.name, undecided.what())};
    } catch (const FaultError& error) {
      if (error.fault.kind == Fault::Kind::timed_out) return {"it takes longer than --proof-time", true};
      return {sformat("for some inputs {} may stop: {}", own.name, error.fault.message)};
    } catch (const std::bad_alloc&) {
      return {"memory ran out", true};
    }
  }

  // Says where they are not the same, if anywhere.
  std::string compare(SideOnUnknowns& a, SideOnUnknowns& b) {
    for (size_t index = 0; index < workload_.buffers.size(); ++index) {
      const Buffer& buffer = workload_.buffers[index];
      const Region& first = a.running->memory.buffer(index);
      const Region& second = b.running->memory.buffer(index);
      // No run gets this far if it writes a variable.
      if (buffer.role == Buffer::Role::scratch || buffer.is_variable || (!first.buffer && !second.buffer)) continue;
      if (!first.buffer || !second.buffer) {
        if (buffer.role == Buffer::Role::input) continue;
        return sformat("only one side is given {}", buffer.name);
      }
      auto offset = a.unknowns.first_mismatch(first, b.unknowns, second);
      if (!offset) continue;
      std::array losses = {a.unknowns.loss_at(first, *offset), b.unknowns.loss_at(second, *offset)};
      for (size_t side : {0, 1})
        if (!losses.at(side).empty()) return workload_.sides[side].name + " " + losses.at(side);
      may_yield_to_strategy_ = a.reals.depends_on_strategy() || b.reals.depends_on_strategy();
      return sformat("no known law turns one side's {} into the other's",
                     place_in(buffer, static_cast<int64_t>(*offset)));
    }
    return {};
  }

  // At one random point.
  Identity run_round(Strategy strategy) {
    may_yield_to_strategy_ = false;
    limits_ = {options_.limits.seconds - watch_.seconds(), options_.limits.steps};
    algebra::PrimeField field(seeds_.next());
    std::array<SideOnUnknowns, 2> sides = {SideOnUnknowns(field, strategy, inputs_.parameters[0]),
                                           SideOnUnknowns(field, strategy, inputs_.parameters[1])};
    std::array<Identity, 2> endings;
    parallel_for(2, [&](size_t side) { endings.at(side) = run_side(sides.at(side), workload_.sides[side]); });
    for (const Identity& ending : endings)
      if (!ending.obstacle.empty()) return ending;
    Identity found{compare(sides[0], sides[1])};
    found.error_bound = (sides[0].reals.exposure() + sides[1].reals.exposure()).error_bound();
    for (const SideOnUnknowns& side : sides) {
      found.readings.insert(side.unknowns.readings().begin(), side.unknowns.readings().end());
      found.may_miss_races |= side.running->has_partial_barriers;
    }
    return found;
  }

  const Workload& workload_;
  const Programs& programs_;
  const UnknownInputs& inputs_;
  const IdentityOptions& options_;
  const std::stop_token& stop_;
  Random seeds_;
  Stopwatch watch_;
  RunLimits limits_;
  bool may_yield_to_strategy_ = false;
};

}  // namespace

Identity test_identity(const Workload& workload, const Programs& programs, const UnknownInputs& inputs,
                       const IdentityOptions& options, const std::stop_token& stop) {
  check_invariants(workload);
  PTXLAB_ASSERT(workload.sides.size() == 2);
  return IdentityTest(workload, programs, inputs, options, stop).run();
}

}  // namespace ptxlab::cpu
