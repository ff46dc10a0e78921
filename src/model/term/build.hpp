#pragma once

#include "model/term/graph.hpp"

// Short ways to write terms.
namespace ptxlab::term {

inline Term make(Op op, Term a, Term b = {}, Term c = {}) { return a->graph->make({.op = op}, {a, b, c}); }

inline Term operator+(Term a, Term b) { return make(Op::add, a, b); }
inline Term operator-(Term a, Term b) { return make(Op::subtract, a, b); }
inline Term operator*(Term a, Term b) { return make(Op::multiply, a, b); }
inline Term operator&(Term a, Term b) { return make(Op::bit_and, a, b); }
inline Term operator|(Term a, Term b) { return make(Op::bit_or, a, b); }
inline Term operator^(Term a, Term b) { return make(Op::bit_xor, a, b); }
inline Term operator<<(Term a, Term b) { return make(Op::shift_left, a, b); }
inline Term operator>>(Term a, Term b) { return make(Op::shift_right, a, b); }
inline Term operator+(Term a, uint64_t b) { return b == 0 ? a : a + a.like(b); }
inline Term operator*(Term a, uint64_t b) { return a * a.like(b); }
inline Term operator&(Term a, uint64_t b) { return a & a.like(b); }
inline Term operator<<(Term a, uint64_t b) { return a << a.like(b); }
inline Term operator>>(Term a, uint64_t b) { return a >> a.like(b); }
inline Term operator~(Term a) { return a ^ a.like(UINT64_MAX); }
inline Term operator-(Term a) { return a.like(0) - a; }

inline Term equal(Term a, Term b) { return make(Op::equal, a, b); }
inline Term equal(Term a, uint64_t b) { return equal(a, a.like(b)); }
inline Term less(Term a, Term b, bool is_signed = false) { return make(is_signed ? Op::less_signed : Op::less, a, b); }
inline Term less(Term a, uint64_t b) { return less(a, a.like(b)); }
inline Term select(Term condition, Term a, Term b) { return make(Op::select, condition, a, b); }
inline Term minimum(Term a, Term b, bool is_signed = false) {
  return make(is_signed ? Op::minimum_signed : Op::minimum, a, b);
}
inline Term maximum(Term a, Term b, bool is_signed = false) {
  return make(is_signed ? Op::maximum_signed : Op::maximum, a, b);
}
inline Term concatenate(Term high, Term low) { return make(Op::concatenate, high, low); }

inline Term extract(Term a, int first, int bits) {
  return a->graph->make({.op = Op::extract, .bits = static_cast<uint8_t>(bits), .value = static_cast<uint64_t>(first)},
                        {a});
}
inline Term top_bit(Term a) { return extract(a, a.bits() - 1, 1); }

// Cuts or extends.
inline Term resize(Term a, int bits, bool is_signed = false) {
  if (bits <= a.bits()) return extract(a, 0, bits);
  return a->graph->make({.op = is_signed ? Op::sign_extend : Op::zero_extend, .bits = static_cast<uint8_t>(bits)}, {a});
}

// Float operations in one format and rounding mode.
struct FloatOps {
  Format format = Format::f32;
  Rounding rounding = Rounding::nearest;

  // One that rounds.
  Term rounded(Op op, Term a, Term b = {}, Term c = {}) const {
    return a->graph->make({.op = op, .format = format, .rounding = rounding}, {a, b, c});
  }
  Term exact(Op op, Term a, Term b = {}) const { return FloatOps{format}.rounded(op, a, b); }

  Term add(Term a, Term b) const { return rounded(Op::float_add, a, b); }
  Term multiply(Term a, Term b) const { return rounded(Op::float_multiply, a, b); }
  Term negate(Term a) const { return exact(Op::float_negate, a); }
  Term absolute(Term a) const { return exact(Op::float_absolute, a); }
  Term less(Term a, Term b) const { return exact(Op::float_less, a, b); }
  Term equal(Term a, Term b) const { return exact(Op::float_equal, a, b); }
  Term is_nan(Term a) const { return ~equal(a, a); }
  Term same(Term a, Term b) const { return exact(Op::float_same, a, b); }
  Term convert(Term a, Format target) const {
    bool widens = target == Format::f64 || (target == Format::f32 && format != Format::f64);
    Rounding mode = widens ? Rounding::nearest : rounding;
    return target == format
               ? a
               : a->graph->make({.op = Op::float_convert, .format = format, .target = target, .rounding = mode}, {a});
  }
  Term to_integer(Term a, int bits, bool is_signed) const {
    return a->graph->make({.op = is_signed ? Op::float_to_signed : Op::float_to_unsigned,
                           .bits = static_cast<uint8_t>(bits),
                           .format = format,
                           .rounding = rounding},
                          {a});
  }
};

inline Term approximate(uint64_t function, Format format, Term a, Term b = {}) {
  return a->graph->make({.op = Op::approximate, .format = format, .value = function}, {a, b ? b : a});
}

}  // namespace ptxlab::term
