#include "engine/exec/schedule.hpp"

#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <set>
#include <thread>

namespace ptxlab::exec {
namespace {

class Dispatcher {
 public:
  Dispatcher(std::vector<Job>& jobs, const std::function<void(const std::string&)>& progress) : progress_(progress) {
    for (Job& job : jobs) {
      waiting_.insert(&job);
      for (Device* device : job.devices) started_[device] = 0;
    }
  }

  void run() {
    for (start_what_can_be(); !running_.empty(); start_what_can_be()) collect(next_to_end());
    for (Job* job : waiting_) job->loss = losses_.at(job->devices.at(0));
  }

 private:
  bool is_free(Device* device) const {
    const std::string& card = device->info().uuid;
    return !losses_.contains(device) && std::ranges::none_of(running_, [&](const auto& other) {
      return other.first == device || (!card.empty() && other.first->info().uuid == card);
    });
  }

  void start_what_can_be() {
    for (auto job = waiting_.begin(); job != waiting_.end() && running_.size() < started_.size();) {
      Device* chosen = nullptr;
      for (Device* device : (*job)->devices)
        if (is_free(device) && (!chosen || started_[device] < started_[chosen])) chosen = device;
      if (chosen) start(**job, *chosen);
      job = chosen ? waiting_.erase(job) : std::next(job);
    }
  }

  void start(Job& job, Device& device) {
    progress_(job.activity);
    ++started_[&device];
    std::packaged_task<void()> task([&job, &device] { job.run(device); });
    Running& running = running_[&device] = {&job, task.get_future()};
    auto work = [this, &device, own = std::move(task)]() mutable {
      own();
      std::scoped_lock lock(mutex_);
      ended_.push_back(&device);
      has_ended_.notify_one();
    };

    if (started_.size() == 1)
      work();
    else
      running.thread = std::jthread(std::move(work));
  }

  Device* next_to_end() {
    std::unique_lock lock(mutex_);
    has_ended_.wait(lock, [&] { return !ended_.empty(); });
    Device* device = ended_.front();
    ended_.pop_front();
    return device;
  }

  void collect(Device* device) {
    Running running = std::move(running_.extract(device).mapped());
    try {
      running.outcome.get();
    } catch (const DeviceLost& lost) {
      losses_[device] = lost.what();
      waiting_.insert(running.job);
    }
  }

  struct Running {
    Job* job = nullptr;
    std::future<void> outcome;
    std::jthread thread;
  };

  const std::function<void(const std::string&)>& progress_;
  std::set<Job*> waiting_;
  std::map<Device*, int> started_;
  std::map<Device*, std::string> losses_;
  std::mutex mutex_;
  std::condition_variable has_ended_;
  std::deque<Device*> ended_;
  std::map<Device*, Running> running_;  // last, so that its threads end before the rest goes
};

}  // namespace

void schedule(std::vector<Job>& jobs, const std::function<void(const std::string&)>& progress) {
  Dispatcher(jobs, progress).run();
}

}  // namespace ptxlab::exec
