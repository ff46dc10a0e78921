#include "symbolic/samples.hpp"

#include <algorithm>

#include "support/hash.hpp"
#include "term/build.hpp"

namespace ptxlab::symbolic {

using term::Op;
using term::Term;
using term::Terms;

std::vector<std::vector<uint64_t>> samples_of(const Terms& terms) {
  std::vector<std::vector<uint64_t>> samples(terms.size());
  for (uint64_t seed = 0; seed < 4; ++seed) {
    auto values = values_of(terms, [&](Term input, uint64_t index) {
      uint64_t noise = Hasher().add(input->value).add(index).add(seed).digest().low;
      term::Range range = input->range;
      bool is_data = input.is(Op::read) || input->graph->name_of(input).starts_with("carried");
      if (!is_data) return range.low + noise % (std::min<uint64_t>(range.high - range.low, 63) + 1);
      // Positive as an integer, and near 1 as a float.
      return (noise >> (64 - input.bits() * 3 / 4)) | (input.bits() < 8 ? 0 : uint64_t{0x3f} << (input.bits() - 8));
    });
    for (size_t index = 0; index < terms.size(); ++index) samples[index].push_back(values[index]);
  }
  return samples;
}

Term are_alike(Term a, Term b) {
  bool are_floats = a->gives_float() && b->gives_float() && a->result_format() == b->result_format();
  return are_floats ? term::Real{a->result_format()}.same(a, b) : equal(a, b);
}

}  // namespace ptxlab::symbolic
