// How loops of unknown length are proved.
//
// Take `for (int k = 0; k < n; ++k) sum += in[k]` against the same loop over a pointer. Each kernel runs just one
// round, from a state that stands for any round. At the loop's head each register holds one of two things. A counter,
// such as k or the pointer, is its first value plus an unknown number of fixed steps; the number is the same in both
// kernels. Any other register, such as sum, is an unknown that it shares with the registers, of either kernel, that we
// guess to equal it. What the loop stores to is unknown too, but the same in both.
//
// The guesses start as bold as can be: nothing changes, and all that does is equal. After both kernels have run, a
// guess that the round broke is weakened, and they run again. Guesses only ever get weaker, so this ends.
//
// No guess is trusted. A counter is right by construction, since the round added exactly its step, and the step holds
// nothing that the loop changes. For the rest, require_same_rounds() asks the solver for an ordinary induction: both
// kernels enter the loop together, with equal memory and equal values in each class; and a round from any such state
// ends in another, with both going round again or neither. A wrong guess therefore costs a proof, and never makes one.
#include "engine/symbolic/induction.hpp"

#include "base/error.hpp"
#include "engine/symbolic/claim.hpp"
#include "model/term/algebra.hpp"

namespace ptxlab::symbolic {
namespace {

using Kind = Step::Kind;

bool moves(const std::vector<semantics::Move>& list, Slot semantics::Move::* end, Slot slot) {
  return std::ranges::count(list, slot, end) > 0;
}

bool is_live(const semantics::Program& program, size_t from, Slot slot) {
  return program.finds(from, [&](const Step& step) -> std::optional<bool> {
    if (step.operands.contains(slot)) return true;
    if (step.kind == Kind::call && moves(program.calls[step.target].arguments, &semantics::Move::from, slot))
      return true;
    if (step.kind == Kind::leave)
      return std::ranges::any_of(program.calls, [&](const semantics::Call& call) {
        return moves(call.results, &semantics::Move::from, slot);
      });
    return step.result == slot ? std::optional(false) : std::nullopt;
  });
}

std::set<Slot> slots_set_in(const semantics::Program& program, const semantics::Loop& loop) {
  std::set<Slot> found;
  for (uint32_t index = loop.begin; index < loop.latch; ++index) {
    const Step& step = program.steps[index];
    if (step.result != semantics::slots::none && program.slot_bits[step.result] != 0) found.insert(step.result);
    if (step.kind != Kind::call) continue;
    for (auto move : program.calls[step.target].results) found.insert(move.to);
  }
  return found;
}

}  // namespace

bool Induction::repeats(Thread& thread, const semantics::Position& head, int /*rounds*/) {
  if (!heads_.at(thread.trace().kernel).insert(head).second) throw GiveUp("two loops start at the same place");
  guesses_.clear();
  stored_.clear();
  throw Restart();
}

void Induction::note_store(Thread& thread, const Array& array) {
  bool is_news = false;
  for (size_t summary : thread.summaries()) is_news |= stored_[summary].emplace(array.name, &array).second;
  if (is_news) throw Restart();
}

Term Induction::value_in_round(size_t summary, const Carried& carried) {
  term::Graph& graph = symbols_.graph();
  int bits = carried.first.bits();
  if (!carried.guess->step)
    return graph.variable(sformat("carried {}/{}/{}", summary, bits, carried.guess->kind), bits, {},
                          generation_of(summary));
  auto multiple = [&](Term of) {
    Term& variable = multiples_[{resize(of, 64), summary}];
    if (!variable) variable = graph.variable(sformat("multiple {}", multiples_.size()), 64, {}, generation_of(summary));
    return resize(variable, bits);
  };
  term::Sum step = term::Sum::of(carried.guess->step);
  Term value = carried.first + multiple(carried.first.like(1)) * step.constant;
  for (const auto& part : step.parts) value = value + multiple(part.term) * part.factor;
  return value;
}

std::optional<size_t> Induction::enter(Thread& thread, Path& path, const semantics::Loop& loop) {
  size_t kernel = thread.trace().kernel;
  if (!heads_.at(kernel).contains(path)) return std::nullopt;
  constexpr size_t most_loops = 64;
  size_t summary = rounds_.at(kernel).size();
  if (summary == most_loops) throw GiveUp("there are too many loops");
  Round& round = rounds_.at(kernel).emplace_back(Round{path.guard, path.guard.like(0), thread.trace().memory});
  for (Slot slot : slots_set_in(symbols_.program(kernel), loop)) {
    if (!is_live(symbols_.program(kernel), loop.begin, slot)) {
      path.slots[slot] = {};
      continue;
    }
    Term first = thread.value_of(path, slot);
    Guess& guess =
        guesses_.try_emplace({kernel, summary, slot}, Guess{first.bits() == 1 ? Term() : first.like(0)}).first->second;
    Carried& carried = round.carried.emplace_back(Carried{slot, &guess, first});
    path.slots[slot] = carried.value = carried.next = value_in_round(summary, carried);
  }
  for (const auto& [name, array] : stored_[summary]) {
    thread.cells(*array).forget(path.guard, sformat("{} in loop {}", name, summary), generation_of(summary));
  }
  return summary;
}

void Induction::end_round(Thread& thread, const Path& path, size_t summary) {
  Round& round = rounds_.at(thread.trace().kernel)[summary];
  round.is_repeated = path.guard;
  round.at_end = thread.trace().memory;
  for (Carried& carried : round.carried) carried.next = path.slots[carried.slot];
}

bool Induction::refine_steps(size_t summary, Round& round) {
  bool has_changed = false;
  for (Carried& carried : round.carried) {
    Guess& guess = *carried.guess;
    Term step = guess.step && !round.is_repeated.is_constant(0) ? carried.next - carried.value : guess.step;
    if (step == guess.step) continue;
    has_changed = true;
    // A step that goes through a float or a choice is no counter's, even if it has not moved yet.
    bool is_counter = std::ranges::none_of(term::Sum::of(step).parts, [&](const term::Sum::Part& part) {
      return part.term->gives_float() || part.term.is(Op::select) || part.term.is(Op::read);
    });
    guess.step = is_counter && step->generation < generation_of(summary) && ++guess.revisions < 6 ? step : Term();
  }
  return has_changed;
}

std::vector<const Induction::Carried*> Induction::unknowns_of(size_t summary) const {
  std::vector<const Carried*> unknowns;
  for (const auto& rounds : rounds_)
    for (const Carried& carried : rounds[summary].carried)
      if (!carried.guess->step) unknowns.push_back(&carried);
  return unknowns;
}

bool Induction::refine_classes(size_t summary) {
  auto unknowns = unknowns_of(summary);
  Terms terms;
  std::set<Term> before;
  for (const Carried* carried : unknowns) {
    terms.insert(terms.end(), {carried->first, carried->next});
    before.insert(carried->value);
  }
  auto samples = samples_of(terms);
  std::map<std::tuple<Term, std::vector<uint64_t>, std::vector<uint64_t>>, std::vector<Guess*>> classes;
  for (size_t index = 0; index < unknowns.size(); ++index)
    classes[{unknowns[index]->value, samples[2 * index], samples[2 * index + 1]}].push_back(unknowns[index]->guess);
  if (classes.size() == before.size()) return false;
  size_t kind = 0;
  for (auto& [key, members] : classes) {
    for (Guess* guess : members) guess->kind = kind;
    ++kind;
  }
  return true;
}

bool Induction::refine() {
  if (rounds_[0].size() != rounds_[1].size()) throw GiveUp("their loops do not correspond");
  for (size_t summary = 0; summary < rounds_[0].size(); ++summary) {
    bool has_changed = refine_steps(summary, rounds_[0][summary]);
    if (refine_steps(summary, rounds_[1][summary]) || has_changed) return true;
  }
  for (size_t summary = 0; summary < rounds_[0].size(); ++summary)
    if (refine_classes(summary)) return true;
  return false;
}

void Induction::require_same_rounds(std::array<Trace*, 2> traces, Obligations& obligations) const {
  PTXLAB_ASSERT(rounds_[0].size() == rounds_[1].size());
  const char* failure = "their loops do not keep in step";
  for (size_t summary = 0; summary < rounds_[0].size(); ++summary) {
    const Round& a = rounds_[0][summary];
    const Round& b = rounds_[1][summary];
    for (const Round* round : {&a, &b})
      for (const Carried& carried : round->carried)
        PTXLAB_ASSERT(!carried.guess->step || round->is_repeated.is_constant(0) ||
                      carried.next - carried.value == carried.guess->step);
    obligations.push_back({a.is_entered ^ b.is_entered, failure});
    obligations.push_back({a.is_repeated ^ b.is_repeated, failure});
    require_same_outputs(traces, {&a.at_entry, &b.at_entry}, a.is_entered, false, obligations);
    require_same_outputs(traces, {&a.at_end, &b.at_end}, a.is_repeated, false, obligations);
    term::TermMap<const Carried*> leaders;
    for (const Carried* carried : unknowns_of(summary)) {
      const Carried* leader = leaders.try_emplace(carried->value, carried).first->second;
      obligations.push_back({a.is_entered & ~are_alike(carried->first, leader->first), failure});
      obligations.push_back({a.is_repeated & ~are_alike(carried->next, leader->next), failure});
    }
  }
}

Terms Induction::multiples_of(Term step) const {
  Terms found;
  for (const auto& [key, variable] : multiples_)
    if (key.first == resize(step, 64)) found.push_back(variable);
  return found;
}

Terms Induction::indices_stay_in_range(Term blocks) const {
  Terms facts;
  for (Term multiple : multiples_of(blocks)) facts.push_back(less(multiple, largest_size));
  for (const auto& rounds : rounds_) {
    for (const Round& round : rounds) {
      for (const Carried& carried : round.carried) {
        term::Sum step = carried.guess->step ? term::Sum::of(carried.guess->step) : term::Sum{};
        if (step.parts.size() != 1 || step.parts[0].term != blocks || step.constant != 0 ||
            !is_never_negative(carried.first))
          continue;
        Term multiple = multiples_.at({resize(blocks, 64), static_cast<size_t>(&round - rounds.data())});
        Term next = resize(carried.first, 64) + (multiple + resize(blocks, 64)) * step.parts[0].factor;
        if (step.parts[0].factor < 1 << 20) facts.push_back(~round.is_entered | less(next, largest_size + 1));
      }
    }
  }
  return facts;
}

}  // namespace ptxlab::symbolic
