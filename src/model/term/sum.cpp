#include <algorithm>
#include <bit>
#include <optional>

#include "base/bytes.hpp"
#include "model/term/algebra.hpp"
#include "model/term/build.hpp"
#include "model/term/evaluate.hpp"

namespace ptxlab::term {
namespace {

Term joined(Op op, Term a, Term b) {
  auto bits = static_cast<uint8_t>(a.bits());
  return a->graph->intern({.op = op, .bits = bits, .operand_bits = bits}, {a, b});
}

Sum::Part part_of(Term term) {
  return term.is(Op::multiply) && term[1].is_constant() ? Sum::Part{term[0], term[1]->value} : Sum::Part{term};
}

// Spreading a large odd factor over a sum would hand the solver many hard multiplications for one.
bool is_worth_spreading(uint64_t factor, int bits) {
  int64_t value = sign_extend(factor, bits);
  uint64_t magnitude = value < 0 ? 0 - static_cast<uint64_t>(value) : static_cast<uint64_t>(value);
  return magnitude == 0 || magnitude >> std::countr_zero(magnitude) < 1 << 16;
}

}  // namespace

std::pair<Term, uint64_t> split_constant(Term term) {
  if (term.is_constant()) return {term.like(0), term->value};
  if (term.is(Op::add) && term[1].is_constant()) return {term[0], term[1]->value};
  return {term, 0};
}

Sum Sum::of(Term term) {
  Sum sum;
  std::tie(term, sum.constant) = split_constant(term);
  for (; term.is(Op::add); term = term[0]) sum.parts.push_back(part_of(term[1]));
  if (!term.is_constant()) sum.parts.push_back(part_of(term));
  std::ranges::reverse(sum.parts);
  return sum;
}

void Sum::add(const Sum& other, uint64_t factor) {
  constant += other.constant * factor;
  std::vector<Part> merged;
  auto own = parts.begin();
  for (Part part : other.parts) {
    for (; own != parts.end() && own->term < part.term; ++own) merged.push_back(*own);
    part.factor *= factor;
    if (own != parts.end() && own->term == part.term) part.factor += own++->factor;
    merged.push_back(part);
  }
  merged.insert(merged.end(), own, parts.end());
  parts = std::move(merged);
}

Term Sum::term(Graph& graph, int bits) const {
  // A sum that was kept whole under a large factor must not turn up bare among the parts.
  auto bare = std::ranges::find_if(
      parts, [&](const Part& part) { return part.term.is(Op::add) && (part.factor & low_bits(bits)) == 1; });
  if (bare != parts.end()) {
    Sum opened = *this;
    opened.parts.erase(opened.parts.begin() + (bare - parts.begin()));
    opened.add(of(bare->term));
    return opened.term(graph, bits);
  }
  Term total;
  for (const Part& part : parts) {
    uint64_t factor = part.factor & low_bits(bits);
    if (factor == 0) continue;
    Term multiple = factor == 1 ? part.term : joined(Op::multiply, part.term, part.term.like(factor));
    total = total ? joined(Op::add, total, multiple) : multiple;
  }
  Term rest = graph.constant(bits, constant);
  return !total ? rest : rest.is_constant(0) ? total : joined(Op::add, total, rest);
}

std::optional<uint64_t> remainder_of(Term offset, uint64_t size) {
  auto divisor = static_cast<int64_t>(size);
  Sum sum = Sum::of(offset);
  for (const auto& [term, factor] : sum.parts)
    if (sign_extend(factor << std::min(trailing_zeros(term), 8), offset.bits()) % divisor != 0) return std::nullopt;
  return static_cast<uint64_t>((sign_extend(sum.constant, offset.bits()) % divisor + divisor) % divisor);
}

Term normal_sum(Term a, Term b, uint64_t factor_of_b) {
  // A running total takes on a newer term in one step.
  bool appends = factor_of_b == 1 && !a.is_constant() && !b.is_constant() && !b.is(Op::add) &&
                 split_constant(a).second == 0 && a < part_of(b).term;
  if (appends) return joined(Op::add, a, b);
  Sum sum = Sum::of(a);
  sum.add(Sum::of(b), factor_of_b);
  return sum.term(*a->graph, a.bits());
}

Term normal_product(Term a, Term b) {
  if (a.is_constant()) std::swap(a, b);
  if (b.is_constant()) {
    Sum operand = Sum::of(a);
    if (operand.parts.size() > 1 && !is_worth_spreading(b->value, b.bits()))
      operand.parts = {{split_constant(a).first}};
    Sum product;
    product.add(operand, b->value);
    return product.term(*a->graph, a.bits());
  }
  // (x + c) * y is x * y + c * y, as loops that were unrolled have it.
  for (auto [first, second] : {std::pair{a, b}, {b, a}})
    if (auto [rest, constant] = split_constant(first); constant != 0) return rest * second + second * constant;
  Sum::Part first = part_of(a);
  Sum::Part second = part_of(b);
  if (second.term < first.term) std::swap(first, second);
  return Sum{{{joined(Op::multiply, first.term, second.term), first.factor * second.factor}}}.term(*a->graph, a.bits());
}

Term extended_sum(Term sum, int bits, bool is_signed) {
  __extension__ using Wide = __int128;
  int narrow = sum.bits();
  Sum parts = Sum::of(sum);
  if (narrow > 32 || (parts.parts.size() == 1 && parts.parts[0].term == sum)) return {};
  Wide low = sign_extend(parts.constant, narrow);
  Wide high = low;
  for (const auto& [term, factor] : parts.parts) {
    Wide step = sign_extend(factor, narrow);
    low += step * (step < 0 ? term->range.high : term->range.low);
    high += step * (step < 0 ? term->range.low : term->range.high);
  }
  Wide half = Wide{1} << (narrow - 1);
  if (is_signed ? low < -half || high >= half : low < 0 || high >= 2 * half) return {};
  Term total = sum->graph->constant(bits, static_cast<uint64_t>(sign_extend(parts.constant, narrow)));
  for (const auto& [term, factor] : parts.parts)
    total = total + resize(term, bits) * static_cast<uint64_t>(sign_extend(factor, narrow));
  return total;
}

namespace {

bool is_link(const Primitive& primitive, Term term) { return static_cast<const Primitive&>(*term) == primitive; }

void gather(const Primitive& primitive, Term term, Terms& links) {
  for (; is_link(primitive, term); term = term[0]) links.push_back(term[1]);
  links.push_back(term);
}

// The constant that changes nothing.
std::optional<uint64_t> identity_of(const Primitive& primitive) {
  uint64_t ones = low_bits(primitive.bits);
  switch (primitive.op) {
    case Op::bit_and:
    case Op::minimum: return ones;
    case Op::minimum_signed: return ones >> 1;
    case Op::maximum_signed: return ones - (ones >> 1);
    case Op::float_minimum:
    case Op::float_maximum: return std::nullopt;
    default: return 0;
  }
}

void drop_repeats(Op op, Terms& links) {
  if (op == Op::float_add) return;
  Terms kept;
  for (Term link : links) {
    if (kept.empty() || kept.back() != link)
      kept.push_back(link);
    else if (op == Op::bit_xor)
      kept.pop_back();
  }
  links = std::move(kept);
}

bool holds_opposites(Op op, const Terms& links) {
  return std::ranges::any_of(links, [&](Term link) {
    if (!link.is(Op::bit_xor) || !link[1].is_constant(low_bits(link.bits()))) return false;
    return std::ranges::all_of(links_of(op, link[0]),
                               [&](Term part) { return std::ranges::binary_search(links, part, std::less<>()); });
  });
}

Term all_of(Graph& graph, const Terms& conditions) {
  Term result = graph.truth(true);
  for (Term condition : conditions) result = result & condition;
  return result;
}

}  // namespace

Terms links_of(Op op, Term term) {
  Terms links;
  if (term.is(op))
    gather(*term, term, links);
  else
    links = {term};
  std::ranges::reverse(links);
  return links;
}

Term normal_chain(Graph& graph, const Primitive& primitive, Term a, Term b) {
  Op op = primitive.op;
  Terms links;
  gather(primitive, a, links);
  gather(primitive, b, links);
  std::optional<uint64_t> constant;
  std::erase_if(links, [&](Term link) {
    if (!link.is_constant() || (primitive.takes_floats() && is_nan(primitive.format, link->value))) return false;
    constant = constant ? evaluate(primitive, *constant, link->value) : link->value;
    return true;
  });
  std::ranges::sort(links, std::less<>());
  drop_repeats(op, links);
  // The larger of a NaN and itself is some other NaN.
  if (links.size() == 1 && !constant && primitive.takes_floats()) links.push_back(links[0]);
  if (op == Op::bit_and || op == Op::bit_or) {
    uint64_t decisive = op == Op::bit_and ? 0 : low_bits(primitive.bits);
    if (constant == decisive || holds_opposites(op, links)) return a.like(decisive);
  }
  if (links.empty()) return a.like(constant.value_or(0));
  if (constant && constant != identity_of(primitive)) links.push_back(a.like(*constant));
  Term chain = links[0];
  for (size_t i = 1; i < links.size(); ++i) chain = graph.intern(primitive, {chain, links[i]});
  return chain;
}

Factored factor_conditions(Term a, Term b) {
  Terms first = links_of(Op::bit_and, a);
  Terms second = links_of(Op::bit_and, b);
  Terms common;
  std::ranges::set_intersection(first, second, std::back_inserter(common), std::less<>());
  if (common.empty()) return {a.like(1), a, b};
  auto is_common = [&](Term link) { return std::ranges::binary_search(common, link, std::less<>()); };
  std::erase_if(first, is_common);
  std::erase_if(second, is_common);
  return {all_of(*a->graph, common), all_of(*a->graph, first), all_of(*a->graph, second)};
}

}  // namespace ptxlab::term
