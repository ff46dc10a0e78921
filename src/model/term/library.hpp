#pragma once

#include <mpfr.h>

#include <string_view>

#include "model/term/primitive.hpp"

// What the functions of CUDA's math library mean. Their code is bit tricks and polynomials, which only come close.
namespace ptxlab::term {

struct LibraryFunction {
  std::string_view name;  // for a double
  int (*unary)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t) = nullptr;
  int (*binary)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t) = nullptr;
  bool is_slow_when_large = false;  // MPFR's time grows with the operand's exponent
};

// The `value` of an `approximate` for this function; 0 if there is none of that name.
uint64_t library_approximation(std::string_view name);

// What an `approximate` stands for, be it an instruction or a call. Null if the manual gives it no meaning.
const LibraryFunction* meaning_of(const Primitive& approximation);

}  // namespace ptxlab::term
