// Comparisons and selections.
#include "model/semantics/emitter.hpp"

namespace ptxlab::semantics {
namespace {

Term compare_floats(std::string_view test, Term a, Term b, const FloatMode& mode) {
  static const std::map<std::string_view, std::string_view> opposites = {
      {"equ", "ne"}, {"neu", "eq"}, {"ltu", "ge"}, {"leu", "gt"}, {"gtu", "le"}, {"geu", "lt"}, {"num", "nan"}};
  if (auto opposite = opposites.find(test); opposite != opposites.end())
    return ~compare_floats(opposite->second, a, b, mode);
  if (test == "nan") return mode.is_nan(a) | mode.is_nan(b);
  if (test == "eq") return mode.equal(a, b);
  if (test == "ne") return mode.less(a, b) | mode.less(b, a);
  require(one_of(test, {"lt", "le", "gt", "ge"}));
  Term is_strictly = test[0] == 'l' ? mode.less(a, b) : mode.less(b, a);
  return test[1] == 't' ? is_strictly : is_strictly | mode.equal(a, b);
}

// One result an element; a plain type gives the result and then that of the opposite test.
Terms outcomes(Emitter& emitter, Form& form, const Type& type) {
  std::string_view test = form.take_any({"eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs", "equ", "neu",
                                         "ltu", "leu", "gtu", "geu", "num", "nan"});
  FloatMode mode{{type.format}, form.take("ftz")};
  Terms results;
  for (int element = 0; element < type.count; ++element) {
    auto in = [&](size_t operand) {
      return extract(emitter.read(form[operand], type.bits), element * type.element_bits(), type.element_bits());
    };
    results.push_back(type.is_float() ? compare_floats(test, mode.in(in(1)), mode.in(in(2)), mode)
                                      : compare_integers(test, in(1), in(2), type.is_signed));
  }
  if (type.count == 1) results.push_back(~results[0]);
  std::string_view logic = form.take_any({"and", "or", "xor"});
  if (logic.empty()) return results;
  Term other = emitter.read(form[3], 1);
  for (Term& result : results)
    result = logic == "and" ? result & other : logic == "or" ? result | other : result ^ other;
  return results;
}

Term set_value(Emitter& emitter, Form& form) {
  const Type& result = form.type(0);
  const Type& source = form.type(1);
  Terms truths = outcomes(emitter, form, source);
  // `hexp` and its kin mend the last bit of a few results, each of which they hold in a register of this name.
  if (emitter.is_as_meant() && source.element_bits() == 16 && form[2].text.starts_with("spc#"))
    return emitter.number(result.bits, 0);
  Term zero = emitter.number(result.bits / source.count, 0);
  Term yes = result.is_float() ? FloatMode{{result.format}}.number(zero, 1) : ~zero;
  Term low = select(truths[0], yes, zero);
  return source.count == 1 ? low : concatenate(select(truths[1], yes, zero), low);
}

Term float_class(Emitter& emitter, Form& form) {
  term::FloatOps floats{form.type().format};
  Term magnitude = floats.absolute(emitter.read(form[1], form.type().bits));
  Term is_finite = floats.less(magnitude, magnitude.like(infinity(floats.format)));
  Term is_subnormal = floats.less(magnitude, magnitude.like(smallest_normal(floats.format))) &
                      floats.less(magnitude.like(0), magnitude);
  std::map<std::string_view, Term> classes = {
      {"finite", is_finite},
      {"infinite", floats.equal(magnitude, magnitude.like(infinity(floats.format)))},
      {"number", ~floats.is_nan(magnitude)},
      {"notanumber", floats.is_nan(magnitude)},
      {"normal", is_finite & ~is_subnormal},
      {"subnormal", is_subnormal}};
  return required(classes, form.take_starting(""));
}

}  // namespace

Term compare_integers(std::string_view test, Term a, Term b, bool is_signed) {
  if (test == "eq") return equal(a, b);
  if (test == "ne") return ~equal(a, b);
  is_signed = is_signed && !one_of(test, {"lo", "ls", "hi", "hs"});
  if (one_of(test, {"lt", "lo"})) return less(a, b, is_signed);
  if (one_of(test, {"gt", "hi"})) return less(b, a, is_signed);
  require(one_of(test, {"le", "ls", "ge", "hs"}));
  return one_of(test, {"le", "ls"}) ? ~less(b, a, is_signed) : ~less(a, b, is_signed);
}

bool lower_comparison(Emitter& emitter, Form& form) {
  const std::string& opcode = form.opcode();
  auto choose = [&](Term condition) {
    emitter.write(form[0],
                  select(condition, emitter.read(form[1], form.type().bits), emitter.read(form[2], form.type().bits)));
  };
  if (opcode == "setp") {
    Terms truths = outcomes(emitter, form, form.type());
    if (form[0].text != "|") emitter.write(form[0], truths[0]);
    for (size_t part = 0; part < form[0].parts.size(); ++part)
      emitter.write(form[0].parts[part], required(truths, part));
  } else if (opcode == "set") {
    emitter.write(form[0], set_value(emitter, form));
  } else if (opcode == "testp") {
    emitter.write(form[0], float_class(emitter, form));
  } else if (opcode == "selp") {
    choose(emitter.read(form[3], 1));
  } else if (opcode == "slct") {
    FloatMode mode{{form.type(1).format}, form.take("ftz")};
    Term value = emitter.read(form[3], 32);
    choose(form.type(1).is_float() ? compare_floats("ge", mode.in(value), value.like(0), mode) : ~top_bit(value));
  } else {
    return false;
  }
  return true;
}

}  // namespace ptxlab::semantics
