// Two sums of a thousand terms are beyond a solver, even when each term of one plainly equals a term of the other.
// Parts that agree on sample inputs are put to the solver in pairs, and merged if they are equal; the sums then become
// one term. The question is the same for each element, so it is answered once. Where a pair is not equal, the input
// that shows it may well show that the whole is not.
#include <algorithm>

#include "analysis/prove/proving.hpp"
#include "base/error.hpp"
#include "engine/smt/solver.hpp"
#include "engine/symbolic/claim.hpp"
#include "model/term/build.hpp"

namespace ptxlab::prove {
namespace {

struct Swept {
  term::Term condition;
  std::optional<smt::Answer> example;  // that makes it true
};

using smt::Outcome;
using term::Op;
using term::Term;

constexpr size_t largest_part = 200;
constexpr size_t most_candidates = 4;
constexpr int most_trials = 16;

class Sweeper {
 public:
  Sweeper(Term condition, const std::function<smt::Answer(Term)>& ask)
      : condition_(condition), ask_(ask), parts_(term::parts_of({condition})), samples_(symbolic::samples_of(parts_)) {}

  Swept run() {
    size_t index = 0;
    Term smaller = term::substitute({condition_}, [&](Term part, const term::Operands& operands) {
      return remade(part, operands, samples_[index++]);
    })[0];
    return {smaller, example_};
  }

 private:
  Term remade(Term part, term::Operands operands, const std::vector<uint64_t>& sample) {
    size_t size = 1;
    for (int i = 0; i < operand_count(part->op) && !part.is(Op::read); ++i) {
      size += sizes_[part[i]];
      auto alike = alike_as_floats_.find({operands.at(i), part->format});
      if (part->takes_floats() && alike != alike_as_floats_.end()) operands.at(i) = alike->second;
    }
    sizes_[part] = std::min(size, largest_part);
    Term made = operands == part->operands ? part : part->graph->make(*part, operands);
    bool varies = std::ranges::count(sample, sample[0]) < std::ssize(sample);
    if (size >= largest_part || part.bits() == 1 || !varies || example_) return made;
    term::Terms& candidates = candidates_[{part.bits(), sample}];
    if (std::ranges::count(candidates, made) > 0) return made;
    for (Term candidate : candidates)
      if (are_equal(candidate, made)) return candidate;
    if (candidates.size() < most_candidates) candidates.push_back(made);
    return made;
  }

  bool are_equal(Term first, Term made) {
    smt::Answer answer = ask_(~symbolic::are_alike(first, made));
    if (answer.outcome != Outcome::possible) return answer.outcome == Outcome::impossible;
    Term computed = first->gives_float() ? first : made;
    if (computed->gives_float() &&
        ask_(~term::FloatOps{computed->result_format()}.same(first, made)).outcome == Outcome::impossible)
      alike_as_floats_[{made, computed->result_format()}] = first;
    else if (++trials_ <= most_trials)
      try_on_the_whole(std::move(answer));
    return false;
  }

  // Every other input is as low as it can be.
  void try_on_the_whole(smt::Answer answer) {
    for (Term input : parts_)
      if (input.is(Op::read) || input.is(Op::variable)) answer.values.try_emplace(input, input->range.low);
    if (term::values_of({condition_}, [&](Term input, uint64_t) { return answer.values[input]; })[0] != 0)
      example_ = std::move(answer);
  }

  Term condition_;
  const std::function<smt::Answer(Term)>& ask_;
  term::Terms parts_;
  std::vector<std::vector<uint64_t>> samples_;
  std::map<std::pair<int, std::vector<uint64_t>>, term::Terms> candidates_;
  std::map<std::pair<Term, Format>, Term> alike_as_floats_;  // equal but for which NaN they are
  term::TermMap<size_t> sizes_;                              // as trees
  std::optional<smt::Answer> example_;
  int trials_ = 0;
};

// Makes a large condition smaller by proving small parts of it equal. `ask` says whether a condition can hold.
Swept sweep(Term condition, const std::function<smt::Answer(Term)>& ask) { return Sweeper(condition, ask).run(); }

}  // namespace

using smt::Outcome;
using term::Term;
using term::Terms;

ClaimChecker::ClaimChecker(const Setup& setup, smt::Solver& solver, symbolic::SymbolicInputs& symbols,
                           const symbolic::Claim& claim, std::optional<int64_t> n, double seconds)
    : setup_(setup), solver_(solver), symbols_(symbols), claim_(claim), n_(n), seconds_(seconds), facts_(claim.facts) {
  assume(claim.alignments);
}

smt::Answer ClaimChecker::ask(Terms conditions, double share) {
  if (std::ranges::any_of(conditions, [](Term condition) { return condition.is_constant(0); }))
    return {Outcome::impossible};
  auto add = [&](const Terms& more) { conditions.insert(conditions.end(), more.begin(), more.end()); };
  add(facts_);
  add(symbols_.facts_about(conditions));
  add(symbolic::arithmetic_lemmas(conditions));
  if (watch_.seconds() > seconds_) return {};
  return solver_.solve(conditions, (seconds_ - watch_.seconds()) * share);
}

Terms ClaimChecker::sizes_up_to(uint64_t limit) const {
  Terms facts;
  for (size_t index = 0; index < symbols_.plan().arguments.size(); ++index)
    if (symbols_.plan().arguments[index].is_size) facts.push_back(less(symbols_.scalar(index), limit + 1));
  return facts;
}

// The solver's first answer is apt to be in some far block. One in a small launch is quicker to run and to read.
Replayed ClaimChecker::refute(const symbolic::Obligation& broken, const Terms& conditions, const smt::Answer& answer) {
  auto run = [&](const smt::Answer& found) {
    Counterexample example{symbols_, claim_, broken, found.values, n_};
    if (blocks_are_apart_)
      example.is_impossible = [&](const Terms& asked) { return can_hold(asked) == Outcome::impossible; };
    return replay(setup_, example);
  };
  if (!claim_.thread) return run(answer);
  const Plan& plan = symbols_.plan();
  for (uint64_t limit :
       plan.degree == 1 ? std::array<uint64_t, 2>{1 << 10, 1 << 19} : std::array<uint64_t, 2>{64, 512}) {
    Terms small = conditions;
    for (size_t index = 0; index < plan.arguments.size(); ++index) {
      Term scalar = symbols_.scalar(index);
      if (!scalar || plan.arguments[index].is_free || is_float(plan.arguments[index].element.fields[0].type) ||
          scalar.is_constant() || scalar.bits() < 32)
        continue;
      small.push_back(less(scalar, limit + 1));
      if (plan.arguments[index].is_size) small.push_back(~equal(scalar, 0));
    }
    for (size_t axis = 0; axis < 3; ++axis)
      if (Term blocks = claim_.thread->grid.at(axis); !blocks.is_constant())
        small.push_back(less(blocks, limit / claim_.thread->block_size.at(axis) + 2));
    smt::Answer found = ask(small, 0.5);
    if (found.outcome == Outcome::possible) return run(found);
  }
  // Let the data end with the block in question.
  Terms snug = conditions;
  Term end = (claim_.thread->block[0] + 1) * claim_.thread->block_size[0];
  for (size_t index = 0; index < plan.arguments.size(); ++index)
    if (plan.arguments[index].is_size) snug.push_back(~less(resize(end, 64), resize(symbols_.scalar(index), 64)));
  smt::Answer found = ask(snug, 0.2);
  return run(found.outcome == Outcome::possible ? found : answer);
}

ClaimChecker::CheckResult ClaimChecker::check(const symbolic::Obligations& obligations, bool replays,
                                              const Terms& also) {
  bool is_of_values = &obligations == &claim_.differences;
  for (const auto& obligation : obligations) {
    Terms conditions = also;
    if (watch_.seconds() > seconds_) return {.timed_out = true};
    PTXLAB_ASSERT(obligation.condition.bits() == 1);
    conditions.push_back(obligation.condition);
    // Most questions are easy as they stand.
    smt::Answer answer = !is_of_values || term::parts_of({obligation.condition}).size() < 80
                             ? ask(conditions, is_of_values ? 0.15 : 0.9)
                             : smt::Answer{};
    if (answer.outcome == Outcome::unknown && is_of_values) {
      Swept swept = sweep(obligation.condition, [&](Term part) { return ask({part}, 0.1); });
      conditions.back() = swept.condition;
      answer = swept.example ? *swept.example : ask(conditions, 0.9);
    }
    if (answer.outcome == Outcome::impossible) continue;
    if (answer.outcome == Outcome::unknown) return {.timed_out = true};
    return {.failure = obligation.failure, .replayed = replays ? refute(obligation, conditions, answer) : Replayed{}};
  }
  return {true};
}

}  // namespace ptxlab::prove
