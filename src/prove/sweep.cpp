// Two sums of a thousand terms are beyond a solver, even when each term of one plainly equals a term of the other.
// Parts that agree on sample inputs are put to the solver in pairs, and merged if they are equal; the sums then become
// one term. The question is the same for each element, so it is answered once. Where a pair is not equal, the input
// that shows it may well show that the whole is not.
#include "prove/sweep.hpp"

#include <algorithm>

#include "symbolic/samples.hpp"
#include "term/build.hpp"

namespace ptxlab::prove {

using term::Term;

Swept sweep(Term condition, const std::function<smt::Answer(Term)>& ask) {
  constexpr size_t largest_part = 200;
  constexpr int most_trials = 16;
  term::Terms parts = term::parts_of({condition});

  auto samples = symbolic::samples_of(parts);
  std::map<std::pair<int, std::vector<uint64_t>>, Term> first_with;
  term::TermMap<size_t> sizes;                                    // as trees
  std::map<std::pair<Term, term::Format>, Term> alike_as_floats;  // equal but for which NaN they are
  Swept swept;
  size_t index = 0;
  int trials = 0;
  swept.condition = term::substitute({condition}, [&](Term part, term::Operands operands) {
    for (Term& operand : operands)
      if (operand && part->takes_floats() && alike_as_floats.contains({operand, part->format}))
        operand = alike_as_floats[{operand, part->format}];
    Term made = operands == part->operands ? part : part->graph->make(*part, operands);
    size_t size = 1;
    for (int i = 0; i < operand_count(part->op) && !part.is(term::Op::read); ++i) size += sizes[part[i]];
    sizes[part] = std::min(size, largest_part);
    const auto& sample = samples[index++];
    bool varies = std::ranges::count(sample, sample[0]) < std::ssize(sample);
    if (size >= largest_part || part.bits() == 1 || !varies || swept.example) return made;
    Term first = first_with.try_emplace({part.bits(), sample}, made).first->second;
    if (first == made) return made;
    smt::Answer answer = ask(~symbolic::are_alike(first, made));
    if (Term real = first->gives_float() ? first : made;
        answer.outcome == smt::Outcome::possible && real->gives_float() &&
        ask(~term::Real{real->result_format()}.same(first, made)).outcome == smt::Outcome::impossible)
      alike_as_floats[{made, real->result_format()}] = first;
    if (answer.outcome == smt::Outcome::possible && ++trials <= most_trials) {
      // Every other input is 0.
      for (Term input : parts)
        if (input.is(term::Op::read) || input.is(term::Op::variable))
          answer.values.try_emplace(input, input->range.low);
      if (term::values_of({condition}, [&](Term input, uint64_t) { return answer.values[input]; })[0] != 0)
        swept.example = answer;
    }
    return answer.outcome == smt::Outcome::impossible ? first : made;
  })[0];
  return swept;
}

}  // namespace ptxlab::prove
