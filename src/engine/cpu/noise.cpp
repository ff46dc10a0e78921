// Stands in for what the interpreter cannot know. A run with noise moves each approximate result by up to four times
// its documented error, and each sum of float atomics by a few roundings. How far the outputs then move shows how much
// of a difference those errors could explain.
#include <cmath>

#include "base/bytes.hpp"
#include "base/random.hpp"
#include "engine/cpu/machine.hpp"
#include "model/semantics/emitter.hpp"

namespace ptxlab::cpu {
namespace {

using semantics::Unspecified;
using semantics::unspecified_as;

uint64_t function_of(const term::Primitive& primitive) { return primitive.value % term::approximation_variant; }

double two_ulps(Format format, double value) {
  return std::max(std::ldexp(std::fabs(value), 1 - fraction_bits(format)), value == 0 ? 0 : to_double(format, 2));
}

// From the PTX manual, rounded up.
double error_of(const term::Primitive& primitive, double a, double b, double result) {
  Format format = primitive.format;
  double usual = format == Format::f64 ? 0x1p-19 * std::fabs(result) : two_ulps(format, result);
  switch (function_of(primitive)) {
    case term::log2: return std::max(usual, 0x1p-22);
    case term::sine:
    case term::cosine: return 0x1p-20 * std::max(1.0, std::fabs(a));
    case term::tanh: return format == Format::f32 ? 0x1p-11 * std::fabs(result) : two_ulps(format, 1);
    // The manual states none. Operand 1 is the largest term, and cards keep about as many bits of it as the result has.
    case unspecified_as(Unspecified::matrix_product): return usual + 4 * two_ulps(format, b);
    default: return usual;
  }
}

uint64_t moved(Format format, uint64_t bits, double error, uint64_t seed) {
  double value = to_double(format, bits);
  return std::isfinite(value) && error > 0 ? from_double(format, value + error * (8 * Random(seed).unit() - 4)) : bits;
}

}  // namespace

bool has_error_bound(const term::Primitive& primitive) {
  uint64_t function = function_of(primitive);
  return function < term::unspecified || function == unspecified_as(Unspecified::matrix_product) ||
         function == unspecified_as(Unspecified::contraction);
}

uint64_t noisy_approximation(const term::Primitive& primitive, uint64_t a, uint64_t b, uint64_t result,
                             uint64_t noise) {
  // One instruction gives one result for the same operands.
  uint64_t seed = Hasher().add(noise).add(primitive.value).add(a).add(b).digest().low;
  if (function_of(primitive) == unspecified_as(Unspecified::contraction)) return seed % 2 == 0 ? a : b;
  if (!has_error_bound(primitive)) return result;
  Format format = primitive.format;
  return moved(format, result,
               error_of(primitive, to_double(format, a), to_double(format, b), to_double(format, result)), seed);
}

uint64_t noisy_sum(Format format, uint64_t old, uint64_t sum, uint64_t noise) {
  double largest = std::max(std::fabs(to_double(format, old)), std::fabs(to_double(format, sum)));
  return moved(format, sum, old == 0 ? 0 : two_ulps(format, largest),
               Hasher().add(noise).add(old).add(sum).digest().low);
}

}  // namespace ptxlab::cpu
