#pragma once

#include "engine/cpu/lanes.hpp"
#include "model/semantics/program.hpp"

namespace ptxlab::cpu {

// A program's stretches of computations, laid out for a run in which nothing watches them.
//
// Half the steps of a short kernel give the same in every block, as `mov %r1, %tid.x` does. A warp's registers outlast
// its block, so such a step is run once, before the first.
class Stretches {
 public:
  // A computation that needs watching is part of no stretch.
  Stretches(const semantics::Program& program, const std::function<bool(const term::Primitive&)>& needs_watching);

  // The registers must hold all that the launch fills.
  void run_invariant_steps(term::Lanes* registers) const;
  // Whether the slot holds the same from then on.
  bool is_invariant(semantics::Slot slot) const { return writers_[slot] == 0; }
  // The first step from this one on that is part of no stretch.
  uint32_t end_of(uint32_t step) const { return ends_[step]; }
  // The steps from `begin` up to `end`. With `scratch`, the other lanes keep their values.
  void run(uint32_t begin, uint32_t end, term::Lanes* registers, uint32_t lanes, term::Lanes* scratch) const {
    for (const Computation& each : std::span(varying_.data() + firsts_[begin], varying_.data() + firsts_[end])) {
      each.run(registers, scratch ? *scratch : registers[each.result]);
      if (scratch) copy_lanes(registers[each.result], *scratch, lanes);
    }
  }

 private:
  struct Computation {
    term::LaneFunction function = nullptr;
    term::Primitive primitive;
    semantics::Slot result = semantics::slots::none;
    std::array<semantics::Slot, 3> operands{};

    void run(const term::Lanes* registers, term::Lanes& into) const {
      function(primitive, into, registers[operands[0]], registers[operands[1]], registers[operands[2]]);
    }
  };

  std::vector<int> writers_;  // by slot: how many places write it in a block
  std::vector<Computation> invariant_;
  std::vector<Computation> varying_;
  std::vector<uint32_t> firsts_;  // by step: how many of those come before it
  std::vector<uint32_t> ends_;    // by step
};

}  // namespace ptxlab::cpu
