// A term is written as bits (a truth, if it has one bit), as a float, or both, as its users need. SMT-LIB cannot turn
// a float into bits, so those of a computed float are a new constant that stands for it. That leaves open which NaN it
// is, just as the primitives do.
#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <utility>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "engine/smt/solver.hpp"
#include "model/term/algebra.hpp"
#include "model/term/evaluate.hpp"
#include "model/term/graph.hpp"

namespace ptxlab::smt {
namespace {

// Each primitive in SMT-LIB.

using Spelt = std::array<std::string, 3>;

using term::Op;
using Family = term::OpTraits::Family;
using term::Term;

std::string shape_of(Format format) { return sformat("{} {}", exponent_bits(format), fraction_bits(format) + 1); }

// One bit is a Bool.
std::string sort_of(int bits, Format format = Format::none) {
  return format != Format::none ? sformat("(_ FloatingPoint {})", shape_of(format))
         : bits == 1            ? "Bool"
                                : sformat("(_ BitVec {})", bits);
}

std::string literal(int bits, uint64_t value) { return sformat("(_ bv{} {})", value, bits); }

std::string float_from_bits(Format format, const std::string& bits) {
  return sformat("((_ to_fp {}) {})", shape_of(format), bits);
}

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
  const char* mode = term->rounding == Rounding::nearest ? "RNE"
                     : term->rounding == Rounding::zero  ? "RTZ"
                     : term->rounding == Rounding::down  ? "RTN"
                                                         : "RTP";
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
  if (term->is_in(Family::extreme)) return sformat("(ite ({0} {1} {2}) {1} {2})", names.at(op), a, b);
  if (names.contains(op)) return sformat("({} {} {})", names.at(op), a, b);
  if (term->is_in(Family::product)) return product(term, a, b);
  if (op == Op::extract) return field(a, term->value, term.bits());
  if (op == Op::zero_extend || op == Op::sign_extend)
    return sformat("((_ {}_extend {}) {})", op == Op::zero_extend ? "zero" : "sign", term.bits() - term->operand_bits,
                   a);
  return bit_by_bit(term, a);
}

// The operands are floats where the primitive takes those, Bools for one-bit logic, and otherwise bit-vectors.
std::string spell(Term term, const Spelt& operands) {
  Op op = term->op;
  if (term->involves_floats())
    return term->value == term::drops_tiny_results ? unless_tiny(term, operands) : spell_float(term, operands);
  if (term.bits() > 1) return op == Op::constant ? literal(term.bits(), term->value) : spell_bits(term, operands);
  if (op == Op::constant) return term->value != 0 ? "true" : "false";
  if (term->is_in(Family::logic))
    return sformat("({} {} {})", op == Op::bit_and ? "and" : op == Op::bit_or ? "or" : "xor", operands[0], operands[1]);
  return term->is_in(Family::comparison) ? spell_bits(term, operands)
                                         : sformat("(= {} #b1)", spell_bits(term, operands));
}

bool is_nonlinear(Term term) { return term->is_in(Family::product) && !term[1].is_constant(); }

class Writer {
 public:
  Writer(const term::Terms& conditions, Precision precision)
      : conditions_(conditions), is_exact_(precision == Precision::exact) {}

  Script write() {
    term::Terms parts = parts_of(conditions_);
    find_aliased_arrays(parts);
    for (Term condition : conditions_) views_[condition].insert(Format::none);
    for (size_t index = parts.size(); index-- > 0;)
      if (views_.contains(parts[index])) pass_views_down(parts[index]);
    for (Term part : parts)
      if (views_.contains(part)) define(part);
    for (Term condition : conditions_) body_ += sformat("(assert {})\n", name(condition));
    std::string values;
    for (Term input : script_.inputs) values += " " + bits(input);
    script_.text = sformat("(set-option :produce-models true)\n(set-logic QF_{}BV{})\n{}(check-sat)\n{}",
                           functions_.empty() ? "" : "UF", script_.has_floats ? "FP" : "", body_,
                           values.empty() ? "" : "(get-value (" + values + "))\n");
    return std::move(script_);
  }

 private:
  // Reads of one array at constant distances from each other are of different cells, and so simply variables.
  void find_aliased_arrays(const term::Terms& parts) {
    std::map<uint64_t, Term> starts;
    for (Term part : parts) {
      if (!part.is(Op::read)) continue;
      Term start = split_constant(part[0]).first;
      if (starts.try_emplace(part->value, start).first->second != start) aliased_.insert(part->value);
    }
  }

  bool is_input(Term term) const {
    return term.is(Op::variable) || (term.is(Op::read) && !aliased_.contains(term->value));
  }
  bool is_opaque(Term term) const {
    return term.is(Op::read) || term.is(Op::approximate) ||
           (!is_exact_ && (term->involves_floats() || is_nonlinear(term)));
  }
  bool is_computed_float(Term term) const { return term->gives_float() && is_exact_; }

  void pass_views_down(Term term) {
    if (is_input(term)) return;
    for (int i = 0; i < operand_count(term->op); ++i) {
      auto& wanted = views_[term[i]];
      if (term.is(Op::select) && i > 0)
        wanted.insert(views_[term].begin(), views_[term].end());
      else
        wanted.insert(term->takes_floats() && is_exact_ ? term->format : Format::none);
    }
  }

  std::string name(Term term, Format view = Format::none) const {
    return sformat("{}{}", "thbfd"[static_cast<size_t>(view)], numbers_.at(term));
  }
  std::string bits(Term term) const { return term.bits() == 1 ? sformat("(ite {} #b1 #b0)", name(term)) : name(term); }

  void define(Term term, Format view, const std::string& value) {
    body_ += sformat("(define-fun {} () {} {})\n", name(term, view), sort_of(term.bits(), view), value);
  }
  void declare(Term term) { body_ += sformat("(declare-const {} {})\n", name(term), sort_of(term.bits())); }

  std::string application(Term term) {
    std::string key = sformat("{} {} {} {} {} {} {}", static_cast<int>(term->op), term.bits(), term->operand_bits,
                              static_cast<int>(term->format), static_cast<int>(term->target),
                              static_cast<int>(term->rounding), term->value);
    auto [function, is_new] = functions_.try_emplace(key, sformat("u{}", functions_.size()));
    std::string sorts;
    std::string arguments;
    for (int i = 0; i < operand_count(term->op); ++i) {
      sorts += sort_of(term[i].bits()) + " ";
      arguments += " " + name(term[i]);
    }
    if (is_new) body_ += sformat("(declare-fun {} ({}) {})\n", function->second, sorts, sort_of(term.bits()));
    std::string call = sformat("({}{})", function->second, arguments);
    return term.is(Op::float_same) ? sformat("(or (={}) {})", arguments, call) : call;
  }

  std::string spelt(Term term) const {
    bool is_logic = term.bits() == 1 && term->is_in(Family::logic);
    Spelt operands;
    for (int i = 0; i < operand_count(term->op); ++i)
      operands.at(i) = term->takes_floats() ? name(term[i], term->format) : is_logic ? name(term[i]) : bits(term[i]);
    return spell(term, operands);
  }

  void define_input(Term term) {
    declare(term);
    if (!term.is(Op::variable) || term.bits() == 1) return;
    if (term->range.low > 0)
      body_ += sformat("(assert (bvuge {} {}))\n", name(term), literal(term.bits(), term->range.low));
    if (std::cmp_less(std::countr_one(term->range.high), term.bits()))
      body_ += sformat("(assert (bvule {} {}))\n", name(term), literal(term.bits(), term->range.high));
  }

  void define(Term term) {
    numbers_.emplace(term, numbers_.size());
    note_kind(term);
    std::set<Format> views = views_[term];
    if (term.is(Op::select)) {
      for (Format view : views)
        define(term, view, sformat("(ite {} {} {})", name(term[0]), name(term[1], view), name(term[2], view)));
      return;
    }
    if (is_input(term)) {
      define_input(term);
    } else if (!is_computed_float(term)) {
      define(term, Format::none, is_opaque(term) ? application(term) : spelt(term));
    } else {
      Format own = term->result_format();
      define(term, own, spelt(term));
      views.erase(own);
      if (views.empty()) return;
      declare(term);
      body_ += sformat("(assert (= {} {}))\n", float_from_bits(own, name(term)), name(term, own));
    }
    for (Format view : views)
      if (view != Format::none) define(term, view, float_from_bits(view, name(term)));
  }

  void note_kind(Term term) {
    if (term.is(Op::variable) || term.is(Op::read)) script_.inputs.push_back(term);
    script_.has_floats |= is_exact_ && term->involves_floats();
    script_.can_be_abstracted |= term->involves_floats() || is_nonlinear(term);
    script_.has_arithmetic |= term->is_in(Family::product) && !is_opaque(term) &&
                              !(term[1].is_constant() && std::has_single_bit(term[1]->value) && term.is(Op::multiply));
  }

  const term::Terms& conditions_;
  bool is_exact_;
  Script script_;
  std::string body_;
  std::set<uint64_t> aliased_;
  term::TermMap<std::set<Format>> views_;
  term::TermMap<size_t> numbers_;
  std::map<std::string, std::string> functions_;
};

}  // namespace

Script write_script(const term::Terms& conditions, Precision precision) {
  return Writer(conditions, precision).write();
}

}  // namespace ptxlab::smt
