// What goes wrong only at sizes too large to test: a 32-bit index that overflows, and a grid past a device's limit.
//
// No data is needed. The last threads of the launch are run alone, with the exact value of each sum and product beside
// the one that wraps, and the smallest size at which the two part is found by bisection.
#include "analysis/prove/proving.hpp"
#include "base/error.hpp"
#include "workload/infer/tracer.hpp"

namespace ptxlab::prove {
namespace {

// The first size after `low` at which the test holds, if it does at `high`.
std::optional<int64_t> first_size_that(int64_t low, int64_t high, const std::function<bool(int64_t)>& holds) {
  if (high <= low || !holds(high)) return std::nullopt;
  while (high - low > 1) {
    int64_t middle = low + (high - low) / 2;
    (holds(middle) ? high : low) = middle;
  }
  return high;
}

// Within a tile of the end of an int's range, nearly every kernel overflows.
int64_t largest_size(const Plan& plan, int64_t smallest) {
  constexpr uint64_t most_bytes = uint64_t{1} << 39;
  constexpr int64_t most = int64_t{1} << 36;
  int64_t past =
      first_size_that(smallest, most, [&](int64_t n) {
        Variables variables = variables_at(plan, n);
        return total_bytes(plan, n) > most_bytes || std::ranges::any_of(plan.arguments, [&](const Argument& argument) {
                 return argument.kind == Argument::Kind::scalar &&
                        !fits(argument.element.fields[0].type, evaluate(argument.value, variables));
               });
      }).value_or(most);
  return past - past / 128 - 1;
}

class OverflowFinder {
 public:
  OverflowFinder(const Plan& plan, size_t kernel) : plan_(plan), kernel_(kernel), program_(&plan.program(kernel)) {}

  std::optional<Fault> at(int64_t n) const {
    const semantics::Program& program = plan_.program(kernel_);
    infer::Tracer tracer(program_, bare_launch(plan_, kernel_, n));
    const Launch& launch = tracer.launch();
    Shape last = {launch.grid[0] - 1, launch.grid[1] - 1, launch.grid[2] - 1};
    for (const Shape& block : {last, Shape{std::max<int64_t>(last[0] - 1, 0), last[1], last[2]}}) {
      for (int64_t thread : {int64_t{0}, volume(launch.block) - 1}) {
        auto found = tracer.find_overflow(block, thread);
        // What is far larger than the data is a hash, and no index.
        if (!found || std::cmp_greater(found->exact / 2, total_bytes(plan_, n))) continue;
        return Fault{Fault::Kind::overflow,
                     sformat("at {}, thread {} of block ({},{},{}) computes {} in 32 bits, which wraps round",
                             program.place_of(*found->step), thread, block[0], block[1], block[2], found->exact),
                     {},
                     {{block, position_in(launch.block, thread), program.source_of(*found->step)}}};
      }
    }
    return std::nullopt;
  }

 private:
  const Plan& plan_;
  size_t kernel_;
  infer::AddressProgram program_;
};

int64_t widest_access(const semantics::Program& program) {
  int64_t widest = 1;
  for (const semantics::Step& step : program.steps)
    if (step.space == semantics::Space::global) widest = std::max<int64_t>(widest, step.alignment);
  return widest;
}

bool is_assumed_away(const Plan& plan, const Assumed& assumed, int64_t n) {
  return std::ranges::none_of(std::array{n, static_cast<int64_t>(round_up(n, 4096))}, [&](int64_t size) {
    Inputs inputs = bare_inputs(plan, size);
    return assumed.conform(plan, inputs);
  });
}

SizeLimits limits_of(const Plan& plan, const Assumed& assumed) {
  constexpr uint64_t largest_gpu_bytes = uint64_t{3} << 36;
  SizeLimits limits;
  int64_t smallest = sweep_sizes(plan, 0).front();
  int64_t largest = largest_size(plan, smallest);
  int64_t launchable = largest;
  std::array<std::optional<int64_t>, 2> overflows;
  for (size_t kernel : {0, 1}) {
    auto limit_at = [&](int64_t n) { return broken_limit(bare_launch(plan, kernel, n)); };
    if (auto past = first_size_that(smallest, largest, [&](int64_t n) { return !limit_at(n).empty(); })) {
      launchable = std::min(launchable, *past - 1);
      if (total_bytes(plan, *past) <= largest_gpu_bytes)
        limits.assumptions.push_back({"limit", sformat("n is at most {}, past which {} cannot be launched: {}",
                                                       *past - 1, plan.kernels[kernel].name, limit_at(*past))});
    }
    OverflowFinder finder(plan, kernel);
    overflows.at(kernel) = first_size_that(smallest, largest, [&](int64_t n) { return finder.at(n).has_value(); });
  }

  size_t first = overflows[0].value_or(INT64_MAX) <= overflows[1].value_or(INT64_MAX) ? 0 : 1;
  int64_t n = overflows.at(first).value_or(INT64_MAX);
  // An index that counts in vectors is as narrow, and reaches its limit only that much later.
  int64_t ratio = widest_access(plan.program(1 - first)) / widest_access(plan.program(first));
  limits.both_overflow = overflows.at(first) && (overflows.at(1 - first) || n * ratio > largest);
  if (n > launchable || total_bytes(plan, n) > largest_gpu_bytes || is_assumed_away(plan, assumed, n)) return limits;
  if (limits.both_overflow || !plan.sizes.empty()) {
    limits.assumptions.push_back({"limit", sformat("n is less than {}, from where a 32-bit index of {} overflows", n,
                                                   overflows[0] == overflows[1] ? "each" : plan.kernels[first].name)});
    return limits;
  }
  Fault fault = *OverflowFinder(plan, first).at(n);
  limits.overflow = {
      .verdict = ResultsVerdict::unsafe,
      .reason = sformat(
          "from n = {} ({:.1f} GB of data), {}: {}; {} does not. If n stays smaller, say so with --size or --assume", n,
          static_cast<double>(total_bytes(plan, n)) / 1e9, plan.kernels[first].name, fault.message,
          plan.kernels[1 - first].name),
      .hazard = fault};
  return limits;
}

}  // namespace

SizeLimits find_size_limits(const Plan& plan, const Assumed& assumed) {
  // A count that the user fixed does not grow with n, so a larger n is no launch that was meant.
  if (std::ranges::any_of(plan.arguments, [](const Argument& argument) {
        return argument.is_size && symbolic::is_fixed(argument.value);
      }))
    return {};
  try {
    return limits_of(plan, assumed);
  } catch (const Error&) {
    // An expression of the user's has no value at such a size.
    return {};
  }
}

}  // namespace ptxlab::prove
