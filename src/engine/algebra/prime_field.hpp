#pragma once

#include <cstdint>
#include <span>

namespace ptxlab::algebra {

// A number modulo a prime, in Montgomery's form.
using Residue = __uint128_t;

// Arithmetic modulo a random prime of 126 bits. A fixed prime would be quicker, but some constants would be equal in
// it: 2^127 is a float, and is 1 modulo 2^127 - 1.
class PrimeField {
 public:
  explicit PrimeField(uint64_t seed);

  Residue prime() const { return prime_; }
  Residue one() const { return one_; }
  Residue half() const { return (one_ % 2 == 0 ? one_ : one_ + prime_) / 2; }
  Residue of(uint64_t number) const { return multiply(number, radix_squared_); }
  Residue power(Residue base, uint64_t exponent) const;
  // Of any but 0.
  Residue inverse(Residue a) const;
  // As good as drawn at random from 2^125 values, anew for each key.
  Residue hash(std::span<const Residue> key) const;

  Residue negate(Residue a) const { return a == 0 ? 0 : prime_ - a; }
  Residue add(Residue a, Residue b) const { return reduced(a + b); }
  Residue multiply(Residue a, Residue b) const {
    Residue sum = 0;
    for (Residue word : {low(b), high(b)}) {
      Residue first = low(a) * word + low(sum);
      Residue multiple = low(low(first) * negated_inverse_);
      sum = high(a) * word + high(sum) + high(first) + multiple * high(prime_) +
            high(multiple * low(prime_) + low(first));
    }
    return reduced(sum);
  }

 private:
  static Residue low(Residue a) { return static_cast<uint64_t>(a); }
  static Residue high(Residue a) { return a >> 64; }
  Residue reduced(Residue a) const { return a >= prime_ ? a - prime_ : a; }

  uint64_t seed_;
  Residue prime_;
  uint64_t negated_inverse_;  // of the prime, modulo 2^64
  Residue one_;               // 2^128
  Residue radix_squared_;
  Residue radix_cubed_;
};

}  // namespace ptxlab::algebra
