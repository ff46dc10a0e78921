#pragma once

#include <deque>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/term/primitive.hpp"

namespace ptxlab::term {

class Graph;
struct Node;

// An expression. A graph holds each one once, so terms are equal exactly when they are spelt alike.
class Term {
 public:
  Term() = default;
  explicit Term(const Node* node) : node_(node) {}

  explicit operator bool() const { return node_ != nullptr; }
  const Node* operator->() const { return node_; }
  const Node& operator*() const { return *node_; }
  bool operator==(const Term&) const = default;
  // Older terms first, so that the order is the same in every run.
  bool operator<(const Term& other) const;

  Term operator[](size_t operand) const;
  int bits() const;
  bool is(Op op) const;
  bool is_constant() const { return is(Op::constant); }
  bool is_constant(uint64_t value) const;
  // A constant of the same width.
  Term like(uint64_t value) const;

  struct Hash {
    size_t operator()(const Term& term) const { return std::hash<const Node*>()(term.node_); }
  };

 private:
  const Node* node_ = nullptr;
};

using Terms = std::vector<Term>;
using Operands = std::array<Term, 3>;
template <class Value>
using TermMap = std::unordered_map<Term, Value, Term::Hash>;

// Bounds on a value, read without a sign.
struct Range {
  uint64_t low = 0;
  uint64_t high = UINT64_MAX;
};

struct Node : Primitive {
  Operands operands;
  Range range;
  Graph* graph = nullptr;
  uint32_t id = 0;
  uint32_t generation = 0;  // the latest among its variables and arrays
};

struct WidthMismatch : std::invalid_argument {
  WidthMismatch() : std::invalid_argument("the operands of a term have unsuitable widths") {}
};

// Makes and owns terms. Constants are always folded.
class Graph {
 public:
  enum class Form {
    literal,    // as written
    normal,     // rewritten so that more equal values are equal terms
    real_sums,  // and float sums regrouped as if they were exact, which changes their value
  };

  explicit Graph(Form form) : form_(form) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() = default;

  Form form() const { return form_; }
  size_t size() const { return nodes_.size(); }

  Term constant(int bits, uint64_t value);
  Term truth(bool value) { return constant(1, value ? 1 : 0); }
  // A name stands for one variable or array, with the range and generation that it was first given. Rewriting relies
  // on the range.
  Term variable(const std::string& name, int bits, Range range = {}, uint32_t generation = 0);
  Term read(const std::string& array, int bits, Term index, uint32_t generation = 0);
  const std::string& name_of(Term variable_or_read) const { return symbols_[variable_or_read->value].name; }

  uint32_t generation_of(Term variable_or_read) const { return symbols_[variable_or_read->value].generation; }

  // The widths are worked out from the operands, except where the operation leaves the result's open. Throws
  // WidthMismatch.
  Term make(Primitive primitive, Operands operands);
  // Without rewriting.
  Term intern(const Primitive& primitive, const Operands& operands);

 private:
  struct Symbol {
    std::string name;
    Range range;
    uint32_t generation = 0;
  };

  uint64_t symbol(const std::string& name, Range range, uint32_t generation);
  const Node*& place_of(const Primitive& primitive, const Operands& operands);

  Form form_;
  std::deque<Node> nodes_;
  std::vector<const Node*> table_ = std::vector<const Node*>(64);
  std::vector<Symbol> symbols_;
  std::map<std::string, uint64_t, std::less<>> symbol_index_;
};

// Every term that the roots are made of, each after its operands.
Terms parts_of(const Terms& roots);

// Makes the roots anew. `replace` is given each part and its new operands, and returns its stand-in or nothing.
Terms substitute(const Terms& roots, const std::function<Term(Term, const Operands&)>& replace);

// The values of the roots. `input` is asked for each variable, and for each read with its index.
std::vector<uint64_t> values_of(const Terms& roots, const std::function<uint64_t(Term, uint64_t)>& input);

inline bool Term::operator<(const Term& other) const { return node_->id < other->id; }
inline Term Term::operator[](size_t operand) const { return node_->operands.at(operand); }
inline int Term::bits() const { return node_->bits; }
inline bool Term::is(Op op) const { return node_->op == op; }
inline bool Term::is_constant(uint64_t value) const { return is_constant() && node_->value == value; }
inline Term Term::like(uint64_t value) const { return node_->graph->constant(bits(), value); }

}  // namespace ptxlab::term
