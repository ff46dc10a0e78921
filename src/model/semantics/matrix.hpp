#pragma once

#include "model/semantics/emitter.hpp"

// What the tensor core instructions share. Each lane holds a few elements of a matrix. Lanes come in groups of four: a
// group shares a row, and each of its lanes has one register's worth of that row.
namespace ptxlab::semantics {

class Fragments {
 public:
  Fragments(Emitter& emitter, Form& form)
      : emitter_(emitter), group_(emitter.lane() >> 2), member_(emitter.lane() & 3) {
    require(form.take("sync") && form.take("aligned"));
    sync();
  }

  // No lane goes on until all have executed the instruction, so one that touches memory also ends with this.
  void sync() { emitter_.effect({.kind = Step::Kind::warp_sync}, {emitter_.number(32, UINT32_MAX)}); }

  Term group() const { return group_; }
  Term member() const { return member_; }

  Term from_lane(Term value, Term lane) {
    Term& known = fetched_[{value, lane}];
    if (!known) known = emitter_.effect({.kind = Step::Kind::exchange}, {value, lane}, value.bits());
    return known;
  }

  // Writes the registers, and goes on with the same temporary slots. A long instruction would else need thousands.
  void end_part(const Form& form) {
    emitter_.end();
    emitter_.begin(form.instruction());
    fetched_.clear();
  }

 private:
  Emitter& emitter_;
  Term group_;
  Term member_;
  std::map<std::pair<Term, Term>, Term> fetched_;
};

// Of the result, the two factors and the addend.
using ProductTypes = std::array<Type, 4>;

// All that `wgmma` keeps of a sum of 8-bit floats, as does `mma` on sm_89.
constexpr int bits_kept_of_fp8 = 13;

// The registers of one product of 8 columns, and of 8 rows for each of the `halves`.
struct TileProduct {
  ProductTypes types;
  size_t halves = 2;
  bool saturates = false;
  Terms a;
  Terms b;
  Terms addends;
  int kept_bits = 25;  // of a float sum, below its largest term
};

// The registers of the result.
Terms multiply_tile(const Emitter& emitter, Fragments& lanes, const TileProduct& tile);

}  // namespace ptxlab::semantics
