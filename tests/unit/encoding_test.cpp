#include "base/encoding.hpp"

#include <gtest/gtest.h>

#include "base/error.hpp"
#include "base/location.hpp"
#include "base/pasted_text.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace ptxlab {
namespace {

std::string jumble(uint64_t seed, const Strings& pieces) {
  Random random(seed);
  std::string text;
  for (uint64_t count = random.below(30); count > 0; --count) text += pieces[random.below(pieces.size())];
  return text;
}

TEST(Encoding, AnyBytesBecomeUtf8WithTheSameLines) {
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    std::string bytes = "//" + jumble(seed, {"a", "\n", "\\", "\xb0", "\x81", "\xff", "\xe4\xb8\xad", "0", " "}) + "\n";
    std::string text = decode_text(bytes, "k.cu").text;
    EXPECT_TRUE(is_utf8(text)) << seed;
    EXPECT_EQ(lines_of(text).size(), lines_of(bytes).size()) << seed;
  }
}

TEST(Encoding, OnlyASecondByteIsAFalseContinuation) {
  EXPECT_EQ(decode_text("a\n// \xb0\x5c\r\nb", "").false_continuation, 2);
  EXPECT_EQ(decode_text("// \xb1 \x95\x5c\nb", "").false_continuation, 1);
  EXPECT_EQ(decode_text("// \xb0\xa1\\\nb", "").false_continuation, 0);
  EXPECT_EQ(decode_text("// caf\xe9 \\\nb", "").text, "// café \\\nb\n");
}

TEST(PastedText, TidyingKeepsTheLinesAndIsDoneAtOnce) {
  Strings pieces = {"x", "\n", "// ", "/* ", " */", "\"", "'", "R\"(", ")\"", "\\", "#", "\u00a0", "中", "；"};
  for (uint64_t seed = 0; seed < 4000; ++seed) {
    auto syntax = static_cast<Syntax>(seed % 4);
    std::string text = jumble(seed, pieces);
    std::string once = tidy(text, syntax).text;
    EXPECT_EQ(std::ranges::count(once, '\n'), std::ranges::count(text, '\n')) << seed;
    EXPECT_EQ(tidy(once, syntax).text, once) << seed;
  }
}

TEST(Location, ARecordedNameLeadsBackToItsFile) {
  EXPECT_EQ(recorded_path(R"(/a\\b/\344\270\255.cu)"), "/a\\b/中.cu");
  EXPECT_EQ(recorded_path(name_for_compiler("a\"b\nc")), "a\"b\nc");
}

}  // namespace
}  // namespace ptxlab
