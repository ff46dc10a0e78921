#include "base/bytes.hpp"
#include "base/cache.hpp"
#include "base/parallel.hpp"
#include "base/process.hpp"
#include "check.hpp"

namespace ptxlab {
namespace {

TEST(Bytes, AShortReadNamesTheFileAndItsOffset) {
  Bytes part = Bytes("lib.so", std::string(32, 'x')).slice(16, 8, "a part");
  EXPECT_EQ(error_of([&] { part.read<uint64_t>(4); }),
            "lib.so at offset 0x14: truncated or corrupt: a field needs 8 bytes, but 4 are left");
  EXPECT_NE(error_of([&] { part.slice(4, UINT64_MAX - 2, "a part"); }), "");
}

TEST(Text, Globs) {
  EXPECT_TRUE(glob_match("re*<float, ?>", "reduce<float, 8>"));
  EXPECT_FALSE(glob_match("re*e", "reduce0"));
  EXPECT_TRUE(glob_match("a[0]", "a[0]"));
}

TEST(Text, WordsAreSplitButNeverExpanded) {
  EXPECT_EQ(split_words(R"(-DA="x y" '$B' c\ d "")"), (Strings{"-DA=x y", "$B", "c d", ""}));
}

TEST(Text, PrintableTextHoldsNoControlBytes) {
  EXPECT_EQ(printable("\033[2J\xff中"), "\\x1b[2J\\xff中");
  EXPECT_EQ(display_width("中a"), 3U);
  for_seeds(200, [](Random& random) {
    std::string bytes;
    append_raw(bytes, random.next());
    EXPECT_EQ(printable(printable(bytes)), printable(bytes));
  });
}

TEST(Cache, ADamagedEntryCountsAsAbsent) {
  TemporaryFolder folder(new_temporary_prefix());
  Cache cache(folder.path());
  Digest key = digest_of("key");
  cache.store(key, {"one", "", "three"});
  EXPECT_EQ(cache.find(key), (Strings{"one", "", "three"}));
  write_file(folder / key.hex(), replace_all(read_file(folder / key.hex()), "three", "thr3e"));
  EXPECT_FALSE(cache.find(key));
}

TEST(Process, DeathBySignalIsAnError) {
  EXPECT_TRUE(contains(error_of([] { run_process({"sh", "-c", "kill -SEGV $$"}, {}); }), "signal 11"));
}

TEST(Parallel, TheFirstErrorWins) {
  EXPECT_EQ(error_of([] { parallel_for(50, [](size_t index) { throw Error("job {}", index); }); }), "job 0");
}

}  // namespace
}  // namespace ptxlab
