#pragma once

#include <span>

#include "engine/cpu/lanes.hpp"
#include "model/semantics/program.hpp"
#include "model/shape.hpp"

namespace ptxlab::cpu {

class Machine;
struct RunningLaunch;
struct Warp;

// Runs the start of a block for all its warps at once, which for a short kernel is all of it.
//
// Most of such a kernel works out an index, and an index is the same line through the threads' numbers at every step.
// So it is held as two numbers for the whole block, and is written to the registers only if something needs it there.
class Lockstep {
 public:
  static bool suits(const RunningLaunch& launched);
  // The registers must hold all that stays the same from block to block.
  Lockstep(const RunningLaunch& launched, Machine& machine, std::span<Warp> warps);

  // Up to a loop, a branch that parts the threads, or any step but a computation or a plain access. Leaves the warps
  // there, with the block's index in their registers. Returns the number of steps that each took.
  uint32_t run(const Shape& block);

 private:
  // Thread t holds first + t * stride, cut to the value's width.
  struct Line {
    uint64_t first = 0;
    uint64_t stride = 0;
    uint64_t mask = 0;
    bool exists = false;
    bool is_in_registers = true;

    uint64_t at(uint64_t thread) const { return (first + thread * stride) & mask; }
  };

  bool never_wraps(const Line& line, int bits, bool is_signed) const;
  bool keeps_line(const semantics::Step& step) const;
  void set(semantics::Slot slot, const Line& line);
  void write_out(semantics::Slot slot);
  // These return whether the warps may go on together.
  bool compute(const semantics::Step& step, uint32_t index);
  bool access(const semantics::Step& step, uint32_t index);
  bool run_in_each_warp(const semantics::Step& step, uint32_t index);

  const RunningLaunch& launched_;
  Machine& machine_;
  std::span<Warp> warps_;
  uint64_t last_thread_;
  std::vector<Line> lines_;               // by slot
  std::vector<semantics::Slot> changed_;  // to a line, in this block
};

}  // namespace ptxlab::cpu
