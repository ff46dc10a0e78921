#include "ptxlab/session.hpp"

#include <thread>

#include "check.hpp"

namespace ptxlab {
namespace {

TEST(Session, ServesSeveralCommandsAndOutlivesAnError) {
  Session session({.cache_folder = "", .gpu = std::nullopt, .program = test_program()});
  CompareSettings settings{.files = {test_file("driver/kernels.cu")}, .pairs = {"quarter:nothing"}};
  settings.comparison.questions = {Question::results};
  EXPECT_THROW(session.compare(settings), CommandError);
  settings.pairs = {"quarter:shift_twice"};
  Result result = session.compare(settings);
  EXPECT_EQ(result.verdicts().at(0).results, ResultsVerdict::differ);
  EXPECT_TRUE(result.is_complete() && result.has_any({FailOn::results}) && !result.has_any({FailOn::slower}));
  EXPECT_THROW(session.compare({}), CommandError);
  settings.launch.sizes = {0};
  EXPECT_THROW(session.compare(settings), CommandError);
}

TEST(Session, AStopEndsAKernelThatNeverDoesAndLeavesNothing) {
  TemporaryFolder scratch(new_temporary_prefix());
  std::stop_source stop;
  std::jthread stopper;
  auto stop_soon = [&](const std::string& activity) {
    if (activity != "running spin") return;
    stopper = std::jthread([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      stop.request_stop();
    });
  };
  Session session({"", std::nullopt, false, {}, test_program(), scratch / "t-", stop_soon, stop.get_token()});
  EXPECT_THROW(session.run({.file = test_file("driver/kernels.cu"), .build = {{"spin"}}, .limits = {1e6, UINT64_MAX}}),
               Cancelled);
  EXPECT_EQ(entries_of(scratch.path()), Strings{});
}

}  // namespace
}  // namespace ptxlab
