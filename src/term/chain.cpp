#include "term/chain.hpp"

#include <algorithm>
#include <optional>

#include "support/bytes.hpp"
#include "term/build.hpp"
#include "term/evaluate.hpp"

namespace ptxlab::term {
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
