// How two callables are timed.
//
// The design is that for kernels: rounds in the order ABBA or BAAB, each giving one ratio, until the interval is
// settled. But a callable cannot be put into a graph, and events on one stream would miss the work that it leaves on
// another. So every call starts and ends with the whole GPU idle. Its device time is that in which any of its kernels,
// copies or fills ran, by the GPU's own clock. Its wall time is taken in other calls, since measuring slows a launch
// down.
#include "calls/timing.hpp"

#include "base/parallel.hpp"

namespace ptxlab::calls {
namespace {

class CallTimer {
 public:
  using Clock = std::function<double(const std::function<void()>&)>;
  struct Rounds {
    std::array<std::vector<double>, 2> seconds;
    stats::Ratio ratio;
  };

  CallTimer(Callables& callables, CallerMemory& memory, Subject& subject, const TimingPlan& plan)
      : callables_(callables), memory_(memory), subject_(subject), plan_(plan), random_(plan.seed) {}

  size_t calls_a_sample() const { return calls_; }

  Rounds run(const Clock& clock, double time_limit) {
    constexpr size_t fewest_rounds = 6;
    constexpr double sample_seconds = 1e-3;
    Stopwatch first;
    for (size_t side : {0, 1}) call(side, clock);
    calls_ = std::clamp<size_t>(static_cast<size_t>(2 * sample_seconds / first.seconds()), 1, 8);
    // The threshold keeps a kernel's narrow interval from a false verdict. A call's is wider, so it is made surer.
    constexpr size_t surer = 25;
    stats::StoppingRule rule(plan_.options.threshold, surer * plan_.sizes);
    Rounds rounds;
    Stopwatch watch;
    for (size_t look = stats::StoppingRule::next_look(0);;) {
      std::array<double, 2> seconds{};
      size_t leader = random_.below(2);
      for (size_t side : {leader, 1 - leader, 1 - leader, leader}) seconds.at(side) += sample(side, clock) / 2;
      // A side may stop doing anything on the GPU.
      for (size_t side : {0, 1}) rounds.seconds.at(side).push_back(std::max(seconds.at(side), 1e-9));
      size_t done = rounds.seconds[0].size();
      bool is_late = done >= fewest_rounds && watch.seconds() > time_limit;
      if (done < look && !is_late) continue;
      rounds.ratio = rule.interval(rounds.seconds[0], rounds.seconds[1]);
      if (is_late || rule.is_settled(rounds.ratio)) return rounds;
      look = stats::StoppingRule::next_look(done);
    }
  }

 private:
  // The first call leaves the caches as this side would.
  double sample(size_t side, const Clock& clock) {
    callables_.progress("timing " + callables_.names.at(side), side);
    call(side, [](const auto& untimed) {
      untimed();
      return 0.0;
    });
    double seconds = 0;
    for (size_t number = 0; number < calls_; ++number) seconds += call(side, clock);
    return seconds / static_cast<double>(calls_);
  }

  double call(size_t side, const Clock& clock) {
    if (plan_.changes_arguments) subject_.restore();
    subject_.note_change();
    swap_two_values();
    memory_.wait();
    Returned returned;
    return clock([&] {
      returned = callables_.call(side, subject_.arguments());
      memory_.wait();
    });
  }

  // No two calls get quite the same values, so that a result which is looked up by them does not pass for a fast one.
  void swap_two_values() {
    const ValueSet& values = subject_.current();
    for (size_t index = 0; index < values.size(); ++index) {
      const Array& array = subject_.arguments().arrays[index];
      if (is_float(values[index].type) != has_floats(values) || array.fp8 != Fp8::none || !array.is_writable) continue;
      auto place = place_to_swap(values[index], random_);
      for (int64_t next = 0; next < 2 && swapped_.contains(index); ++next)
        memory_.write_element(array, swapped_[index] + next, values[index].bits(swapped_[index] + next));
      for (int64_t next = 0; next < 2 && place; ++next)
        memory_.write_element(array, *place + next, values[index].bits(*place + 1 - next));
      if (place) swapped_[index] = *place;
      if (place) return;
    }
  }

  Callables& callables_;
  CallerMemory& memory_;
  Subject& subject_;
  const TimingPlan& plan_;
  Random random_;
  size_t calls_ = 1;
  std::map<size_t, int64_t> swapped_;  // by array
};

}  // namespace

bench::Point time_calls(Callables& callables, Watcher* watcher, CallerMemory& memory, Subject& subject,
                        const TimingPlan& plan) {
  subject.set(subject.given());
  CallTimer timer(callables, memory, subject, plan);
  CallTimer::Rounds wall = timer.run(
      [](const auto& call) {
        Stopwatch watch;
        call();
        return watch.seconds();
      },
      plan.options.seconds_a_size * (watcher ? 0.3 : 1));
  CallTimer::Rounds judged = wall;
  if (watcher) {
    watcher->start_measuring();
    std::shared_ptr<void> stopper(nullptr, [&](void*) { watcher->stop_measuring(); });
    judged =
        timer.run([&](const auto& call) { return watcher->measure(call).seconds; }, plan.options.seconds_a_size * 0.7);
  }
  return {.n = subject.n(),
          .verdict = verdict_of(judged.ratio, plan.options.threshold),
          .ratio = judged.ratio,
          .baseline_seconds = stats::median(judged.seconds[0]),
          .candidate_seconds = stats::median(judged.seconds[1]),
          .launches_per_sample = timer.calls_a_sample(),
          .baseline_samples = judged.seconds[0],
          .candidate_samples = judged.seconds[1],
          .card = watcher && memory.gpu() ? memory.gpu()->label() : "",
          .wall = bench::WallTime{wall.ratio, stats::median(wall.seconds[0]), stats::median(wall.seconds[1])}};
}

}  // namespace ptxlab::calls
