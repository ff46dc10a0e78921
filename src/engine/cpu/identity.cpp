#include "engine/cpu/identity.hpp"

#include "base/random.hpp"
#include "engine/cpu/unknowns.hpp"

namespace ptxlab::cpu {
namespace {

using algebra::Strategy;

constexpr std::array strategies = {Strategy::usual, Strategy::eager, Strategy::plain, Strategy::by_cases};

// One side, and what it leaves in memory.
struct SideOnUnknowns {
  algebra::Reals reals;
  Unknowns unknowns;
  RunOptions options{.wants_contents = false};
  std::optional<RunningSide> running;

  SideOnUnknowns(const algebra::PrimeField& field, Strategy strategy, const std::vector<UnknownArgument>& parameters,
                 bool is_over_reals)
      : reals(field, strategy), unknowns(reals, parameters, is_over_reals) {}
};

using GridCuts = std::optional<std::array<GridCut, 2>>;

// What host code did that a run on unknowns would not follow, if anything.
std::string obstacle_in_host_code(const Workload& workload, const Side& side) {
  if (side.host.fault) return "may stop: " + side.host.fault->message;
  if (side.host.waits_for_results > 0) return "reads the device's memory on the host";
  if (side.host.overlaps_streams()) return "has streams that run at once";
  for (const Operation& operation : side.operations) {
    const auto* copy = std::get_if<Copy>(&operation);
    const auto* fill = std::get_if<Fill>(&operation);
    if (!copy && !fill) continue;
    if (const Buffer& target = workload.buffers[copy ? copy->to.buffer : fill->to.buffer];
        target.is_variable && target.role != Buffer::Role::scratch)
      return "sets the variable " + target.name;
  }
  return {};
}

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
    for (const Side& side : workload_.sides)
      if (std::string obstacle = obstacle_in_host_code(workload_, side); !obstacle.empty())
        return {side.name + " " + obstacle};
    for (const auto& cuts : ways_to_cut(workload_, programs_))
      if (Identity found = try_strategies(cuts); found.obstacle.empty() || found.is_too_large) return found;
    return try_strategies(std::nullopt);
  }

 private:
  Identity try_strategies(const GridCuts& cuts) {
    constexpr double weakest_round = 0x1p-15;
    Identity first;
    for (Strategy strategy : strategies) {
      if (strategy == Strategy::by_cases && !may_yield_to_cases_) break;
      Identity found = run_round(strategy, cuts);
      if (strategy == strategies[0]) first = found;
      if (!found.obstacle.empty() && may_yield_to_strategy_) continue;
      if (!found.obstacle.empty()) break;
      // Any of the strategies might have been lucky.
      double bound = found.error_bound * strategies.size();
      while (found.obstacle.empty() && bound > options_.most_error) {
        if (!(found.error_bound < weakest_round)) return {"the expressions are of too high a degree"};
        found = run_round(strategy, cuts);
        bound *= found.error_bound;
      }
      found.error_bound = bound;
      return found;
    }
    return first;
  }

  // Returns why it did not run to its end, if so.
  Identity run_side(SideOnUnknowns& side, const Side& own, const std::optional<Shape>& part,
                    const std::stop_token& stop) {
    try {
      RunningSide& running =
          side.running.emplace(programs_, side.options, limits_, stop,
                               GlobalMemory(workload_, own, programs_, side.options), &side.unknowns, &side.unknowns);
      running.first_blocks = part;
      for (size_t buffer = 0; buffer < workload_.buffers.size(); ++buffer) {
        const Region& region = running.memory.buffer(buffer);
        if (!region.buffer) continue;
        if (region.buffer->role == Buffer::Role::scratch && region.buffer->is_poisoned)
          side.unknowns.fill(region.data, region.size, side.unknowns.undefined());
        else if (std::ranges::count(inputs_.buffers, buffer) > 0)
          side.unknowns.make_unknown(region, buffer);
      }
      InexactCause cause = run_operations(running, workload_, own).inexact;
      return {cause.affects_all ? sformat("{} depends on {}", own.name, cause.text()) : ""};
    } catch (const Undecided& undecided) {
      return {sformat("{} {}", own.name, undecided.what())};
    } catch (const FaultError& error) {
      if (error.fault.kind == Fault::Kind::timed_out) return {"it takes longer than --proof-time", true};
      return {sformat("for some inputs {} may stop: {}", own.name, error.fault.message)};
    } catch (const Cancelled&) {
      if (stop_.stop_requested()) throw;
      return {};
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
      may_yield_to_cases_ |= a.reals.may_yield_to_cases() || b.reals.may_yield_to_cases();
      return sformat("no known law turns one side's {} into the other's",
                     place_in(buffer, static_cast<int64_t>(*offset)));
    }
    return {};
  }

  // At one random point.
  Identity run_round(Strategy strategy, const GridCuts& cuts) {
    may_yield_to_strategy_ = false;
    limits_ = {options_.limits.seconds - watch_.seconds(), options_.limits.steps};
    bool is_over_reals = std::ranges::all_of(
        programs_, [](const auto& each) { return each.second->arithmetic == semantics::Arithmetic::as_meant; });
    algebra::PrimeField field(seeds_.next());
    std::array<SideOnUnknowns, 2> sides = {SideOnUnknowns(field, strategy, inputs_.parameters[0], is_over_reals),
                                           SideOnUnknowns(field, strategy, inputs_.parameters[1], is_over_reals)};
    std::array<Identity, 2> endings;
    Footprints footprints(workload_, inputs_.buffers, cuts ? (*cuts)[0].counts : Shape{});
    std::stop_source stopper;
    std::stop_callback on_stop(stop_, [&] { stopper.request_stop(); });
    parallel_for(2, [&](size_t side) {
      if (cuts) sides.at(side).unknowns.stand_for_all_parts(cuts->at(side), footprints, side);
      endings.at(side) = run_side(sides.at(side), workload_.sides[side],
                                  cuts ? std::optional(cuts->at(side).part) : std::nullopt, stopper.get_token());
      // Why a cut fails is never shown, so the other side need not go on to find its own reason.
      if (cuts && !endings.at(side).obstacle.empty()) stopper.request_stop();
    });
    for (const Identity& ending : endings)
      if (!ending.obstacle.empty()) return ending;
    if (!footprints.are_parts_apart()) return {"the parts of the grid meet"};
    Identity found{.obstacle = compare(sides[0], sides[1]), .was_cut = cuts.has_value()};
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
  bool may_yield_to_cases_ = false;
};

}  // namespace

Identity test_identity(const Workload& workload, const Programs& programs, const UnknownInputs& inputs,
                       const IdentityOptions& options, const std::stop_token& stop) {
  check_invariants(workload);
  PTXLAB_ASSERT(workload.sides.size() == 2);
  return IdentityTest(workload, programs, inputs, options, stop).run();
}

}  // namespace ptxlab::cpu
