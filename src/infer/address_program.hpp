#pragma once

#include "infer/subject.hpp"

namespace ptxlab::infer {

// The integer arithmetic of a kernel that decides its addresses and branches, with all else left out.
struct AddressProgram {
  enum class Code {
    move,
    add,
    subtract,
    multiply,
    multiply_high,
    multiply_wide,
    divide,
    remainder,
    minimum,
    maximum,
    shift_left,
    shift_right,
    bit_and,
    bit_or,
    bit_xor,
    extract,
    insert,
    convert,
    less,
    equal,
    select,
    forget,     // the result is not known
    parameter,  // reads the parameters at a + offset
    access,     // touches memory at a + offset
    branch,
    stop,
  };

  struct Step {
    Code code = Code::forget;
    uint32_t result = 0;
    std::array<uint32_t, 4> inputs{};
    uint32_t guard = 0;  // 0 for none
    bool guard_negated = false;
    int bits = 64;
    bool is_signed = false;
    int64_t offset = 0;  // or a branch's target
    int bytes = 0;
    bool is_read = false;
    bool is_written = false;
  };

  struct Value {
    uint64_t bits = 0;
    bool is_known = false;
  };

  // Registers 1 to 12 are the x, y and z of %tid, %ntid, %ctaid and %nctaid; then comes %laneid.
  static constexpr uint32_t first_special = 1;
  static constexpr uint32_t lane = 13;
  // Shared variable i is given the address (i + 1) << shared_shift.
  static constexpr int shared_shift = 24;

  std::vector<Step> steps;
  std::vector<Value> initial;         // registers and constants
  std::vector<int64_t> shared_sizes;  // 0 for dynamic shared memory
  bool reads_block_size = false;

  explicit AddressProgram(const Subject& subject);
};

}  // namespace ptxlab::infer
