#include "semantics/reals.hpp"

#include "term/floats.hpp"

namespace ptxlab::semantics {

using term::Op;

FloatMode FloatMode::take_from(Form& form, term::Format format) {
  FloatMode mode{{format, form.take_rounding().value_or(term::Rounding::nearest)}};
  mode.flushes = form.take("ftz");
  mode.saturates = form.take("sat");
  mode.is_rectified = form.take("relu");
  return mode;
}

Term FloatMode::number(Term like, double value) const {
  return like->graph->constant(bits_of(format), from_double(format, value));
}

Term FloatMode::out(Term result) const {
  result = in(result);
  Term zero = number(result, 0);
  if (saturates) return exact(Op::float_minimum, exact(Op::float_maximum, result, zero), number(result, 1));
  return is_rectified ? select(is_nan(result), result, exact(Op::float_maximum, result, zero)) : result;
}

Term FloatMode::scaled(Op op, Term a, Term b, Term c) const {
  return out(a->graph->make(
      {.op = op, .format = format, .rounding = rounding, .value = flushes ? term::drops_tiny_results : 0},
      {in(a), in(b), c ? in(c) : c}));
}

Term by_element(Emitter& emitter, const Form& form, size_t count, const std::function<Term(const Terms&)>& rule) {
  const Type& type = form.type();
  require(form.operand_count() == count + 1);
  Term packed;
  for (int element = 0; element < type.count; ++element) {
    Terms in;
    for (size_t operand = 1; operand <= count; ++operand)
      in.push_back(extract(emitter.read(form[operand], type.bits), element * type.element_bits(), type.element_bits()));
    packed = packed ? concatenate(rule(in), packed) : rule(in);
  }
  return packed;
}

}  // namespace ptxlab::semantics
