#include <gtest/gtest.h>

#include <set>

#include "base/random.hpp"
#include "workload/host/stream_order.hpp"
#include "workload/infer/written_launch.hpp"

namespace ptxlab {
namespace {

// The oracle keeps, for everything, the plain set of operations that come before it.
TEST(StreamOrder, AgreesWithSetsOfOperations) {
  using Set = std::set<size_t>;
  auto add = [](Set& to, const Set& from) { to.insert(from.begin(), from.end()); };
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    host::StreamOrder order;
    std::vector<bool> is_blocking = {true, true, true, false};
    for (size_t stream = 1; stream < is_blocking.size(); ++stream) order.create_stream(is_blocking[stream]);
    std::vector<Set> streams(is_blocking.size());
    std::array<Set, 2> events;
    Set host;
    for (size_t count = 0; count < 20;) {
      size_t stream = random.below(streams.size());
      size_t event = random.below(events.size());
      uint64_t action = random.below(9);
      if (action == 0) {
        order.finish_event(event);
        add(host, events.at(event));
        continue;
      }
      Set& own = streams[stream];
      add(own, host);
      for (size_t other = 0; other < streams.size(); ++other)
        if (is_blocking[stream] && is_blocking[other] && (stream == 0 || other == 0)) add(own, streams[other]);
      if (action == 1) {
        order.record_event(stream, event);
        events.at(event) = own;
      } else if (action == 2) {
        order.wait_for_event(stream, event);
        add(own, events.at(event));
      } else if (action == 3) {
        order.finish_stream(stream);
        add(host, own);
      } else {
        size_t first_unfinished = order.first_unfinished();
        auto unordered = order.submit(stream);
        for (size_t earlier = 0; earlier < count; ++earlier)
          ASSERT_EQ(std::ranges::count(unordered, earlier), own.contains(earlier) ? 0 : 1) << "seed " << seed;
        for (size_t earlier : unordered) ASSERT_GE(earlier, first_unfinished);
        own.insert(count++);
      }
    }
  }
}

// "GRID BLOCK SHARED" of k(float* data, int n, int pitch), after these lines.
std::string written(const std::string& before, const std::string& launch) {
  auto found = infer::find_written_launch(before + "\n k" + launch + "; }", "k", {"", "n", "pitch"}, {"FLAG"});
  return found ? found->grid + " " + found->block + " " + found->shared : "none";
}

TEST(WrittenLaunch, FollowsVariablesAndMacros) {
  EXPECT_EQ(written("void f(int c) { int t = 128;", "<<<(c + t - 1) / t, t, t * sizeof(float)>>>(p, c, w)"),
            "(n+128-1)/128 128 128*4");
  EXPECT_EQ(written("#define T 16\nvoid f() { dim3 b(T, 8), g(w / b.x, c / b.y);", "<int><<<g, b>>>(p, c, w)"),
            "pitch/16,n/8 16,8 0");
  EXPECT_EQ(written("#define UP(a, b) ((a) + b - 1) / b\nvoid f() {", "<<<dim3(UP(c, 32u)), 32>>>(p, c, w)"),
            "((n)+32-1)/32 32 0");
  EXPECT_EQ(written("void f() { // k<<<1, 1>>>(p, c, w);", "<<<(int)ceil(c / 64.0), 64>>>(p, c, w)"),
            "ceil(n/64.0) 64 0");
}

TEST(WrittenLaunch, DividesAsTheCompilerDoes) {
  for (auto [grid, meaning] : {std::pair{"ceil(c / 64)", "(n/64)"},
                               {"ceil((float)(c / 64))", ""},
                               {"std::ceil((float)c / 64)", "ceil((1.0*n)/64)"},
                               {"ceilf(c / float(64))", "ceil(n/(1.0*(64)))"},
                               {"ceil(c / 3 / 64.0)", ""},
                               {"ceil(c / 64.0) / 2", ""},
                               {"c / 64.0 + 1", ""},
                               {"(int)(c / 64.0) * 64", ""}})
    EXPECT_EQ(written("void f() {", std::string("<<<") + grid + ", 64>>>(p, c, w)"), std::string(meaning) + " 64 0")
        << grid;
}

TEST(WrittenLaunch, LeavesAGridWhoseVariablesMayHaveChanged) {
  for (const char* before : {"int g = c / 64; round_up(g, c);", "int g = c / 256; c /= 4;",
                             "float x = c; int g = x / 64;", "int g = c / 64; std::cin >> g;"})
    EXPECT_EQ(written(std::string("void f() {") + before, "<<<g, 64>>>(p, c, w)"), " 64 0") << before;
}

TEST(WrittenLaunch, LeavesAGridThatMayNotFollowTheSize) {
  for (const char* launch : {"<<<4, 64>>>(p, c, w)", "<<<c / 64, 64>>>(p, c / 4, w)", "<<<c / 64, 64>>>(p, c, c)",
                             "<<<c / 64, 64>>>(p, c, 8)", "<<<blocks_for(c), 64>>>(p, c, w)"})
    EXPECT_EQ(written("void f() { int c = 256;", launch), " 64 0") << launch;
}

TEST(WrittenLaunch, GivesUpOnABlockThatIsNotCertain) {
  for (const char* before : {"void f() { int t = 64; t *= 2;", "int t = 64; void f(int t) {",
                             "void g() { int t = 64; } void f() {", "void f() { int t = 64; best(&t);",
                             "void f() { for (int t = 32; t < 99; t *= 2)", "void f() { dim3 t(8); t.y = 2;",
                             "#ifndef t\n#define t 64\n#endif\nvoid f() {", "#define FLAG 64\nvoid f() { int t = FLAG;",
                             "void f() { int t = 64; k<<<1, 32>>>(p, c, w);", "template <int t> void f() {"})
    EXPECT_EQ(written(before, "<<<c / t, t>>>(p, c, w)"), "none") << before;
}

}  // namespace
}  // namespace ptxlab
