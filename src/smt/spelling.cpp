#include "smt/spelling.hpp"

#include <bit>
#include <cmath>

#include "support/bytes.hpp"
#include "support/format.hpp"
#include "term/floats.hpp"

namespace ptxlab::smt {
namespace {

using term::Format;
using term::Op;
using term::Term;

std::string shape_of(Format format) { return sformat("{} {}", exponent_bits(format), fraction_bits(format) + 1); }
std::string field(const std::string& value, uint64_t first, int bits) {
  return sformat("((_ extract {} {}) {})", first + bits - 1, first, value);
}

std::string to_integer(Term term, const std::string& a, const char* mode) {
  bool is_signed = term.is(Op::float_to_signed);
  int bits = term.bits();
  int digits = bits - (is_signed ? 1 : 0);
  auto number = [&](double value) {
    return float_from_bits(term->format, literal(bits_of(term->format), from_double(term->format, value)));
  };
  double limit = std::ldexp(1, digits);
  return sformat(
      "(let ((w (fp.roundToIntegral {} {}))) (ite (fp.isNaN w) {} (ite (fp.geq w {}) {} (ite (fp.leq w {}) {} ((_ "
      "fp.to_{}bv {}) RTZ w)))))",
      mode, a, literal(bits, 0), number(limit), literal(bits, low_bits(digits)), number(is_signed ? -limit : 0),
      literal(bits, is_signed ? uint64_t{1} << digits : 0), is_signed ? 's' : 'u', bits);
}

std::string spell_float(Term term, const Spelt& in) {
  const auto& [a, b, c] = in;
  const char* mode = std::array{"RNE", "RTZ", "RTN", "RTP"}.at(static_cast<size_t>(term->rounding));
  std::string shape = shape_of(term->result_format());
  switch (term->op) {
    case Op::float_from_unsigned: return sformat("((_ to_fp_unsigned {}) {} {})", shape, mode, a);
    case Op::float_from_signed:
    case Op::float_convert: return sformat("((_ to_fp {}) {} {})", shape, mode, a);
    case Op::float_add: return sformat("(fp.add {} {} {})", mode, a, b);
    case Op::float_multiply: return sformat("(fp.mul {} {} {})", mode, a, b);
    case Op::float_fma: return sformat("(fp.fma {} {} {} {})", mode, a, b, c);
    case Op::float_divide: return sformat("(fp.div {} {} {})", mode, a, b);
    case Op::float_sqrt: return sformat("(fp.sqrt {} {})", mode, a);
    case Op::float_round: return sformat("(fp.roundToIntegral {} {})", mode, a);
    case Op::float_negate: return sformat("(fp.neg {})", a);
    case Op::float_absolute: return sformat("(fp.abs {})", a);
    case Op::float_minimum:
    case Op::float_maximum: {
      bool is_least = term.is(Op::float_minimum);
      return sformat("(ite (or (fp.isNaN {1}) (fp.{2} {0} {1}) (and (fp.eq {0} {1}) (fp.is{3} {0}))) {0} {1})", a, b,
                     is_least ? "lt" : "gt", is_least ? "Negative" : "Positive");
    }
    case Op::float_flush:
      return sformat("(ite (fp.isSubnormal {0}) (ite (fp.isNegative {0}) (_ -zero {1}) (_ +zero {1})) {0})", a, shape);
    case Op::float_less: return sformat("(fp.lt {} {})", a, b);
    case Op::float_equal: return sformat("(fp.eq {} {})", a, b);
    case Op::float_same: return sformat("(= {} {})", a, b);
    default: return to_integer(term, a, mode);
  }
}

std::string unless_tiny(Term term, const Spelt& in) {
  auto doubled = [](const std::string& value) { return sformat("(fp.add RNE {0} {0})", value); };
  Format own = term->result_format();
  return sformat("(let ((r {0})) (ite (fp.lt (fp.abs {1}) {2}) (ite (fp.isNegative r) (_ -zero {3}) (_ +zero {3})) r))",
                 spell_float(term, in), spell_float(term, {doubled(in[0]), in[1], doubled(in[2])}),
                 float_from_bits(own, literal(bits_of(own), 2 * smallest_normal(own))), shape_of(own));
}

std::string bit_by_bit(Term term, const std::string& a) {
  int bits = term.bits();
  std::string text = term.is(Op::reverse_bits) ? field(a, 0, 1) : literal(bits, term.is(Op::count_ones) ? 0 : bits);
  for (int bit = term.is(Op::reverse_bits) ? 1 : 0; bit < bits; ++bit)
    text = term.is(Op::reverse_bits) ? sformat("(concat {} {})", text, field(a, bit, 1))
           : term.is(Op::count_ones)
               ? sformat("(bvadd {} ((_ zero_extend {}) {}))", text, bits - 1, field(a, bit, 1))
               : sformat("(ite (= {} #b1) {} {})", field(a, bit, 1), literal(bits, bits - 1 - bit), text);
  return text;
}

std::string product(Term term, const std::string& a, const std::string& b) {
  int bits = term.bits();
  if (!term.is(Op::multiply)) {
    std::string extend = sformat("(_ {}_extend {})", term.is(Op::multiply_high) ? "zero" : "sign", bits);
    return field(sformat("(bvmul ({0} {1}) ({0} {2}))", extend, a, b), bits, bits);
  }
  // A negative factor is nearly all ones, and each would be an adder.
  uint64_t negated = (0 - term[1]->value) & low_bits(bits);
  if (term[1].is_constant() && negated < term[1]->value)
    return negated == 1 ? sformat("(bvneg {})", a) : sformat("(bvneg (bvmul {} {}))", a, literal(bits, negated));
  return sformat("(bvmul {} {})", a, b);
}

std::string spell_bits(Term term, const Spelt& in) {
  static const std::map<Op, const char*> names = {{Op::add, "bvadd"},
                                                  {Op::subtract, "bvsub"},
                                                  {Op::divide, "bvudiv"},
                                                  {Op::divide_signed, "bvsdiv"},
                                                  {Op::remainder, "bvurem"},
                                                  {Op::remainder_signed, "bvsrem"},
                                                  {Op::shift_left, "bvshl"},
                                                  {Op::shift_right, "bvlshr"},
                                                  {Op::shift_right_signed, "bvashr"},
                                                  {Op::bit_and, "bvand"},
                                                  {Op::bit_or, "bvor"},
                                                  {Op::bit_xor, "bvxor"},
                                                  {Op::concatenate, "concat"},
                                                  {Op::equal, "="},
                                                  {Op::less, "bvult"},
                                                  {Op::less_signed, "bvslt"},
                                                  {Op::minimum, "bvult"},
                                                  {Op::minimum_signed, "bvslt"},
                                                  {Op::maximum, "bvugt"},
                                                  {Op::maximum_signed, "bvsgt"}};
  const auto& [a, b, c] = in;
  Op op = term->op;
  if (op >= Op::minimum && op <= Op::maximum_signed) return sformat("(ite ({0} {1} {2}) {1} {2})", names.at(op), a, b);
  if (names.contains(op)) return sformat("({} {} {})", names.at(op), a, b);
  if (op >= Op::multiply && op <= Op::multiply_high_signed) return product(term, a, b);
  if (op == Op::extract) return field(a, term->value, term.bits());
  if (op == Op::zero_extend || op == Op::sign_extend)
    return sformat("((_ {}_extend {}) {})", op == Op::zero_extend ? "zero" : "sign", term.bits() - term->operand_bits,
                   a);
  return bit_by_bit(term, a);
}

}  // namespace

std::string sort_of(int bits, Format format) {
  return format != Format::none ? sformat("(_ FloatingPoint {})", shape_of(format))
         : bits == 1            ? "Bool"
                                : sformat("(_ BitVec {})", bits);
}

std::string literal(int bits, uint64_t value) { return sformat("(_ bv{} {})", value, bits); }

std::string float_from_bits(Format format, const std::string& bits) {
  return sformat("((_ to_fp {}) {})", shape_of(format), bits);
}

std::string spell(Term term, const Spelt& operands) {
  Op op = term->op;
  if (op > Op::approximate)
    return term->value == term::drops_tiny_results ? unless_tiny(term, operands) : spell_float(term, operands);
  if (term.bits() > 1) return op == Op::constant ? literal(term.bits(), term->value) : spell_bits(term, operands);
  if (op == Op::constant) return term->value != 0 ? "true" : "false";
  if (op >= Op::bit_and && op <= Op::bit_xor)
    return sformat("({} {} {})", op == Op::bit_and ? "and" : op == Op::bit_or ? "or" : "xor", operands[0], operands[1]);
  return op >= Op::equal && op <= Op::less_signed ? spell_bits(term, operands)
                                                  : sformat("(= {} #b1)", spell_bits(term, operands));
}

}  // namespace ptxlab::smt
