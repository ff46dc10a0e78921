// A term is written as bits (a truth, if it has one bit), as a float, or both, as its users need. SMT-LIB cannot turn
// a float into bits, so those of a computed float are a new constant that stands for it. That leaves open which NaN it
// is, just as the primitives do.
#include "smt/script.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "smt/spelling.hpp"
#include "support/format.hpp"
#include "term/sum.hpp"

namespace ptxlab::smt {
namespace {

using term::Format;
using term::Op;
using term::Term;

bool is_nonlinear(Term term) {
  return term->op >= Op::multiply && term->op <= Op::remainder_signed && !term[1].is_constant();
}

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
           (!is_exact_ && (term->op > Op::approximate || is_nonlinear(term)));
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
    bool is_logic = term.bits() == 1 && term->op >= Op::bit_and && term->op <= Op::bit_xor;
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
    script_.has_floats |= is_exact_ && term->op > Op::approximate;
    script_.can_be_abstracted |= term->op > Op::approximate || is_nonlinear(term);
    script_.has_arithmetic |= term->op >= Op::multiply && term->op <= Op::remainder_signed && !is_opaque(term) &&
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
