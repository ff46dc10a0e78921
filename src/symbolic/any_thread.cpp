// Threads that do not communicate can be taken one at a time: if no two threads of a kernel conflict, and any one
// thread leaves memory the same in both kernels, then so does the launch.
#include "support/format.hpp"
#include "symbolic/claim.hpp"
#include "symbolic/induction.hpp"

namespace ptxlab::symbolic {
namespace {

Identity any_thread(World& world) {
  const launch::Plan& plan = world.plan();
  const auto& [a, b] = std::tie(plan.kernels[0], plan.kernels[1]);
  if (a.grid != b.grid || a.block != b.block) throw GiveUp("their launches differ");
  launch::Variables small = variables_at(plan, 1);
  if (!std::ranges::all_of(a.block, is_fixed) || !is_fixed(a.shared) || !is_fixed(b.shared))
    throw GiveUp("the block depends on n");
  Identity identity{.block_size = launch::evaluate_shape(a.block, small),
                    .shared_bytes = static_cast<int64_t>(launch::evaluate(a.shared, small))};

  launch::Shape fewest = launch::evaluate_shape(a.grid, small);

  term::Graph& graph = world.graph();
  for (size_t axis = 0; axis < 3; ++axis) {
    auto threads = static_cast<uint64_t>(identity.block_size.at(axis));
    bool is_known = axis >= a.grid.size() || is_fixed(a.grid[axis]);
    uint64_t most = is_known ? fewest.at(axis) : axis == 0 ? largest_size / threads : 65535;
    identity.thread.at(axis) = graph.variable(sformat("%tid.{}", axis), 32, {0, threads - 1});
    identity.block.at(axis) = graph.variable(sformat("%ctaid.{}", axis), 32, {0, most - 1});
    identity.grid.at(axis) = graph.variable(sformat("%nctaid.{}", axis), 32, {is_known ? most : 1, most});
  }
  return identity;
}

Term run_alone(Trace& trace, LoopPolicy& loops, Identity identity, std::vector<Access>& accesses) {
  const launch::Plan& plan = trace.world.plan();
  identity.shared_bytes =
      static_cast<int64_t>(launch::evaluate(plan.kernels[trace.kernel].shared, variables_at(plan, 1)));
  trace.on_access = [&](const Access& access) { accesses.push_back(access); };
  Thread thread(trace, loops, identity);
  if (thread.run()) throw GiveUp("their threads work together");
  return thread.exits();
}

// An atomic stands for its share of a total only if the other kernel adds to that total in the same way.
void require_like_atomics(const Claim& claim) {
  for (size_t kernel : {0, 1})
    for (const Access& atomic : claim.accesses.at(kernel))
      for (const auto& accesses : claim.accesses)
        for (const Access& other : accesses)
          if (atomic.step->order == semantics::Order::atomic && atomic.value && other.array == atomic.array &&
              atomic.clashes_with(other))
            throw GiveUp("the order of the atomics on " + atomic.array->label + " may matter");
}

std::optional<Claim> attempt(World& world, const Identity& identity, int rounds, Induction& induction) {
  Claim claim{.thread = identity};
  LoopPolicy unrolling(rounds);
  induction.start_run();
  Trace a(world, 0);
  Trace b(world, 1);
  Term exits = run_alone(a, rounds == 0 ? induction : unrolling, identity, claim.accesses[0]);
  run_alone(b, rounds == 0 ? induction : unrolling, identity, claim.accesses[1]);
  if (induction.refine()) return std::nullopt;
  claim.has_induction = induction.is_needed();
  require_like_atomics(claim);
  induction.require_same_rounds({&a, &b}, claim.differences);
  require_same_results({&a, &b}, claim.has_induction ? exits : exits.like(1), claim.differences);
  claim.runs_on = a.runs_on | b.runs_on;
  claim.has_traps = !a.traps.is_constant(0);
  claim.does_anything = exits.like(0);
  for (const Access& access : claim.accesses[0])
    if (access.value && access.array->argument) claim.does_anything = claim.does_anything | access.guard;
  claim.does_anything = claim.does_anything & ~claim.runs_on & ~a.traps;
  for (size_t axis = 0; axis < 3; ++axis) claim.facts.push_back(less(identity.block.at(axis), identity.grid.at(axis)));
  for (const Trace* trace : {&a, &b})
    claim.alignments.insert(claim.alignments.end(), trace->alignments.begin(), trace->alignments.end());
  claim.no_overflow = induction.indices_stay_in_range(identity.grid[0]);
  // With a fixed grid the stride is a constant, and the multiples are those of 1.
  Terms multiples =
      induction.multiples_of(identity.grid[0].is_constant() ? exits->graph->constant(32, 1) : identity.grid[0]);
  for (size_t kernel : {0, 1})
    require_no_conflict(world, kernel, identity, claim.accesses.at(kernel), multiples, claim);
  return claim;
}

}  // namespace

Claim claim_for_any_thread(World& world, int rounds) {
  Identity identity = any_thread(world);
  Induction induction(world);
  for (;;) {
    try {
      if (auto claim = attempt(world, identity, rounds, induction)) return std::move(*claim);
    } catch (const Restart&) {
      world.count_steps(1000);
    }
  }
}

}  // namespace ptxlab::symbolic
