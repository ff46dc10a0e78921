// Chooses the sizes and the inputs on which two callables are tried, and in which order.
#include "calls/compare.hpp"

#include <list>

#include "analysis/floats/verdicts.hpp"
#include "base/error.hpp"
#include "calls/judge.hpp"
#include "calls/timing.hpp"

namespace ptxlab::calls {
namespace {

// Every family is tried on arguments of at most this much, where the size can be chosen.
constexpr uint64_t most_stressed_bytes = 4 << 20;
// A prime, past three warps.
constexpr int64_t small_size = 97;

class Comparer {
 public:
  Comparer(Callables& callables, Watcher& watcher, const std::vector<int64_t>& sizes, const ComparisonOptions& options)
      : callables_(callables),
        watcher_(watcher),
        sizes_(sizes),
        options_(options),
        conditions_(options.results.assumed) {}

  Findings run() {
    for (int64_t n : sizes_) conditions_.check(given_.emplace_back(callables_, memory_, n).given(), n);
    describe_arguments();
    start_watching();
    std::shared_ptr<void> stopper(nullptr, [&](void*) { watcher_.stop(); });
    Judge judge(callables_, kernels_ ? &*kernels_ : nullptr, conditions_, options_);
    try {
      // The first calls compile and tune.
      judge.try_family(given_.front(), given_inputs);
      if (!judge.has_lost_gpu()) trace();
      if (options_.asks(Question::results)) test(judge);
      watcher_.stop();
      if (options_.asks(Question::speed) && !judge.has_lost_gpu()) time();
      // A side may behave only for its first calls.
      for (Subject& subject : given_)
        if (options_.asks(Question::results) && !found_.speed.points.empty())
          judge.try_family(subject, floats::ordinary);
    } catch (const FaultError& error) {
      judge.note_fault(callables_.last_side, "when it was called again", error.fault);
    }
    conclude(judge);
    return found_;
  }

 private:
  void describe_arguments() {
    const Subject& first = given_.front();
    for (const Values& values : first.given()) {
      bool is_varied = is_float(values.type) || conditions_.is_about(values.name);
      found_.arguments.push_back({values.name,
                                  sformat("{}: as given{}", values.type_text(), is_varied ? ", then other values" : ""),
                                  "", "", false});
    }
    if (!first.arguments().scalars.empty())
      found_.arguments.push_back({"others", first.arguments().scalars, "", "", false});
    if (callables_.takes_sizes) found_.arguments.push_back({"size", short_count(first.n()), "", "", false});
  }

  void start_watching() {
    // A side that takes the host's arrays may start the GPU only when it is called.
    for (size_t side = 0; side < 2 && !memory_.gpu(); ++side) given_.front().call(side, given_inputs.description);
    if (!memory_.gpu()) return;
    try {
      watcher_.start();
      kernels_.emplace(callables_, watcher_, RunLimits{.seconds = 1});
    } catch (const Error& error) {
      blindness_ = error.what();
    }
  }

  void trace() {
    found_.code.changes = {blindness_.empty() ? "neither uses a GPU, and their host code is not compared"
                                              : "their kernels are not known: " + blindness_};
    is_launched_alike_ = both_use_gpu_ = kernels_.has_value();
    for (Subject& subject : given_) {
      for (size_t side : {0, 1}) {
        Outcome outcome = subject.call(side, given_inputs.description);
        for (size_t index = 0; index < subject.current().size(); ++index)
          changes_arguments_ |= outcome.values[index].bytes != subject.current()[index].bytes;
      }
      if (!kernels_) continue;
      std::array traces = {kernels_->trace(subject, 0), kernels_->trace(subject, 1)};
      for (const Trace& each : traces) both_use_gpu_ &= each.work.seconds > 0;
      diff::CodeComparison code = kernels_->compare_code(traces);
      if (&subject == &given_.front() ||
          (found_.code.verdict == CodeVerdict::identical && code.verdict != CodeVerdict::identical))
        found_.code = code;
      is_launched_alike_ &=
          code.verdict == CodeVerdict::identical && Kernels::are_launched_alike(traces, kernels_->trace(subject, 0));
    }
  }

  // The nearest size from `from` on, in this direction, that the conditions allow; 0 if there is none.
  int64_t allowed_size(int64_t from, int64_t direction) const {
    constexpr int64_t most_steps = 4096;
    for (int64_t n = from; n > 0 && std::abs(n - from) <= most_steps; n += direction)
      if (conditions_.allows_size(n)) return n;
    return 0;
  }

  // Null if there are no arguments of that size.
  std::unique_ptr<Subject> subject_at(int64_t n) {
    if (!callables_.takes_sizes || n <= 0 || std::ranges::count(sizes_, n) > 0) return nullptr;
    try {
      return std::make_unique<Subject>(callables_, memory_, n);
    } catch (const CallFailure&) {
      return nullptr;
    }
  }

  // Null if the first given size will do, or if no smaller one does.
  std::unique_ptr<Subject> subject_to_stress(Judge& judge) {
    std::unique_ptr<Subject> smaller;
    for (const Subject* last = &given_.front(); last && last->bytes() > most_stressed_bytes; last = smaller.get())
      smaller = subject_at(allowed_size(last->n() / (last->bytes() > 8 * most_stressed_bytes ? 4 : 2), -1));
    return smaller && takes(judge, *smaller) ? std::move(smaller) : nullptr;
  }

  // Whether both can be called at that size.
  static bool takes(Judge& judge, Subject& subject) {
    int64_t before = judge.conclusion().runs;
    judge.try_family(subject, given_inputs);
    return judge.conclusion().runs > before;
  }

  void test(Judge& judge) {
    Subject& first = given_.front();
    for (Subject& subject : given_) {
      if (&subject != &first) judge.try_family(subject, given_inputs);
      judge.try_family(subject, floats::ordinary);
      judge.try_family(subject, nearly_the_same);
    }
    if (judge.has_lost_gpu()) return;
    auto small = first.n() > 2 * small_size ? subject_at(allowed_size(small_size, 1)) : nullptr;
    if (small && !judge.is_settled() && !takes(judge, *small)) small.reset();
    Subject& interpreted = small ? *small : first;
    if (interpreted.bytes() <= most_stressed_bytes) judge.look_for_hazards(interpreted);
    if (judge.is_settled()) return;
    auto stressed = subject_to_stress(judge);
    for (const Family& family : floats::stressing_families) {
      if (stressed) judge.try_family(*stressed, family);
      // A side may take another path at each size. A large one gets the families that tell most.
      bool tells_most =
          family.mix == ValueMix::timing || family.mix == ValueMix::large || family.mix == ValueMix::large_mean;
      for (Subject& subject : given_)
        if (tells_most || subject.bytes() <= most_stressed_bytes || (!stressed && &subject == &first))
          judge.try_family(subject, family);
      // Only there can the baseline's own kernel give precise values.
      if (small && !judge.has_float64()) judge.try_family(*small, family);
    }
    stressed.reset();
    for (int64_t size : sizes_) {
      for (int64_t n : {allowed_size(size - 1, -1), allowed_size(size + 1, 1)}) {
        auto near = judge.is_settled() ? nullptr : subject_at(n);
        if (near && near->bytes() <= most_stressed_bytes) judge.try_family(*near, given_inputs);
        if (near) judge.try_family(*near, floats::ordinary);
      }
    }
    try {
      judge.try_shadows(interpreted);
    } catch (const CallFailure&) {  // NOLINT(bugprone-empty-catch): the caveat has been given.
    }
  }

  void time() {
    bench::Speed& speed = found_.speed;
    if (!blindness_.empty()) speed.warnings.push_back("this is wall time alone, since " + blindness_);
    TimingPlan plan{options_.timing, sizes_.size(), options_.seed, changes_arguments_};
    for (Subject& subject : given_) {
      bench::Point& point = speed.points.emplace_back(
          time_calls(callables_, both_use_gpu_ ? &watcher_ : nullptr, memory_, subject, plan));
      // Launches cost the host some tens of microseconds, which a busy GPU hides. More is work that was moved there.
      constexpr double launch_seconds = 200e-6;
      bool takes_longer = point.wall->ratio.low > 1;
      if (point.verdict != SpeedVerdict::faster || !takes_longer) continue;
      add_once(speed.warnings, callables_.names[1] + " needs less of the GPU, but a single call of it takes longer");
      if (point.wall->candidate_seconds - point.wall->baseline_seconds > launch_seconds)
        point.verdict = SpeedVerdict::inconclusive;
    }
    bench::conclude(speed);
    if (speed.verdict == SpeedVerdict::inconclusive) speed.reason = "";
    if ((!is_launched_alike_ && !callables_.are_one) || options_.times_identical) return;
    speed.verdict = SpeedVerdict::same_code;
    speed.reason =
        callables_.are_one ? "they are one function" : "both make the same launches, so only the wall time can differ";
    for (bench::Point& point : speed.points) point.verdict = SpeedVerdict::same_code;
  }

  void conclude(const Judge& judge) {
    found_.gpu = memory_.gpu();
    found_.results = judge.conclusion();
    if (!options_.asks(Question::results) && !judge.has_lost_gpu())
      floats::follow_bits(found_.results = {.reason = "not asked for"});
    if (found_.gpu) found_.results.card = found_.gpu->label();
    found_.results.device = found_.gpu ? DeviceKind::gpu : DeviceKind::cpu;
    found_.speed.method = TimingMethod::loop;
    found_.speed.threshold = options_.timing.threshold;
    if (found_.speed.points.empty()) found_.speed.reason = judge.has_lost_gpu() ? "a kernel faulted" : "not asked for";
    if (judge.has_lost_gpu() && !callables_.is_isolated)
      found_.notes.emplace_back(
          "after a kernel's fault, this process can no longer use the GPU. isolate=True prevents that.");
    if (kernels_ && !kernels_->checked().empty())
      found_.notes.push_back(sformat("the interpreter looked for hazards in {}.", listed(kernels_->checked())));
    if (kernels_ && !kernels_->unchecked().empty())
      found_.notes.push_back(
          sformat("the interpreter could not look for hazards in {}.", listed(kernels_->unchecked())));
  }

  Callables& callables_;
  Watcher& watcher_;
  const std::vector<int64_t>& sizes_;
  const ComparisonOptions& options_;
  Conditions conditions_;
  CallerMemory memory_;
  std::list<Subject> given_;
  std::optional<Kernels> kernels_;
  std::string blindness_;  // why launches cannot be watched
  bool both_use_gpu_ = false;
  bool is_launched_alike_ = false;
  bool changes_arguments_ = false;
  Findings found_;
};

}  // namespace

Findings compare(Callables& callables, Watcher& watcher, const std::vector<int64_t>& sizes,
                 const ComparisonOptions& options) {
  PTXLAB_ASSERT(!sizes.empty());
  try {
    return Comparer(callables, watcher, sizes, options).run();
  } catch (const CallFailure& failure) {
    std::rethrow_exception(failure.original);
  } catch (const FaultError& error) {
    throw Error("this process cannot use the GPU: {}", error.fault.message);
  }
}

}  // namespace ptxlab::calls
