#include "prove/judge.hpp"

#include "prove/sweep.hpp"

namespace ptxlab::prove {

using smt::Outcome;
using term::Term;
using term::Terms;

Judge::Judge(const Setup& setup, smt::Solver& solver, symbolic::World& world, const symbolic::Claim& claim,
             std::optional<int64_t> n, double seconds)
    : setup_(setup), solver_(solver), world_(world), claim_(claim), n_(n), seconds_(seconds), facts_(claim.facts) {
  assume(claim.alignments);
}

smt::Answer Judge::ask(Terms conditions, double share) {
  if (std::ranges::any_of(conditions, [](Term condition) { return condition.is_constant(0); }))
    return {Outcome::impossible};
  auto add = [&](const Terms& more) { conditions.insert(conditions.end(), more.begin(), more.end()); };
  add(facts_);
  add(world_.facts_about(conditions));
  add(symbolic::arithmetic_lemmas(conditions));
  if (watch_.seconds() > seconds_) return {};
  return solver_.solve(conditions, (seconds_ - watch_.seconds()) * share);
}

Terms Judge::sizes_up_to(uint64_t limit) const {
  Terms facts;
  for (size_t index = 0; index < world_.plan().arguments.size(); ++index)
    if (world_.plan().arguments[index].is_size) facts.push_back(less(world_.scalar(index), limit + 1));
  return facts;
}

// The solver's first answer is apt to be in some far block. One in a small launch is quicker to run and to read.
std::optional<Results> Judge::refute(const symbolic::Obligation& broken, const Terms& conditions,
                                     const smt::Answer& answer) {
  auto run = [&](const smt::Answer& found) {
    Counterexample example{world_, claim_, broken, found.values, n_};
    if (blocks_are_apart_)
      example.is_impossible = [&](const Terms& asked) { return can_hold(asked) == Outcome::impossible; };
    return replay(setup_, example);
  };
  if (!claim_.thread) return run(answer);
  const launch::Plan& plan = world_.plan();
  for (uint64_t limit :
       plan.degree == 1 ? std::array<uint64_t, 2>{1 << 10, 1 << 19} : std::array<uint64_t, 2>{64, 512}) {
    Terms small = conditions;
    for (size_t index = 0; index < plan.arguments.size(); ++index) {
      Term scalar = world_.scalar(index);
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
    if (plan.arguments[index].is_size) snug.push_back(~less(resize(end, 64), resize(world_.scalar(index), 64)));
  smt::Answer found = ask(snug, 0.2);
  return run(found.outcome == Outcome::possible ? found : answer);
}

Judge::Ruling Judge::rule_on(const symbolic::Obligations& obligations, bool replays, const Terms& also) {
  bool is_of_values = &obligations == &claim_.differences;
  for (const auto& obligation : obligations) {
    Terms conditions = also;
    if (watch_.seconds() > seconds_) return {.timed_out = true};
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
    return {.failure = obligation.failure,
            .refutation = replays ? refute(obligation, conditions, answer) : std::nullopt};
  }
  return {true};
}

}  // namespace ptxlab::prove
