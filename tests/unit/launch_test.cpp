#include <cmath>

#include "base/npy.hpp"
#include "check.hpp"
#include "model/inputs.hpp"
#include "workload/infer/inference.hpp"
#include "workload/infer/planner.hpp"

namespace ptxlab {
namespace {

TEST(Expression, DividesAsCDoesExceptInsideCeil) {
  Variables variables{{"n", 1000}};
  EXPECT_EQ(evaluate("n / 256 * 2", variables), 6);
  EXPECT_EQ(evaluate("ceil(n/256)", variables), 4);
  EXPECT_EQ(evaluate("max(4K, 1 << 3) - 0x10 + 1e-1 * 0", variables), 4080);
  EXPECT_EQ(evaluate("1.0 / 4", variables), 0.25);
  EXPECT_EQ(error_of([&] { evaluate("2 * m", variables); }), "in '2 * m': 'm' is not known; the variables are n");
}

TEST(Expression, ErrorsSayWhere) {
  EXPECT_EQ(error_of([] { evaluate("(1 + 2", {}); }), "in '(1 + 2': expected ')' at column 7");
  EXPECT_EQ(error_of([] { evaluate("1 && 2", {}); }), "in '1 && 2': '&&' cannot stand here");
  EXPECT_EQ(error_of([] { evaluate("floor(1, 2)", {}); }), "in 'floor(1, 2)': floor takes one number");
}

// Against sums of products, worked out as the text is written.
TEST(Expression, FollowsCsPrecedence) {
  for_seeds(300, [](Random& random) {
    std::string text = "0";
    int64_t sum = 0;
    for (uint64_t terms = random.below(5); terms > 0; --terms) {
      auto product = static_cast<int64_t>(random.below(50));
      bool subtracts = random.below(2) == 0;
      text += sformat("{}{}", subtracts ? " - " : "+", product);
      for (uint64_t factors = random.below(4); factors > 0; --factors) {
        auto factor = static_cast<int64_t>(1 + random.below(9));
        char sign = "*/%"[random.below(3)];
        text += sformat("{}{}", sign, factor);
        product = sign == '*' ? product * factor : sign == '/' ? product / factor : product % factor;
      }
      sum += subtracts ? -product : product;
    }
    EXPECT_EQ(evaluate(text + " << 1 + 1", {}), 4 * sum) << text;
  });
}

TEST(Scalar, EveryHalfValueSurvivesARoundTrip) {
  for (Scalar type : {Scalar::f16, Scalar::bf16}) {
    for (uint64_t bits = 0; bits < 65536; ++bits) {
      if (std::isnan(decode(type, bits))) continue;
      ASSERT_EQ(encode(type, decode(type, bits)), bits);
    }
  }
  EXPECT_EQ(encode(Scalar::f16, 65520), 0x7c00U);
  EXPECT_EQ(encode(Scalar::f16, 2049), encode(Scalar::f16, 2048));
}

TEST(Scalar, DistanceCountsValues) {
  EXPECT_EQ(distance(Scalar::f32, 0x00000001, 0x80000001), 2U);
  EXPECT_EQ(distance(Scalar::i32, 0xffffffff, 1), 2U);
  for_seeds(300, [](Random& random) {
    auto value = static_cast<float>(random.unit() - 0.5);
    EXPECT_EQ(distance(Scalar::f32, encode(Scalar::f32, value), encode(Scalar::f32, std::nextafter(value, 1.0F))), 1U);
  });
}

TEST(Values, EdgesHoldTheHardCases) {
  auto texts = [](Scalar type) {
    Strings found;
    for (uint64_t bits : edge_values(type)) found.push_back(value_text(type, bits));
    return found;
  };
  for (const char* value : {"-2147483648", "2147483647", "-3", "0"})
    EXPECT_TRUE(has(texts(Scalar::i32), value)) << value;
  for (const char* value : {"0", "-0", "nan", "inf", "-inf", "1e-45"})
    EXPECT_TRUE(has(texts(Scalar::f32), value)) << value;
}

TEST(Options, Buffers) {
  Argument argument{.name = "in", .kind = Argument::Kind::buffer};
  infer::apply_argument(argument, "i32[]:1,2,3");
  EXPECT_EQ(argument.count, "3");
  infer::apply_argument(argument, "f32[4*n]");
  EXPECT_EQ(bytes_of(argument, {{"n", 10}}), 160U);
  EXPECT_TRUE(contains(error_of([&] { infer::apply_argument(argument, "real[n]"); }), "not a type"));
}

TEST(Npy, ReadsEitherByteOrderAndRefusesAShortFile) {
  auto file = [](const std::string& header, const std::string& data) {
    return Bytes("x.npy", std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header + data);
  };
  EXPECT_EQ(read_npy(file("{'descr': '>i2', 'fortran_order': False, 'shape': (1, 2), }", "abcd")).content, "badc");
  EXPECT_TRUE(contains(error_of([&] { read_npy(file("{'descr': '<f4', 'shape': (2,)}", "abcd")); }), "truncated"));
}

TEST(Formula, RecoversPolynomials) {
  EXPECT_EQ(infer::fit_formula(1024, {4, 8, 12, 16, 20}).text, "ceil(n/256)");
  for_seeds(200, [](Random& random) {
    auto square = static_cast<int64_t>(random.below(3));
    auto linear = static_cast<int64_t>(random.below(9));
    auto constant = static_cast<int64_t>(random.below(9));
    auto value = [&](int64_t n) { return square * n * n + linear * n + constant; };
    auto formula = infer::fit_formula(256, {value(256), value(512), value(768), value(1024), value(1280)});
    EXPECT_EQ(evaluate(formula.text, {{"n", 77}}), value(77)) << formula.text;
  });
}

}  // namespace
}  // namespace ptxlab
