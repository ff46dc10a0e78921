#include "model/survey.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "analysis/prove/testing.hpp"
#include "check.hpp"

namespace ptxlab {
namespace {

std::string text_of(const prove::Difference& found) {
  const prove::Mismatches& all = found.mismatches;
  return sformat("{} of {}; {:.6g} {:.6g} {:.6g}; {} {} {}; {} {} {}", all.count, all.compared, all.max_absolute,
                 all.max_relative, static_cast<double>(all.max_ulp.value_or(0)), found.is_gross, found.needed_tolerance,
                 found.met_open_nan, found.output, found.baseline.value, found.candidate.value);
}

TEST(Survey, SaysWhatAComparisonOfEveryValueDoes) {
  using enum Scalar;
  for_seeds(400, [](Random& random) {
    constexpr uint64_t count = 512;
    const Scalar type = std::array{f16, bf16, f32, f32, f64, i8, u16, i32, u64}.at(random.below(9));
    const auto bytes = static_cast<uint64_t>(size_of(type));
    const Tolerance tolerance = std::array<Tolerance, 4>{{{}, {}, {.ulp = 2}, {0, 1e-2, 1e-6}}}.at(random.below(4));
    Workload workload{{{"out", count * bytes, "\xa5", {}, {}, Buffer::Role::output, Layout::of(type), false, true}}};
    const Buffer& buffer = workload.buffers[0];
    ValueSource plain(buffer.element.fields[0], ValueMix::plain);
    ValueSource odd(buffer.element.fields[0], ValueMix::edges);
    std::array<std::string, 2> contents = {buffer.initial_content(), buffer.initial_content()};
    const uint64_t rarity = 1 + random.below(2000);
    for (uint64_t offset = 0; offset < buffer.size; offset += bytes) {
      ValueSource& values = random.below(rarity) == 0 ? odd : plain;
      uint64_t shared = values.next(random);
      for (std::string& content : contents)
        if (uint64_t draw = random.below(4 * rarity); draw != 0)
          write_scalar(content, offset, type, draw == 1 ? odd.next(random) : shared + (draw % 3 == 0 ? draw % 5 : 0));
    }
    Surveyor surveyor(buffer, tolerance, {scale_of_start(buffer.element, contents[0], contents[1]), 1});
    surveyor.add(0, contents[0], contents[1]);
    prove::PairOutputs whole;
    prove::PairOutputs surveyed;
    for (size_t side : {0, 1}) {
      whole.runs.at(side).buffers = {{.changed = true, .content = contents.at(side)}};
      surveyed.runs.at(side).buffers = {{.changed = true, .is_held = true, .survey = surveyor.finish()}};
    }
    EXPECT_EQ(text_of(compare_outputs(workload, surveyed, tolerance)),
              text_of(compare_outputs(workload, whole, tolerance)));
  });
}

TEST(Survey, OnePeakCountsInTheScale) {
  std::vector<float> values(300'001, -0.5F);
  values[7] = NAN;
  values[299'999] = 1e6;
  EXPECT_EQ(sum_of_sizes(Scalar::f32, {reinterpret_cast<const char*>(values.data()), 4 * values.size()}), 1'149'999.5);
}

}  // namespace
}  // namespace ptxlab
