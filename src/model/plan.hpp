#pragma once

#include <map>

#include "base/expression.hpp"
#include "base/layout.hpp"
#include "base/text.hpp"
#include "model/workload.hpp"

namespace ptxlab {

enum class FillKind {
  data,     // any values, hard ones included
  nonzero,  // the same without 0
  poison,   // an output
  zeros,
  permutation,  // of 0 to count - 1, each modulo the size n
  iota,
  range,    // from values[0] to values[1]
  list,     // `values`, repeated
  file,     // `content`
  initial,  // a module variable as it was compiled
};

// One thing that the kernels are given. Sizes and values are expressions, the same that a user could type.
struct Argument {
  enum class Kind { scalar, array, buffer, variable };  // an array lies inside a struct passed by value

  std::string name;
  Kind kind = Kind::scalar;
  Layout element;
  std::string value;     // of a scalar
  bool is_free = false;  // a scalar that steers no address or loop, so that tests may vary it
  bool is_size = false;
  bool is_given = false;  // the user chose the value, or the fill
  std::string count;      // of elements
  bool count_is_given = false;
  FillKind fill = FillKind::data;
  Strings values;
  std::string content;
  bool is_read = false;
  bool is_written = false;
  bool is_private = false;  // a static variable inside one of the kernels
  // By size: what the kernels touch where `count` says too little, as it may at sizes that fill no whole block.
  std::map<int64_t, uint64_t> least_bytes;
};

struct Binding {
  size_t argument = 0;
  uint32_t offset = 0;  // among the parameters
  Scalar type = Scalar::u64;
  std::string variable;  // the symbol, for a module variable
  int64_t divisor = 1;   // for a kernel that counts in vectors what the other counts in scalars
};

struct KernelPlan {
  std::string name;
  std::string symbol;
  uint32_t parameter_bytes = 0;
  std::vector<Binding> bindings;
  Strings grid;
  Strings block;
  std::string shared = "0";
  Shape cluster{1, 1, 1};
  bool block_is_guess = true;
  bool block_fits_poorly = false;  // no usual shape fitted the kernel
};

// One line of the launch as the user reads it.
struct Choice {
  std::string subject;
  std::string value;
  std::string reason;
  std::string option;  // that overrides it
  bool is_guess = true;
};

// How to launch kernels on the same arguments, at any size n.
struct Plan {
  std::vector<Argument> arguments;
  std::vector<KernelPlan> kernels;
  std::vector<int64_t> sizes;         // empty for the default sweep
  std::vector<int64_t> ragged_sizes;  // that fill no whole block; only where the kernels check their index
  int degree = 1;                     // the data grows as n to this power
  std::vector<Choice> choices;
  std::string obstacle;      // why the kernels cannot be launched, if so
  std::string incomparable;  // why their outputs cannot be compared, if so
  Strings caveats;           // that equal outputs would hide
  // Other guesses to test under, and in such a plan the options that make it.
  std::vector<Plan> variations;
  std::string varied_by;
};

// `n` and the scalar arguments.
Variables variables_at(const Plan& plan, int64_t n);
Shape evaluate_shape(const Strings& expressions, const Variables& variables);
uint64_t bytes_of(const Argument& argument, const Variables& variables);
uint64_t total_bytes(const Plan& plan, int64_t n);
// Whether one value of an output was left unwritten. A single byte is too likely to match by chance.
bool holds_poison(const Argument& argument, const Buffer& buffer, std::string_view value);
// The plan's own sizes, or else 256 to 1M elements and then one size well past the L2 cache.
std::vector<int64_t> sweep_sizes(const Plan& plan, uint64_t l2_bytes);

}  // namespace ptxlab
