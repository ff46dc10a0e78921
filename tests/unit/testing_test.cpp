#include "analysis/prove/testing.hpp"

#include "check.hpp"
#include "model/inputs.hpp"
#include "workload/guessed.hpp"

namespace ptxlab::prove {
namespace {

using Map = std::function<int32_t(int32_t)>;

// Stands in for a GPU that runs `out[i] = map(in[i])`.
class MapDevice : public Device {
 public:
  MapDevice(Map baseline, Map candidate) : maps_{std::move(baseline), std::move(candidate)} {}

  const DeviceInfo& info() const override { return info_; }
  OrFault<TimingResult> time(const Workload& /*workload*/, const TimingRequest& /*request*/) override { return {}; }

  OrFault<RunResult> run(const Workload& workload, size_t kernel, const RunOptions& options) override {
    const auto& buffers = workload.buffers;
    if (!maps_.at(kernel))
      return {{},
              !options.margins.empty() && options.margins[0] > 0 ? std::nullopt
                                                                 : std::optional(Fault{Fault::Kind::bad_address})};
    std::string content = repeat_to(buffers[0].pattern, buffers[0].size);
    for (size_t offset = 0; offset < content.size(); offset += 4)
      write_scalar(
          content, offset, Scalar::i32,
          static_cast<uint32_t>(maps_.at(kernel)(static_cast<int32_t>(read_scalar(content, offset, Scalar::i32)))));
    return {{{{}, {true, content}}}};
  }

 private:
  std::array<Map, 2> maps_;
  DeviceInfo info_{.memory_bytes = 1 << 30};
};

Results compare(Map baseline, Map candidate) {
  Plan plan{{.sizes = {256, 1024}, .ragged_sizes = {1, 33}}};
  for (const char* name : {"in", "out"})
    plan.arguments.push_back(
        {.name = name, .kind = Argument::Kind::buffer, .element = Layout::of(Scalar::i32), .count = "n"});
  plan.arguments[1].fill = FillKind::poison;
  for (const char* name : {"a", "b"})
    plan.kernels.push_back({.name = name, .parameter_bytes = 16, .bindings = {{0, 0}, {1, 8}}});
  MapDevice device(std::move(baseline), std::move(candidate));
  return test_results({device}, GuessedSource(plan));
}

TEST(Testing, TheWitnessIsTheSmallest) {
  Results results = compare([](int32_t x) { return x / 2; }, [](int32_t x) { return x >> 1; });
  ASSERT_EQ(results.verdict, ResultsVerdict::differ);
  ASSERT_EQ(results.witness->inputs.size(), 1U);
  EXPECT_EQ(results.witness->inputs[0].name + results.witness->inputs[0].value, "in[0]-1");
  EXPECT_EQ(results.witness->n, 1);
  EXPECT_GT(results.mismatches->count, 1);
}

TEST(Testing, EqualKernelsAreOnlyTested) {
  EXPECT_EQ(compare([](int32_t x) { return ~x; }, [](int32_t x) { return x ^ -1; }).verdict, ResultsVerdict::tested);
}

TEST(Testing, KernelsThatDisagreeWithThemselvesAreUnknown) {
  int32_t calls = 0;
  Map unsteady = [&](int32_t) { return ++calls; };
  EXPECT_EQ(compare(unsteady, unsteady).verdict, ResultsVerdict::unknown);
}

TEST(Testing, AFaultNamesKernelBufferAndOption) {
  Results results = compare([](int32_t x) { return x; }, nullptr);
  EXPECT_EQ(results.verdict, ResultsVerdict::unknown);
  EXPECT_EQ(results.reason,
            "at n = 256, b reads or writes outside in, which holds 256 elements (a guess); set its size with --arg "
            "in='i32[COUNT]'");
}

TEST(Tolerance, BitsCountExceptAmongNaNs) {
  EXPECT_TRUE(is_close(Scalar::f32, 0x7fc00000, 0xffc00001, {}));
  EXPECT_FALSE(is_close(Scalar::f32, 0, 0x80000000, {}));
  EXPECT_TRUE(is_close(Scalar::f32, 0x3f800000, 0x3f800002, {.ulp = 2}));
  EXPECT_FALSE(is_close(Scalar::f32, 0x7f800000, 0x3f800000, {.relative = 1}));
  EXPECT_FALSE(is_close(Scalar::i32, 1, 2, {.ulp = 2, .absolute = 5}));
}

}  // namespace
}  // namespace ptxlab::prove
