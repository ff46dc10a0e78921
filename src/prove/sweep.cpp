// Two sums of a thousand terms are beyond a solver, even when each term of one plainly equals a term of the other.
// Parts that agree on sample inputs are put to the solver in pairs, and merged if they are equal; the sums then become
// one term. The question is the same for each element, so it is answered once. Where a pair is not equal, the input
// that shows it may well show that the whole is not.
#include "prove/sweep.hpp"

#include <algorithm>

#include "symbolic/samples.hpp"
#include "term/build.hpp"

namespace ptxlab::prove {
namespace {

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
    Term real = first->gives_float() ? first : made;
    if (real->gives_float() &&
        ask_(~term::Real{real->result_format()}.same(first, made)).outcome == Outcome::impossible)
      alike_as_floats_[{made, real->result_format()}] = first;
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
  std::map<std::pair<Term, term::Format>, Term> alike_as_floats_;  // equal but for which NaN they are
  term::TermMap<size_t> sizes_;                                    // as trees
  std::optional<smt::Answer> example_;
  int trials_ = 0;
};

}  // namespace

Swept sweep(Term condition, const std::function<smt::Answer(Term)>& ask) { return Sweeper(condition, ask).run(); }

}  // namespace ptxlab::prove
