#include "engine/algebra/prime_field.hpp"

#include <gmp.h>
#include <xxhash.h>

#include "base/error.hpp"
#include "base/random.hpp"

namespace ptxlab::algebra {
namespace {

class BigInteger {
 public:
  explicit BigInteger(Residue number) {
    mpz_init(&value_);
    mpz_import(&value_, 1, -1, sizeof number, 0, 0, &number);
  }
  BigInteger(const BigInteger&) = delete;
  BigInteger& operator=(const BigInteger&) = delete;
  ~BigInteger() { mpz_clear(&value_); }

  mpz_ptr get() { return &value_; }
  Residue residue() const { return Residue{mpz_getlimbn(&value_, 1)} << 64 | mpz_getlimbn(&value_, 0); }

 private:
  __mpz_struct value_{};
};

Residue inverse_modulo(Residue number, Residue modulus) {
  BigInteger result(number);
  mpz_invert(result.get(), result.get(), BigInteger(modulus).get());
  return result.residue();
}

Residue power_of_two(int exponent, Residue modulus) {
  BigInteger result(2);
  mpz_powm_ui(result.get(), result.get(), exponent, BigInteger(modulus).get());
  return result.residue();
}

// Each is as likely as any other.
Residue random_prime(uint64_t seed) {
  for (Random random(seed);;) {
    Residue candidate = Residue{random.next() >> 3} << 64 | Residue{1} << 125 | 1;
    candidate |= random.next();
    if (mpz_probab_prime_p(BigInteger(candidate).get(), 40) != 0) return candidate;
  }
}

}  // namespace

PrimeField::PrimeField(uint64_t seed)
    : seed_(seed),
      prime_(random_prime(seed)),
      negated_inverse_(0 - static_cast<uint64_t>(inverse_modulo(prime_, Residue{1} << 64))),
      one_(power_of_two(128, prime_)),
      radix_squared_(power_of_two(256, prime_)),
      radix_cubed_(power_of_two(384, prime_)) {}

Residue PrimeField::power(Residue base, uint64_t exponent) const {
  Residue result = one_;
  for (; exponent != 0; exponent /= 2, base = multiply(base, base))
    if (exponent % 2 == 1) result = multiply(result, base);
  return result;
}

Residue PrimeField::inverse(Residue a) const {
  PTXLAB_ASSERT(a != 0);
  return multiply(inverse_modulo(a, prime_), radix_cubed_);
}

Residue PrimeField::hash(std::span<const Residue> key) const {
  XXH128_hash_t digest = XXH3_128bits_withSeed(key.data(), key.size_bytes(), seed_);
  return (Residue{digest.high64} << 64 | digest.low64) >> 3;
}

}  // namespace ptxlab::algebra
