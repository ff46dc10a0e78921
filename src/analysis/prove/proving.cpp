// How a pair is proved equal.
//
// engine/symbolic turns the two kernels into a claim: a list of conditions, each of which would mean a difference or a
// race. An attempt makes one claim and has the solver show each condition impossible. There are two kinds of claim. One
// is about any thread at any size, with loops by induction or unrolled. The other follows every thread of one launch,
// which also works where threads cooperate.
//
// Whatever an attempt leaves out becomes a limit of its proof, and verdict_of() alone decides what the attempts add up
// to. A solver's counterexample counts only after both kernels have been run on it.
#include "analysis/prove/proving.hpp"

#include "base/error.hpp"

namespace ptxlab::prove {
namespace {

using smt::Outcome;
using symbolic::Claim;
using symbolic::GiveUp;
using symbolic::SymbolicInputs;
using term::Term;
using term::Terms;

constexpr int by_induction = 0;
constexpr int few_rounds = 3;
// Enough for a loop over the bits of a value.
constexpr int many_rounds = 66;

struct Proof {
  Strings limits;  // "for sizes up to 64M"; none if it covers every input, size and thread
  std::vector<Assumption> assumptions;
  bool cuts_loops = false;
};

struct Attempt {
  std::optional<Proof> proof;
  std::optional<Results> refutation;
  std::string obstacle;  // why there is neither
  std::string unrun;     // a counterexample that could not be run
  bool lacked_resources = false;
  bool timed_out = false;
  // These only steer the search.
  bool met_open_loop = false;  // one whose length depends on unknowns
  bool data_ends_a_loop = false;
  bool was_too_large = false;

  bool is_final() const { return refutation || (proof && proof->limits.empty()); }

  // Returns whether it holds.
  bool record(const ClaimChecker::CheckResult& result) {
    const Replayed& replayed = result.replayed;
    if (replayed.refutation) refutation = replayed.refutation;
    if (!replayed.obstacle.empty())
      unrun = sformat("the solver found an input on which {}, but it could not be run: {}", result.failure,
                      replayed.obstacle);
    lacked_resources |= replayed.lacked_resources;
    timed_out |= result.timed_out;
    if (!result.failure.empty()) obstacle = result.failure + ", though no run shows it";
    return result.holds;
  }
};

// A refutation wins. Otherwise a proof with no limits is `proved`, and any other proof is `bounded`. A counterexample
// that could not be run is a caveat, which makes the verdict `unknown` if there is no proof or a larger machine could
// run it.
Results verdict_of(const std::vector<Attempt>& attempts, double seconds) {
  const Proof* best = nullptr;
  std::string obstacle;
  std::vector<Caveat> unrun;
  auto weakness = [](const Proof& proof) { return std::pair(proof.limits.size(), proof.cuts_loops); };
  for (const Attempt& attempt : attempts) {
    if (attempt.refutation) return *attempt.refutation;
    if (attempt.proof && (!best || weakness(*attempt.proof) <= weakness(*best))) best = &*attempt.proof;
    if (!attempt.obstacle.empty()) obstacle = attempt.obstacle;
    if (!attempt.unrun.empty()) unrun = {{attempt.unrun}};
  }
  if (best && best->limits.empty())
    return {.verdict = ResultsVerdict::proved,
            .reason = "equal for every input, size and thread",
            .assumptions = best->assumptions};
  if (!unrun.empty() && (!best || std::ranges::any_of(attempts, &Attempt::lacked_resources))) return {.caveats = unrun};
  if (best)
    return {.verdict = ResultsVerdict::bounded,
            .reason = "equal for every input " + join(best->limits, " and "),
            .assumptions = best->assumptions,
            .caveats = unrun};
  if (std::ranges::any_of(attempts, &Attempt::timed_out))
    return {.reason = sformat("the solver did not finish in {:g} s (--proof-time)", seconds)};
  return {.reason = obstacle};
}

Terms indices_fit(const Claim& claim) {
  Terms facts;
  for (const auto& accesses : claim.accesses)
    for (const auto& access : accesses)
      facts.push_back(~access.guard | less(access.offset, (symbolic::largest_size + 1) * access.array->cell_bytes));
  return facts;
}

// A proof from assumptions that exclude every run would say nothing.
bool is_about_something(ClaimChecker& checker, const Claim& claim, Attempt& attempt) {
  Outcome outcome = checker.can_hold({claim.does_anything});
  attempt.timed_out |= outcome == Outcome::unknown;
  if (outcome == Outcome::impossible) attempt.obstacle = "no run that meets the assumptions stores anything";
  return outcome == Outcome::possible;
}

class Prover {
 public:
  Prover(const Setup& setup, const Plan& plan, smt::Solver& solver, const SizeLimits& limits, double seconds)
      : setup_(setup), plan_(plan), solver_(solver), limits_(limits), seconds_(seconds) {}

  // The strongest claim comes first.
  Results run(const std::vector<int64_t>& tested_sizes) {
    using semantics::Step;
    bool is_cooperative = either_program([](const semantics::Program& program) {
      return program.has(Step::Kind::barrier) || program.has(Step::Kind::warp_sync);
    });
    if (!is_cooperative) attempt([&] { return for_any_thread(by_induction); });
    bool has_open_loops = !attempts_.empty() && attempts_[0].met_open_loop;
    auto reads_grid = [&](size_t kernel) { return plan_.program(kernel).reads(semantics::slots::grid_size); };
    if (has_open_loops && reads_grid(0) != reads_grid(1)) attempt([&] { return for_any_thread(1, Grid::covers_data); });
    if (has_open_loops || attempts_.empty() || !attempts_[0].proof) attempt([&] { return for_launches(tested_sizes); });
    if (has_open_loops) attempt([&] { return for_any_thread(few_rounds); });
    if (std::ranges::any_of(attempts_, &Attempt::data_ends_a_loop))
      attempt([&] { return for_any_thread(many_rounds); });
    return verdict_of(attempts_, seconds_);
  }

 private:
  // A grid-stride loop equals a plain `if` only where the grid has a thread for every element.
  enum class Grid { any, covers_data };

  double seconds_left() const { return seconds_ - watch_.seconds(); }
  bool either_program(const auto& test) const { return test(plan_.program(0)) || test(plan_.program(1)); }

  void attempt(const auto& make) {
    if (seconds_left() > 0 && std::ranges::none_of(attempts_, &Attempt::is_final)) attempts_.push_back(make());
  }

  std::vector<Assumption> standing_assumptions(const SymbolicInputs& symbols, const Claim& claim) const {
    std::vector<Assumption> list = {
        {"no-alias", "the buffers do not overlap, are not null, and hold all that is accessed"},
        {"alignment", "they are aligned as cudaMalloc's are"}};
    if (!claim.alignments.empty()) list.push_back({"alignment", "the sizes and offsets leave vector accesses aligned"});
    if (either_program(std::mem_fn(&semantics::Program::has_fused_sums)))
      list.push_back({"contraction", "multiplies and adds are fused as in this machine code", false});
    if (claim.has_traps) list.push_back({"launch", "no assertion fails, and no integer is divided by zero", false});
    for (const Argument& argument : plan_.arguments) {
      if (symbolic::is_stated(argument)) list.push_back({"user", argument.name + " is " + argument.value, false});
    }
    for (size_t variable : symbols.initialised_variables())
      list.push_back({"launch", plan_.arguments[variable].name + " holds its initial value"});
    for (const auto& condition : setup_.assumed->conditions()) list.push_back({"user", condition.text, false});
    return list;
  }

  // A proof of one launch is about these values of the scalars alone.
  std::string fixed_scalars() const {
    Strings values;
    for (const Argument& argument : plan_.arguments)
      if (argument.kind == Argument::Kind::scalar && !argument.is_free && argument.name != argument.value)
        values.push_back(argument.name + " = " + argument.value);
    return values.empty() ? "" : ", with " + listed(values, SIZE_MAX);
  }

  std::string launch_text(const symbolic::ThreadIndices& thread) const {
    bool is_fixed = std::ranges::all_of(thread.grid, [](Term blocks) { return blocks.is_constant(); });
    bool has_size = std::ranges::any_of(
        plan_.arguments, [](const Argument& argument) { return argument.is_size && !symbolic::is_stated(argument); });
    return sformat("blocks of {} threads, in {}{}", join(plan_.kernels[0].block, "x"),
                   is_fixed ? "a grid of " + join(plan_.kernels[0].grid, "x") : "any grid of fewer than 2^31 threads",
                   has_size ? "; sizes from 0 to 2^31 - 1" : "");
  }

  Terms covering_grid(SymbolicInputs& symbols, const symbolic::ThreadIndices& thread) const {
    if (thread.grid[0].is_constant()) throw GiveUp("their loops do not correspond");
    Term threads = thread.grid[0] * thread.block_size[0];
    Terms facts = {less(threads, uint64_t{1} << 29)};
    for (size_t index = 0; index < plan_.arguments.size(); ++index)
      if (plan_.arguments[index].is_size)
        facts.push_back(~less(resize(threads, 64), resize(symbols.scalar(index), 64)));
    return facts;
  }

  Attempt for_any_thread(int rounds, Grid grid = Grid::any) const {
    Attempt made;
    try {
      SymbolicInputs symbols(plan_, setup_.assumed->conditions(), std::nullopt, seconds_left() / 2);
      Claim claim = claim_for_any_thread(symbols, rounds);
      made.met_open_loop = claim.has_induction;
      // Less of the time, where later attempts may need some.
      double share = claim.has_induction ? 0.6 : rounds == by_induction || rounds == many_rounds ? 0.9 : 0.3;
      ClaimChecker checker(setup_, solver_, symbols, claim, std::nullopt, seconds_left() * share);
      Proof proof{.assumptions = standing_assumptions(symbols, claim)};
      proof.assumptions.push_back({"launch", launch_text(*claim.thread)});
      if (grid == Grid::covers_data) {
        checker.assume(covering_grid(symbols, *claim.thread));
        proof.assumptions.push_back({"launch", "the grid has a thread for every element, and fewer than 2^29 in all"});
      }
      if (!check_any_thread(checker, claim, rounds, made, proof)) return made;
      proof.cuts_loops = checker.can_hold({claim.runs_on}) != Outcome::impossible;
      if (proof.cuts_loops) {
        if (grid == Grid::covers_data) return made;
        made.data_ends_a_loop =
            std::ranges::any_of(term::parts_of({claim.runs_on}), [](Term part) { return part.is(term::Op::read); });
        proof.limits.push_back(sformat("wherever no loop of the compiled code goes round more than {} times", rounds));
      }
      made.proof = std::move(proof);
    } catch (const GiveUp& reason) {
      made.met_open_loop |= either_program([](const semantics::Program& program) { return !program.loops.empty(); });
      made.obstacle = reason.what();
    }
    return made;
  }

  // Returns whether the claim holds. Where it takes an assumption against overflow, that is added to the proof.
  bool check_any_thread(ClaimChecker& checker, const Claim& claim, int rounds, Attempt& made, Proof& proof) const {
    int64_t limit = plan_.degree == 1 ? 1 << 26 : plan_.degree == 2 ? 1 << 15 : 1 << 10;
    Terms small_sizes = checker.sizes_up_to(limit);
    if (rounds > 1) small_sizes.push_back(less(claim.thread->grid[0] * claim.thread->block_size[0], (1 << 24) + 1));
    // A counterexample to an induction step need not be a state that any run reaches.
    bool replays = !claim.has_induction;

    auto conflicts =
        plan_.degree == 1 ? checker.check(claim.conflicts, false) : ClaimChecker::CheckResult{claim.conflicts.empty()};
    bool needs_small_sizes = !conflicts.holds;
    if (needs_small_sizes && !conflicts.timed_out) conflicts = checker.check(claim.conflicts, replays, small_sizes);
    if (made.record(conflicts)) checker.trust_blocks_to_be_apart();
    if (made.refutation || (!conflicts.holds && !replays)) return false;

    auto differences = checker.check(claim.differences, replays);
    bool needs_no_overflow = !differences.holds && !differences.timed_out && !claim.no_overflow.empty();
    if (needs_no_overflow) differences = checker.check(claim.differences, false, claim.no_overflow);
    if (!made.record(differences) && !made.refutation && !differences.timed_out && replays && !small_sizes.empty()) {
      needs_small_sizes = true;
      differences = checker.check(claim.differences, true, small_sizes);
      // Where both overflow, the compiler may have made something different of that in each.
      if (differences.holds &&
          !(limits_.both_overflow && checker.check(claim.differences, false, indices_fit(claim)).holds))
        proof.limits.push_back("for sizes up to " + short_count(limit));
    }
    if (needs_no_overflow) checker.assume(claim.no_overflow);
    if (!made.record(differences) || !made.record(conflicts) || !is_about_something(checker, claim, made)) return false;

    if (needs_small_sizes) {
      checker.assume(small_sizes);
      proof.assumptions.push_back(
          {"launch", sformat("sizes are at most {}{}, so that no index overflows", short_count(limit),
                             rounds > 1 ? " and threads at most 16M" : "")});
    }
    if (claim.strides || needs_no_overflow)
      proof.assumptions.push_back({"launch", "no counter that steps by the size of the grid overflows"});
    return true;
  }

  // Returns whether it holds.
  bool check_launch(int64_t n, Attempt& made, Proof& proof) const {
    // At a size that was not tested, a difference may only mean that a tile does not fit.
    bool replays = plan_.degree == 1 || !plan_.sizes.empty() || !plan_.ragged_sizes.empty();
    try {
      SymbolicInputs symbols(plan_, setup_.assumed->conditions(), n, seconds_left());
      Claim claim = claim_for_launch(symbols, n);
      ClaimChecker checker(setup_, solver_, symbols, claim, n, seconds_left());
      if (!made.record(checker.check(claim.conflicts, replays)) ||
          !made.record(checker.check(claim.differences, replays)) || !is_about_something(checker, claim, made))
        return false;
      proof.cuts_loops |= !claim.runs_on.is_constant(0);
      proof.assumptions = standing_assumptions(symbols, claim);
      return true;
    } catch (const GiveUp& reason) {
      made.obstacle = reason.what();
      made.was_too_large = dynamic_cast<const symbolic::TooLarge*>(&reason) != nullptr;
      return false;
    }
  }

  // The user's sizes, or else the smallest round one that has several blocks and then one that leaves a block ragged.
  std::vector<int64_t> sizes_to_prove(const std::vector<int64_t>& tested) const {
    if (!plan_.sizes.empty()) return plan_.sizes;
    if (plan_.degree > 1)
      return plan_.ragged_sizes.empty() ? std::vector<int64_t>{in_whole_tiles(plan_, 32)}
                                        : std::vector<int64_t>{32, 33};
    auto several = std::ranges::find_if(tested, [&](int64_t n) {
      return (n % 256 == 0 || plan_.ragged_sizes.empty()) && n <= 4096 &&
             std::ranges::all_of(plan_.kernels,
                                 [&](const KernelPlan& kernel) {
                                   return std::ranges::all_of(kernel.grid, symbolic::is_fixed) ||
                                          volume(evaluate_shape(kernel.grid, variables_at(plan_, n))) > 1;
                                 }) &&
             std::ranges::any_of(plan_.kernels, [&](const KernelPlan& kernel) {
               return volume(evaluate_shape(kernel.grid, variables_at(plan_, n))) > 1;
             });
    });
    std::vector<int64_t> sizes = {several == tested.end() ? in_whole_tiles(plan_, 256) : *several};
    if (std::ranges::count(tested, 1003) > 0) sizes.push_back(1003);
    return sizes;
  }

  Attempt for_launches(const std::vector<int64_t>& tested) const {
    Attempt made;
    Proof proof;
    Strings proved;
    for (int64_t n : sizes_to_prove(tested)) {
      if (check_launch(n, made, proof)) {
        proved.push_back(short_count(n));
        continue;
      }
      // Only a further size of our own choosing may be left out, and only for its size.
      if (proved.empty() || !plan_.sizes.empty() || !made.was_too_large) return made;
      break;
    }
    proof.assumptions.push_back({"launch", "the launch is the one listed, at n = " + listed(proved)});
    proof.limits = {"of the launch at n = " + listed(proved) + fixed_scalars()};
    if (proof.cuts_loops)
      proof.limits.push_back(
          sformat("wherever data makes no loop go round more than {} times", symbolic::rounds_in_a_launch));
    made.proof = std::move(proof);
    return made;
  }

  const Setup& setup_;
  const Plan& plan_;
  smt::Solver& solver_;
  const SizeLimits& limits_;
  double seconds_;
  Stopwatch watch_;
  std::vector<Attempt> attempts_;
};

}  // namespace

Results prove_results(const Setup& setup, const Plan& plan, smt::Solver& solver, const std::vector<int64_t>& sizes,
                      const SizeLimits& limits, double seconds) {
  PTXLAB_ASSERT(plan.kernels.size() == 2 && setup.interpreter && setup.assumed);
  return Prover(setup, plan, solver, limits, seconds).run(sizes);
}

bool differ_only_in_sums(const Plan& plan, int64_t n) {
  std::vector<symbolic::Condition> none;
  try {
    SymbolicInputs symbols(plan, none, n, 2, term::Graph::Form::real_sums);
    Claim claim = claim_for_launch(symbols, n);
    return claim.runs_on.is_constant(0) && claim.does_anything.is_constant(1) && claim.conflicts.empty() &&
           std::ranges::all_of(claim.differences, [](const symbolic::Obligation& difference) {
             return difference.condition.is_constant(0);
           });
  } catch (const GiveUp&) {
    return false;
  }
}

}  // namespace ptxlab::prove
