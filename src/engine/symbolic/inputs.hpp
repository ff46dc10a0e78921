#pragma once

#include <deque>
#include <memory>
#include <stdexcept>

#include "base/parallel.hpp"
#include "base/scalar.hpp"
#include "model/plan.hpp"
#include "model/semantics/program.hpp"
#include "model/term/build.hpp"
#include "model/term/graph.hpp"

namespace ptxlab::symbolic {

// What --assume states of the inputs: a C expression over scalars, `in[i]` for every element, and `in[3]` for one.
struct Condition {
  struct Reference {
    term::Term variable;
    size_t argument = 0;
    bool is_each = false;  // element i
    uint64_t offset = 0;   // from the start of that element, or else of the argument
    Scalar type = Scalar::u8;
  };

  std::string text;
  std::shared_ptr<term::Graph> graph;
  term::Term truth;
  std::vector<Reference> references;

  bool is_for_each() const { return std::ranges::any_of(references, &Reference::is_each); }
};

// Throws if the text is no such expression over the plan's arguments.
Condition parse_condition(const std::string& text, const InputSpace& space);

using semantics::Slot;
using semantics::Step;
using term::Op;
using term::Term;
using term::Terms;

// This way of proving does not work for these kernels. The message says why, for the user.
struct GiveUp : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct TooLarge : GiveUp {
  using GiveUp::GiveUp;
};

// Something was learnt that the run should have known from its start.
struct Restart : std::exception {};

// A buffer or a variable, as cells of one width, each named by its byte offset.
struct Array {
  std::string name;  // unique; the kernels share the arrays that the host can see
  std::string label;
  semantics::Space space = semantics::Space::global;
  std::optional<uint64_t> size;
  std::optional<size_t> argument;  // only if the kernels share it

  bool is_parameters = false;
  std::array<const std::string*, 2> initial{};  // by kernel; null if the host decides
  Term base;
  int cell_bytes = 8;  // the narrowest access so far
  uint64_t skew = 0;   // of its start from an aligned address
};

struct CellValue {
  Scalar type = Scalar::u8;
  Term start;
};

// The value that a cell is part of. In padding, or where we cannot tell, the cell as an integer.
CellValue field_at(const Layout& element, Term offset, int cell_bytes);

// Whether an expression of the plan is the same at every size.
bool is_fixed(const std::string& expression);
// Whether the user gave this scalar a value, which no proof or counterexample may then vary.
bool is_stated(const Argument& argument);

// The inputs of a pair of kernels, as terms.
class SymbolicInputs {
 public:
  // With a size, every scalar that steers an address or a loop has its value in the plan. Without, only those given.
  SymbolicInputs(const Plan& plan, const std::vector<Condition>& conditions, std::optional<int64_t> n, double seconds,
                 term::Graph::Form form = term::Graph::Form::normal);

  term::Graph& graph() { return graph_; }
  const Plan& plan() const { return plan_; }
  const semantics::Program& program(size_t kernel) const { return plan_.program(kernel); }
  Term scalar(size_t argument) const { return scalars_.at(argument); }
  Array& array_of(size_t kernel, size_t object) { return *objects_.at(kernel).at(object); }
  // The array whose address this is a multiple of; null for any other term.
  Array* array_at(Term atom);
  static constexpr uint64_t alignment = 256;

  Term parameter(size_t kernel, uint64_t offset, int bytes);
  // What a cell holds before the launch. `owner` tells apart the copies of shared and local memory.
  Term initial(const Array& array, size_t kernel, uint64_t owner, Term offset);
  Term undefined(int bits, uint32_t generation);
  static void require_cells(Array& array, int bytes);
  // What a launch stores in a variable, the next one finds there. So it may hold anything, and not just its initial
  // value.
  void require_any_contents(Array& array, size_t kernel);
  // The arguments that a proof takes to hold their initial values.
  std::vector<size_t> initialised_variables() const;
  // Nothing unless the user stated it, and it is linear in n.
  Term stated_bytes(const Array& array);
  // What --assume says of the scalars, and of the elements that these terms read.
  Terms facts_about(const Terms& terms);
  void count_steps(uint64_t steps);

 private:
  Term make_scalar(size_t index, const Variables* values);
  void add_objects(size_t kernel);
  Array& add_array(Array array);
  Term input(size_t argument, Term offset, int bytes);
  Term instance_of(const Condition& condition, uint64_t element_size, Term element_start);

  term::Graph graph_;
  const Plan& plan_;

  const std::vector<Condition>& conditions_;
  Variables nominal_;
  bool is_for_one_size_;
  Terms scalars_;
  std::deque<Array> arrays_;
  std::map<size_t, Array*> arguments_;
  std::array<std::vector<Array*>, 2> objects_;
  term::TermMap<Array*> bases_;
  uint64_t undefined_count_ = 0;
  uint64_t steps_ = 0;
  Stopwatch watch_;
  double seconds_;
};

constexpr uint64_t largest_size = INT32_MAX;

}  // namespace ptxlab::symbolic
