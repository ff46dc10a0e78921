// Tries the strongest claim first: any thread at any size, with loops by induction; then with loops unrolled; then
// every thread of a few launches.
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

constexpr int few_rounds = 3;
// Enough for a loop over the bits of a value.
constexpr int many_rounds = 66;

Terms indices_fit(const Claim& claim) {
  Terms facts;
  for (const auto& accesses : claim.accesses)
    for (const auto& access : accesses)
      facts.push_back(~access.guard | less(access.offset, (symbolic::largest_size + 1) * access.array->cell_bytes));
  return facts;
}

class Prover {
 public:
  Prover(const Setup& setup, const Plan& plan, smt::Solver& solver, double seconds)
      : setup_(setup), plan_(plan), programs_{&plan.program(0), &plan.program(1)}, solver_(solver), seconds_(seconds) {}

  Results run(const std::vector<int64_t>& sizes) {
    bool is_cooperative = std::ranges::any_of(programs_, [](const semantics::Program* program) {
      return program->has(semantics::Step::Kind::barrier) || program->has(semantics::Step::Kind::warp_sync);
    });
    if (!is_cooperative) try_any_thread(0, false);
    auto reads_grid = [&](size_t kernel) { return programs_.at(kernel)->reads(semantics::slots::grid_size); };
    if (has_open_loops_ && reads_grid(0) != reads_grid(1)) try_any_thread(1, true);
    if (has_open_loops_ || best_.verdict == ResultsVerdict::unknown) try_launches(sizes);
    if (has_open_loops_) try_any_thread(few_rounds, false);
    if (data_ends_loops_) try_any_thread(many_rounds, false);
    if (best_.verdict != ResultsVerdict::unknown) return best_;
    return {.reason =
                has_timed_out_ ? sformat("the solver did not finish in {:g} s (--proof-time)", seconds_) : failure_};
  }

 private:
  double seconds_left() const { return seconds_ - watch_.seconds(); }
  bool is_settled() const {
    return best_.verdict != ResultsVerdict::unknown && best_.verdict != ResultsVerdict::bounded;
  }

  // Returns whether it holds.
  bool note(const ClaimChecker::CheckResult& result) {
    if (result.refutation) best_ = *result.refutation;
    has_timed_out_ |= result.timed_out;
    if (!result.failure.empty()) failure_ = result.failure + ", though no run shows it";
    return result.holds;
  }

  std::vector<Assumption> standing_assumptions(const Claim& claim) const {
    std::vector<Assumption> list = {
        {"no-alias", "the buffers do not overlap, are not null, and hold all that is accessed"},
        {"alignment", "they are aligned as cudaMalloc's are"}};
    if (!claim.alignments.empty()) list.push_back({"alignment", "the sizes and offsets leave vector accesses aligned"});
    if (programs_[0]->has_fused_sums || programs_[1]->has_fused_sums)
      list.push_back({"contraction", "multiplies and adds are fused as in this machine code", false});
    if (claim.has_traps) list.push_back({"launch", "no assertion fails, and no integer is divided by zero", false});
    for (const Argument& argument : plan_.arguments) {
      if (argument.kind == Argument::Kind::scalar && argument.is_given && !argument.is_size)
        list.push_back({"user", argument.name + " is " + argument.value, false});
      if (argument.kind == Argument::Kind::variable &&
          (argument.is_private || (argument.fill == FillKind::initial && is_initialised(argument))))
        list.push_back({"launch", argument.name + " holds its initial value"});
    }
    for (const auto& condition : setup_.assumed->conditions()) list.push_back({"user", condition.text, false});
    return list;
  }

  bool is_initialised(const Argument& argument) const {
    for (size_t kernel : {0, 1})
      for (const auto& binding : plan_.kernels[kernel].bindings)
        for (const auto& object : programs_.at(kernel)->objects)
          if (&plan_.arguments[binding.argument] == &argument && object.symbol == binding.variable &&
              !object.initial.empty())
            return true;
    return false;
  }

  // A proof from assumptions that exclude every run would say nothing.
  bool is_about_something(ClaimChecker& checker, const Claim& claim) {
    Outcome outcome = checker.can_hold({claim.does_anything});
    has_timed_out_ |= outcome == Outcome::unknown;
    if (outcome == Outcome::impossible) failure_ = "no run that meets the assumptions stores anything";
    return outcome == Outcome::possible;
  }

  std::string launch_text(const symbolic::ThreadIndices& thread) const {
    bool is_fixed = std::ranges::all_of(thread.grid, [](Term blocks) { return blocks.is_constant(); });
    bool has_size = std::ranges::any_of(plan_.arguments, &Argument::is_size);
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

  void try_any_thread(int rounds, bool covers) {
    if (is_settled() || seconds_left() <= 0) return;
    try {
      SymbolicInputs symbols(plan_, setup_.assumed->conditions(), std::nullopt, seconds_left() / 2);
      Claim claim = claim_for_any_thread(symbols, rounds);
      has_open_loops_ |= claim.has_induction;
      check_any_thread(symbols, claim, rounds, covers);
    } catch (const GiveUp& reason) {
      has_open_loops_ |= !programs_[0]->loops.empty() || !programs_[1]->loops.empty();
      failure_ = reason.what();
    }
  }

  void check_any_thread(SymbolicInputs& symbols, const Claim& claim, int rounds, bool covers) {
    ClaimChecker checker(setup_, solver_, symbols, claim, std::nullopt,
                         seconds_left() * (!has_open_loops_ || rounds == many_rounds ? 0.9
                                           : rounds == 0                             ? 0.6
                                                                                     : 0.3));
    std::vector<Assumption> assumptions = standing_assumptions(claim);
    assumptions.push_back({"launch", launch_text(*claim.thread)});
    if (covers) {
      checker.assume(covering_grid(symbols, *claim.thread));
      assumptions.push_back({"launch", "the grid has a thread for every element, and fewer than 2^29 in all"});
    }
    uint64_t limit = plan_.degree == 1 ? 1 << 26 : plan_.degree == 2 ? 1 << 15 : 1 << 10;
    Terms modest = checker.sizes_up_to(limit);
    if (rounds > 1) modest.push_back(less(claim.thread->grid[0] * claim.thread->block_size[0], (1 << 24) + 1));
    Assumption is_modest{
        "launch", sformat("sizes are at most {}{}, so that no index overflows",
                          short_count(static_cast<int64_t>(limit)), rounds > 1 ? " and threads at most 16M" : "")};
    bool replays = !claim.has_induction;

    ClaimChecker::CheckResult conflicts =
        plan_.degree == 1 ? checker.check(claim.conflicts, false) : ClaimChecker::CheckResult{claim.conflicts.empty()};
    bool needs_modesty = !conflicts.holds;
    if (needs_modesty && !conflicts.timed_out) conflicts = checker.check(claim.conflicts, replays, modest);
    if (note(conflicts)) checker.trust_blocks_to_be_apart();
    if (is_settled() || (!conflicts.holds && !replays)) return;

    ClaimChecker::CheckResult differences = checker.check(claim.differences, replays);
    bool needs_no_overflow = !differences.holds && !differences.timed_out && !claim.no_overflow.empty();
    if (needs_no_overflow) differences = checker.check(claim.differences, false, claim.no_overflow);
    Strings bounds;
    if (!note(differences) && !is_settled() && !differences.timed_out && replays && !modest.empty()) {
      needs_modesty = true;
      differences = checker.check(claim.differences, true, modest);
      // Signed overflow is undefined, and the compiler may have made something different of it in each kernel.
      if (differences.holds && !checker.check(claim.differences, false, indices_fit(claim)).holds)
        bounds.push_back(sformat("for sizes up to {}", short_count(static_cast<int64_t>(limit))));
    }
    if (needs_no_overflow) checker.assume(claim.no_overflow);
    if (!note(differences) || !note(conflicts) || !is_about_something(checker, claim)) return;

    if (needs_modesty) {
      checker.assume(modest);
      assumptions.push_back(is_modest);
    }
    if (claim.strides || needs_no_overflow)
      assumptions.push_back({"launch", "no counter that steps by the size of the grid overflows"});
    if (checker.can_hold({claim.runs_on}) != Outcome::impossible) {
      if (covers) return;
      data_ends_loops_ = rounds == few_rounds && std::ranges::any_of(term::parts_of({claim.runs_on}),
                                                                     [](Term part) { return part.is(term::Op::read); });
      bounds.push_back(sformat("wherever no loop of the compiled code goes round more than {} times", rounds));
    }
    if (!bounds.empty() && best_.verdict == ResultsVerdict::bounded && !cuts_loops_) return;
    best_ = {.verdict = bounds.empty() ? ResultsVerdict::proved : ResultsVerdict::bounded,
             .reason = bounds.empty() ? "equal for every input, size and thread"
                                      : "equal for every input " + join(bounds, " and "),
             .assumptions = std::move(assumptions)};
  }

  // Returns the assumptions if it holds.
  std::optional<std::vector<Assumption>> try_launch(int64_t n, bool replays) {
    try {
      SymbolicInputs symbols(plan_, setup_.assumed->conditions(), n, seconds_left());
      Claim claim = claim_for_launch(symbols, n);
      ClaimChecker checker(setup_, solver_, symbols, claim, n, seconds_left());
      if (!note(checker.check(claim.conflicts, replays)) || !note(checker.check(claim.differences, replays)) ||
          !is_about_something(checker, claim))
        return std::nullopt;
      cuts_loops_ |= !claim.runs_on.is_constant(0);
      return standing_assumptions(claim);
    } catch (const GiveUp& reason) {
      failure_ = reason.what();
      was_too_large_ = dynamic_cast<const symbolic::TooLarge*>(&reason) != nullptr;
      return std::nullopt;
    }
  }

  int64_t blocks_at(int64_t n) const { return volume(evaluate_shape(plan_.kernels[0].grid, variables_at(plan_, n))); }

  // The user's sizes, or else the smallest round one that has several blocks and then one that leaves a block ragged.
  std::vector<int64_t> sizes_to_prove(const std::vector<int64_t>& tested) const {
    if (!plan_.sizes.empty()) return plan_.sizes;
    if (plan_.degree > 1) return plan_.ragged_sizes.empty() ? std::vector<int64_t>{32} : std::vector<int64_t>{32, 33};
    auto several =
        std::ranges::find_if(tested, [&](int64_t n) { return n % 256 == 0 && n <= 4096 && blocks_at(n) > 1; });
    std::vector<int64_t> sizes = {several == tested.end() ? 256 : *several};
    if (std::ranges::count(tested, 1003) > 0) sizes.push_back(1003);
    return sizes;
  }

  void try_launches(const std::vector<int64_t>& tested) {
    if (is_settled() || seconds_left() <= 0) return;
    std::vector<Assumption> assumptions;
    Strings proved;
    for (int64_t n : sizes_to_prove(tested)) {
      // At a size that was not tested, a difference may only mean that a tile does not fit.
      auto found = try_launch(n, plan_.degree == 1 || !plan_.sizes.empty() || !plan_.ragged_sizes.empty());
      if (!found && (proved.empty() || !plan_.sizes.empty() || is_settled() || !was_too_large_)) return;
      if (!found) break;
      assumptions = std::move(*found);
      proved.push_back(short_count(n));
    }
    assumptions.push_back({"launch", sformat("the launch is the one listed, at n = {}", listed(proved))});
    best_ = {.verdict = ResultsVerdict::bounded,
             .reason = sformat("equal for every input of the launch at n = {}{}", listed(proved),
                               cuts_loops_ ? sformat(", wherever data makes no loop go round more than {} times",
                                                     symbolic::rounds_in_a_launch)
                                           : ""),
             .assumptions = std::move(assumptions)};
  }

  const Setup& setup_;
  const Plan& plan_;
  std::array<const semantics::Program*, 2> programs_;
  smt::Solver& solver_;
  double seconds_;
  Stopwatch watch_;
  Results best_;
  std::string failure_;
  bool was_too_large_ = false;
  bool has_timed_out_ = false;
  bool has_open_loops_ = false;
  bool data_ends_loops_ = false;
  bool cuts_loops_ = false;
};

}  // namespace

Results prove_results(const Setup& setup, const Plan& plan, smt::Solver& solver, const std::vector<int64_t>& sizes,
                      double seconds) {
  return Prover(setup, plan, solver, seconds).run(sizes);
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
