#include "engine/exec/schedule.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <deque>
#include <thread>

#include "base/random.hpp"

namespace ptxlab::exec {
namespace {

// Is lost after a number of jobs, and notices if its card is used twice at once.
class Card : public Device {
 public:
  Card(int jobs, const std::string& uuid, std::atomic<int>& users) : info_{.uuid = uuid}, jobs_(jobs), users_(users) {}

  void work() {
    if (jobs_-- <= 0) throw DeviceLost("gone");
    EXPECT_EQ(++users_, 1);
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    --users_;
  }
  bool is_lost() const override { return jobs_ < 0; }
  const DeviceInfo& info() const override { return info_; }
  OrFault<RunResult> run(const Workload& /*workload*/, size_t /*side*/, const RunOptions& /*options*/) override {
    return {};
  }
  OrFault<TimingResult> time(const Workload& /*workload*/, const TimingRequest& /*request*/) override { return {}; }

 private:
  DeviceInfo info_;
  int jobs_;
  std::atomic<int>& users_;
};

TEST(Schedule, EachJobIsDoneOnceOnADeviceOfItsOwnUnlessAllThoseAreLost) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    std::array<std::atomic<int>, 2> users{};
    std::deque<Card> cards;
    for (uint64_t count = 1 + random.below(4); count > 0; --count)
      cards.emplace_back(static_cast<int>(random.below(10)), std::to_string(count % 2), users.at(count % 2));
    std::vector<Job> jobs(12);
    std::vector<std::vector<Device*>> done_on(jobs.size());
    for (size_t index = 0; index < jobs.size(); ++index) {
      for (Card& card : cards)
        if (random.below(2) == 0 || (&card == &cards.back() && jobs[index].devices.empty()))
          jobs[index].devices.push_back(&card);
      jobs[index].run = [&, index](Device& device) {
        dynamic_cast<Card&>(device).work();
        done_on[index].push_back(&device);
      };
    }
    schedule(jobs, [](const std::string&) {});
    for (size_t index = 0; index < jobs.size(); ++index) {
      ASSERT_EQ(done_on[index].size(), jobs[index].loss.empty() ? 1 : 0) << seed;
      if (jobs[index].loss.empty())
        EXPECT_EQ(std::ranges::count(jobs[index].devices, done_on[index][0]), 1) << seed;
      else
        EXPECT_TRUE(std::ranges::all_of(jobs[index].devices, &Device::is_lost)) << seed;
    }
  }
}

}  // namespace
}  // namespace ptxlab::exec
