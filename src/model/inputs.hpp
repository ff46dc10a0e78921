#pragma once

#include <map>

#include "base/expression.hpp"
#include "base/random.hpp"
#include "model/workload.hpp"

namespace ptxlab {

enum class ValueMix {
  plain,   // small integers, and floats from -4 to 4
  edges,   // half of them limits, zeros, infinities, NaN, subnormals and powers of two
  bits,    // any bits
  timing,  // like plain, but floats are positive, so that no slow path for odd values is timed
};

std::vector<uint64_t> edge_values(Scalar type);

// Draws test values for one field.
class ValueSource {
 public:
  ValueSource(const Field& field, ValueMix mix);
  uint64_t next(Random& random);

 private:
  uint64_t plain(Random& random) const;

  const Field* field_;
  ValueMix mix_;
  std::vector<uint64_t> edges_;
};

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

// One thing that the sides are given. Sizes and values are expressions, the same that a user could type.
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

// One line of the launch as the user reads it.
struct Choice {
  std::string subject;
  std::string value;
  std::string reason;
  std::string option;  // that overrides it
  bool is_guess = true;
};

// What may be varied among the workloads of one source, and what was guessed about them.
struct InputSpace {
  std::vector<Argument> arguments;
  std::vector<int64_t> sizes;         // empty for the default sweep
  std::vector<int64_t> ragged_sizes;  // that fill no whole block; only where the kernels check their index
  int degree = 1;                     // the data grows as n to this power
  std::vector<Choice> choices;
  std::string obstacle;      // why the sides cannot be run, if so
  std::string incomparable;  // why their outputs cannot be compared, if so
  Strings caveats;           // that equal outputs would hide
  std::string varied_by;     // in a variation, the options that make it
};

// `n` and the scalar arguments.
Variables variables_at(const InputSpace& space, int64_t n);
// At least 1, and small enough that sums of such counts do not overflow.
int64_t evaluate_count(const std::string& expression, const Variables& variables);
uint64_t bytes_of(const Argument& argument, const Variables& variables);
uint64_t total_bytes(const InputSpace& space, int64_t n);
// The space's own sizes, or else 256 to 1M elements and then one size well past the L2 cache.
std::vector<int64_t> sweep_sizes(const InputSpace& space, uint64_t l2_bytes);

// One point of an input space. Both lists are by argument.
struct Inputs {
  int64_t n = 0;
  std::vector<std::string> contents;  // a buffer's may be shorter than the buffer, and then repeats
  std::vector<uint64_t> bytes;
};

Inputs make_inputs(const InputSpace& space, int64_t n, ValueMix mix, uint64_t seed);

// Buffer i belongs to argument i. It is empty for one that is passed by value.
std::vector<Buffer> buffers_for(const InputSpace& space, const Inputs& inputs);

}  // namespace ptxlab
