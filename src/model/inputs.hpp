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
  // In these, special values come together, as single draws would never have them.
  zeros,
  equal,       // all 3
  sparse,      // mostly 0
  negative,    // all
  large,       // floats up to 200, past where an exponential overflows
  large_mean,  // 1000, and a spread of 1
  tiny,        // floats up to 0.001
  masked,      // half of them -inf, or the lowest integer
  all_masked,
  huge,  // floats near the square root of the largest, and integers near the largest
  // These stress floats, and leave integers plain.
  wide,            // magnitudes from 1/4096 to 4096
  very_negative,   // -300 to -200, where every exponential underflows
  cancelling,      // 1000 or -1000, and a spread of 1
  near_overflow,   // up to an eighth of the largest
  near_underflow,  // up to 4096 times the smallest normal value
  halves,          // floats from -4 to 4 in steps of a half, and integers as in `edges`
  recorded,        // each argument's `content`
};

// Whether sums of such values stay finite and keep most of their digits.
bool is_moderate(ValueMix mix);

std::vector<uint64_t> edge_values(Scalar type);

// Draws test values for one field.
class ValueSource {
 public:
  ValueSource(const Field& field, ValueMix mix);
  uint64_t next(Random& random);

 private:
  uint64_t plain(Random& random) const;
  uint64_t together(Random& random) const;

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
  offsets,  // where the rows of a sparse matrix start: from 0, rising by each row's length, which may be 0
  sorted,
  range,    // from values[0] to values[1]
  list,     // `values`, repeated
  file,     // `content`
  null,     // no buffer at all
  initial,  // a module variable as it was compiled
};

// The mean length of the rows in `offsets` is at most this.
constexpr uint64_t most_per_row = 8;

// One thing that the sides are given. Sizes and values are expressions, the same that a user could type.
struct Argument {
  enum class Kind { scalar, array, buffer, variable };  // an array lies inside a struct passed by value

  std::string name;
  Kind kind = Kind::scalar;
  Layout element;
  std::string value;     // of a scalar
  bool is_free = false;  // a scalar that steers no address or loop, so that tests may vary it
  bool is_size = false;
  bool counts_rounds = false;  // of a loop
  bool is_given = false;       // the user chose the value, or the fill
  std::string count;           // of elements
  bool count_is_given = false;
  bool is_part = false;  // of a recorded allocation
  FillKind fill = FillKind::data;
  Strings values;
  std::string content;
  bool is_read = false;
  bool is_written = false;
  bool is_private = false;     // and so no result, as a static variable inside a function is
  bool keeps_initial = false;  // a variable that holds only what launches leave in it, such as a lock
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
  int64_t small_size = 0;  // the smallest round one with several blocks, if that is less than the sweep's first
  int64_t size_step = 1;   // the sizes that ptxlab chooses are multiples of it, to fill whole tiles
  int degree = 1;          // the data grows as n to this power
  std::vector<Choice> choices;
  std::string obstacle;       // why the sides cannot be run, if so
  std::string incomparable;   // why their outputs cannot be compared, if so
  Strings possible_overruns;  // that equal outputs would hide
  // Why a difference between the sides might be no more than one between the guesses for them, if so.
  std::string unlike_guesses;
  bool does_unlike_work = false;  // so that times cannot be compared either
  std::string unfair_guess;       // that slows one side alone, if any
  bool has_results_by_block = false;
  bool has_blind_grid = false;   // that no index check bears out
  bool fails_assertion = false;  // at its first size, whatever the data
  Strings blind_spots;           // of the guesses, which a difference may come from
  bool has_recorded_data = false;
  bool is_steered_by_data = true;  // in a branch or an address, for all that is known
  // Where host code makes the sides: the first size at which that of just one goes wrong, and by size, a kernel that it
  // first launches there.
  int64_t failing_size = 0;
  std::map<int64_t, std::string> later_kernels;
};

// `n` and the scalar arguments.
Variables variables_at(const InputSpace& space, int64_t n);
// At least 1, and small enough that sums of such counts do not overflow.
int64_t evaluate_count(const std::string& expression, const Variables& variables);
uint64_t bytes_of(const Argument& argument, const Variables& variables);
uint64_t total_bytes(const InputSpace& space, int64_t n);
// The first multiple of the space's `size_step` from n on.
int64_t in_whole_tiles(const InputSpace& space, int64_t n);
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
