#include <gmp.h>

#include <cmath>
#include <map>

#include "check.hpp"
#include "engine/algebra/structure.hpp"

namespace ptxlab::algebra {
namespace {

TEST(PrimeField, AgreesWithGmp) {
  for_seeds(20, [](Random& random) {
    PrimeField field(random.next());
    Residue prime = field.prime();
    ASSERT_EQ(prime >> 125, 1U);
    __mpz_struct modulus{};
    __mpz_struct expected{};
    mpz_inits(&modulus, &expected, nullptr);
    mpz_import(&modulus, 1, -1, sizeof prime, 0, 0, &prime);
    Residue ours = 0;
    for (int step = 0; step < 50; ++step) {
      uint64_t factor = random.next();
      uint64_t addend = random.next();
      ours = field.add(field.multiply(ours, field.of(factor)), field.of(addend));
      mpz_mul_ui(&expected, &expected, factor);
      mpz_add_ui(&expected, &expected, addend);
    }
    mpz_mod(&expected, &expected, &modulus);
    // A product with the bare number 1 takes a residue out of Montgomery's form.
    EXPECT_TRUE(field.multiply(ours, 1) == (Residue{mpz_getlimbn(&expected, 1)} << 64 | mpz_getlimbn(&expected, 0)));
    EXPECT_TRUE(field.multiply(ours, field.inverse(ours)) == field.one());
    EXPECT_TRUE(field.power(field.half(), 9) == field.inverse(field.of(512)));
    mpz_clears(&modulus, &expected, nullptr);
  });
}

// An expression, and its values at some points.
struct Sample {
  Real real;
  std::array<long double, 12> values{};
};

Sample random_step(Reals& reals, const Sample& a, const Sample& b, const Sample& c, Random& random) {
  Sample result;
  auto set = [&](const std::optional<Real>& real, auto rule) {
    result.real = real.value_or(Real{});
    for (size_t point = 0; point < result.values.size(); ++point)
      result.values.at(point) = real ? rule(a.values.at(point), b.values.at(point), c.values.at(point)) : NAN;
  };
  // A comparison that only rounding would decide is left out.
  auto chosen = [](long double x, long double y, bool holds, long double yes, long double no) -> long double {
    bool is_unclear = !std::isfinite(x - y) || (x != y && std::fabs(x - y) < 1e-9);
    return is_unclear ? NAN : holds ? yes : no;
  };
  auto signs = static_cast<uint8_t>(random.below(8));
  auto has_sign = [&](long double x) { return (signs & (x < 0 ? negative : x > 0 ? positive : zero)) != 0; };
  Real truth =
      reals.has_sign(reals.subtract(a.real, b.real), signs, structure_of(reals.is_less(a.real, b.real)).comparison);
  switch (random.below(14)) {
    case 11:
      set(reals.select(truth, reals.exp2(reals.subtract(b.real, a.real)), reals.number(1)),
          [&](auto x, auto y, auto) { return chosen(x, y, has_sign(x - y), std::exp2(y - x), 1); });
      break;
    case 12:
      set(reals.exp2(reals.subtract(b.real, reals.maximum(a.real, b.real))),
          [&](auto x, auto y, auto) { return chosen(x, y, x > y, std::exp2(y - x), 1); });
      break;
    case 0: set(reals.add(a.real, b.real), [](auto x, auto y, auto) { return x + y; }); break;
    case 1: set(reals.subtract(a.real, b.real), [](auto x, auto y, auto) { return x - y; }); break;
    case 2: set(reals.multiply(a.real, b.real), [](auto x, auto y, auto) { return x * y; }); break;
    case 3:
      set(reals.divide(a.real, b.real), [](auto x, auto y, auto) { return std::fabs(y) < 1e-6 ? NAN : x / y; });
      break;
    case 4: set(reals.exp2(a.real), [](auto x, auto, auto) { return std::exp2(x); }); break;
    case 5: set(reals.log2(a.real), [](auto x, auto, auto) { return x < 1e-6 ? NAN : std::log2(x); }); break;
    case 6: set(reals.square_root(a.real), [](auto x, auto, auto) { return x < 1e-6 ? NAN : std::sqrt(x); }); break;
    case 7: set(reals.maximum(a.real, b.real), [&](auto x, auto y, auto) { return chosen(x, y, x > y, x, y); }); break;
    case 8: set(reals.minimum(a.real, b.real), [&](auto x, auto y, auto) { return chosen(x, y, x < y, x, y); }); break;
    case 9:
      set(reals.select(truth, b.real, c.real),
          [&](auto x, auto y, auto z) { return chosen(x, y, has_sign(x - y), y, z); });
      break;
    case 10:
      set(reals.combine(Logic::just_one, truth, reals.has_sign(reals.subtract(b.real, c.real), positive)),
          [&](auto x, auto y, auto z) {
            return chosen(x, y, has_sign(x - y) != (y > z), 1, 0) + chosen(y, z, true, 0, 0);
          });
      break;
    default: set(reals.negate(a.real), [](auto x, auto, auto) { return -x; });
  }
  for (long double& value : result.values)
    if (!(std::fabs(value) < 100)) value = NAN;
  return result;
}

TEST(Reals, ExpressionsWithOneFingerprintHaveTheSameValues) {
  int64_t meetings = 0;
  for_seeds(150, [&](Random& random) {
    PrimeField field(random.next());
    Reals reals(field, static_cast<Strategy>(random.below(4)));
    std::vector<Sample> pool = {{reals.input(0, 0)}, {reals.input(0, 1)}, {reals.number(-0.75)}};
    for (size_t point = 0; point < pool[0].values.size(); ++point) {
      pool[0].values.at(point) = 5 * random.unit() - 2;
      pool[1].values.at(point) = 5 * random.unit() - 2;
      pool[2].values.at(point) = -0.75;
    }
    std::map<Residue, Sample> seen;
    for (int count = 0; count < 300; ++count) {
      auto any = [&] { return pool[random.below(pool.size())]; };
      Sample made = random_step(reals, any(), any(), any(), random);
      auto [known, is_new] = seen.try_emplace(made.real.residue, made);
      meetings += is_new ? 0 : 1;
      for (size_t point = 0; point < made.values.size(); ++point)
        ASSERT_FALSE(std::fabs(made.values.at(point) - known->second.values.at(point)) > 1e-5) << count;
      if (is_new && count % 12 == 0) pool.push_back(made);
    }
  });
  EXPECT_GT(meetings, 5000);
}

TEST(Reals, AMaximumIsOfASet) {
  for_seeds(20, [](Random& random) {
    PrimeField field(random.next());
    Reals reals(field, Strategy::usual);
    auto maximum_below = [&](uint64_t count) {
      std::vector<Real> parts;
      parts.reserve(2 * count);
      for (uint64_t index = 0; index < 2 * count; ++index)
        parts.push_back(reals.input(0, index < count ? index : random.below(count)));
      for (; parts.size() > 1; parts.pop_back()) {
        std::swap(parts[random.below(parts.size())], parts.back());
        Real& other = parts[random.below(parts.size() - 1)];
        other = reals.maximum(other, parts.back());
      }
      return parts[0];
    };
    EXPECT_TRUE(reals.are_equal(maximum_below(50), maximum_below(50)));
    EXPECT_FALSE(reals.are_equal(maximum_below(50), maximum_below(49)));
  });
}

// Fermat's little theorem makes x^p equal x, so a high enough degree proves nothing.
TEST(Reals, TheErrorBoundGrowsWithTheDegree) {
  PrimeField field(1);
  Reals reals(field, Strategy::usual);
  Real x = reals.input(0, 0);
  Real power = reals.number(1);
  for (int bit = 125; bit >= 0; --bit) {
    power = reals.multiply(power, power);
    if ((field.prime() >> bit & 1) != 0) power = reals.multiply(power, x);
  }
  EXPECT_LT(reals.exposure().error_bound(), 0x1p-100);
  EXPECT_TRUE(reals.are_equal(power, x));
  EXPECT_GE(reals.exposure().error_bound(), 1);
}

}  // namespace
}  // namespace ptxlab::algebra
