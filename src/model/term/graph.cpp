#include "model/term/graph.hpp"

#include <algorithm>
#include <stdexcept>
#include <unordered_set>

#include "base/bytes.hpp"
#include "model/term/algebra.hpp"
#include "model/term/evaluate.hpp"

namespace ptxlab::term {
namespace {

int result_bits(const Primitive& primitive, const Operands& operands) {
  switch (primitive.op) {
    case Op::equal:
    case Op::less:
    case Op::less_signed:
    case Op::float_less:
    case Op::float_equal:
    case Op::float_same: return 1;
    case Op::select: return operands[1].bits();
    case Op::concatenate: return operands[0].bits() + operands[1].bits();
    case Op::read:
    case Op::zero_extend:
    case Op::sign_extend:
    case Op::extract:
    case Op::float_to_signed:
    case Op::float_to_unsigned: return primitive.bits;
    default: return primitive.gives_float() ? bits_of(primitive.result_format()) : operands[0].bits();
  }
}

// Operands of unlike widths would give the interpreter and the solver different ideas of the result.
void check_widths(const Primitive& primitive, const Operands& operands) {
  bool is_right = !primitive.takes_floats() || operands[0].bits() == bits_of(primitive.format);
  if (primitive.op == Op::select) is_right = operands[0].bits() == 1;
  if (primitive.op == Op::extract) is_right = primitive.value + primitive.bits <= primitive.operand_bits;
  if (primitive.op == Op::zero_extend || primitive.op == Op::sign_extend)
    is_right = primitive.bits >= primitive.operand_bits;
  for (int i = primitive.op == Op::select ? 2 : 1; i < operand_count(primitive.op); ++i)
    is_right &= primitive.op == Op::concatenate || operands.at(i).bits() == operands.at(i - 1).bits();
  if (!is_right || primitive.bits == 0 || primitive.bits > 64) throw WidthMismatch();
}

}  // namespace

Term Graph::constant(int bits, uint64_t value) {
  return intern({.bits = static_cast<uint8_t>(bits), .value = value & low_bits(bits)}, {});
}

uint64_t Graph::symbol(const std::string& name, Range range, uint32_t generation) {
  auto [found, is_new] = symbol_index_.try_emplace(name, symbols_.size());
  if (is_new) symbols_.push_back({name, range, generation});
  return found->second;
}

Term Graph::variable(const std::string& name, int bits, Range range, uint32_t generation) {
  if (range.low == range.high) return constant(bits, range.low);
  return intern({.op = Op::variable, .bits = static_cast<uint8_t>(bits), .value = symbol(name, range, generation)}, {});
}

Term Graph::read(const std::string& array, int bits, Term index, uint32_t generation) {
  return make({.op = Op::read, .bits = static_cast<uint8_t>(bits), .value = symbol(array, {}, generation)}, {index});
}

Term Graph::make(Primitive primitive, Operands operands) {
  int count = operand_count(primitive.op);
  if (count == 0) return intern(primitive, {});
  std::fill(operands.begin() + count, operands.end(), Term());
  primitive.operand_bits = static_cast<uint8_t>(operands[0].bits());
  primitive.bits = static_cast<uint8_t>(result_bits(primitive, operands));
  check_widths(primitive, operands);
  if (primitive.op == Op::read || primitive.op == Op::approximate) return intern(primitive, operands);
  if (std::all_of(operands.begin(), operands.begin() + count, [](Term term) { return term.is_constant(); })) {
    uint64_t value =
        evaluate(primitive, operands[0]->value, count > 1 ? operands[1]->value : 0, count > 2 ? operands[2]->value : 0);
    // A constant would claim to know which NaN it is.
    if (!primitive.gives_float() || !is_nan(primitive.result_format(), value)) return constant(primitive.bits, value);
  }
  if (primitive.op == Op::select && operands[0].is_constant()) return operands.at(2 - operands[0]->value);
  bool resizes = primitive.op == Op::extract || primitive.op == Op::zero_extend || primitive.op == Op::sign_extend;
  if (resizes && primitive.bits == primitive.operand_bits) return operands[0];
  if (form_ == Form::literal) return intern(primitive, operands);
  if (Range range = range_of(primitive, operands); range.low == range.high) return constant(primitive.bits, range.low);
  return rewrite(*this, primitive, operands);
}

const Node*& Graph::place_of(const Primitive& primitive, const Operands& operands) {
  uint64_t hash = primitive.value * 0x9e3779b97f4a7c15 + (static_cast<uint64_t>(primitive.op) << 8) + primitive.bits;
  for (Term operand : operands) hash = (hash ^ (hash >> 29) ^ (operand ? operand->id : 0)) * 0xbf58476d1ce4e5b9;
  for (size_t index = hash >> 32;; ++index) {
    const Node*& place = table_[index & (table_.size() - 1)];
    if (!place || (static_cast<const Primitive&>(*place) == primitive && place->operands == operands)) return place;
  }
}

Term Graph::intern(const Primitive& primitive, const Operands& operands) {
  if (2 * nodes_.size() >= table_.size()) {
    table_.assign(4 * table_.size(), nullptr);
    for (const Node& node : nodes_) place_of(node, node.operands) = &node;
  }
  const Node*& place = place_of(primitive, operands);
  if (place) return Term(place);
  Node node{primitive, operands, range_of(primitive, operands), this, static_cast<uint32_t>(nodes_.size())};
  if (primitive.op == Op::variable || primitive.op == Op::read) {
    const Symbol& symbol = symbols_.at(primitive.value);
    node.range = {symbol.range.low, std::min(symbol.range.high, low_bits(primitive.bits))};
    node.generation = symbol.generation;
  }
  for (Term operand : operands) node.generation = std::max(node.generation, operand ? operand->generation : 0);
  place = &nodes_.emplace_back(node);
  return Term(place);
}

Terms parts_of(const Terms& roots) {
  std::unordered_set<Term, Term::Hash> seen;
  Terms parts;
  std::vector<std::pair<Term, int>> open;
  for (Term root : roots) {
    if (seen.insert(root).second) open.emplace_back(root, 0);
    while (!open.empty()) {
      auto [term, next] = open.back();
      if (next == operand_count(term->op)) {
        parts.push_back(term);
        open.pop_back();
        continue;
      }
      ++open.back().second;
      if (seen.insert(term[next]).second) open.emplace_back(term[next], 0);
    }
  }
  return parts;
}

Terms substitute(const Terms& roots, const std::function<Term(Term, const Operands&)>& replace) {
  TermMap<Term> made;
  for (Term part : parts_of(roots)) {
    Operands operands;
    for (int i = 0; i < operand_count(part->op); ++i) operands.at(i) = made.at(part[i]);
    Term stand_in = replace(part, operands);
    made[part] = stand_in ? stand_in : operands == part->operands ? part : part->graph->make(*part, operands);
  }
  Terms results;
  for (Term root : roots) results.push_back(made.at(root));
  return results;
}

std::vector<uint64_t> values_of(const Terms& roots, const std::function<uint64_t(Term, uint64_t)>& input) {
  TermMap<uint64_t> values;
  for (Term part : parts_of(roots)) {
    std::array<uint64_t, 3> in{};
    for (int i = 0; i < operand_count(part->op); ++i) in.at(i) = values.at(part[i]);
    values[part] = part.is(Op::variable) || part.is(Op::read) ? input(part, in[0]) & low_bits(part.bits())
                                                              : evaluate(*part, in[0], in[1], in[2]);
  }
  std::vector<uint64_t> results;
  for (Term root : roots) results.push_back(values.at(root));
  return results;
}

}  // namespace ptxlab::term
