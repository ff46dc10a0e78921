#include "code/binary/names.hpp"

#include "check.hpp"

namespace ptxlab::binary {
namespace {

TEST(Names, FileHashesAreCutByLength) {
  // The id ends in digits that run into the length of `k`.
  KernelName name("_ZN41_GLOBAL__N__1a2b3c4d_6_old_cu_5e6f7a8b_421kEPf");
  EXPECT_EQ(name.demangled, "(anonymous namespace)::k(float*)");
  EXPECT_EQ(name.name, "k");
}

TEST(Names, Patterns) {
  KernelName name("_ZN2ns6reduceIfLj256EEEvPT_");
  for (const char* pattern : {"reduce", "ns::reduce", "reduce<float,256>", "ns::reduce<float, 256u>", "*float*"})
    EXPECT_TRUE(name.matches(pattern)) << pattern;
  for (const char* pattern : {"reduc", "reduce<int,256>", "float"}) EXPECT_FALSE(name.matches(pattern)) << pattern;
}

}  // namespace
}  // namespace ptxlab::binary
