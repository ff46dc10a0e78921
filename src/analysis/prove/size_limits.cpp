// What goes wrong only at sizes too large to test: a 32-bit index that overflows, and a grid past a device's limit.
//
// No data is needed. The last threads of the launch are run alone, with the exact value of each sum and product beside
// the one that wraps. One thing at a time is made large: n, a stride or an offset, or the indices that a buffer holds.
// Bisection finds the least value at which the two part.
#include <cmath>

#include "analysis/prove/proving.hpp"
#include "base/error.hpp"
#include "workload/infer/tracer.hpp"

namespace ptxlab::prove {
namespace {

constexpr uint64_t largest_gpu_bytes = uint64_t{3} << 36;
// Most indices overflow in the first round of a loop.
constexpr int64_t few_steps = 5000;

// The first value after `low` for which the test holds, if it does at some doubling of that, or at `high`.
std::optional<int64_t> first_that(int64_t low, int64_t high, const std::function<bool(int64_t)>& holds) {
  int64_t above = low;
  do {
    if (above >= high) return std::nullopt;
    low = std::exchange(above, std::min(4 * above, high));
  } while (!holds(above));
  while (above - low > 1) {
    int64_t middle = low + (above - low) / 2;
    (holds(middle) ? above : low) = middle;
  }
  return above;
}

// Within a tile of the end of an int's range, nearly every kernel overflows.
int64_t short_of(int64_t limit) { return limit - limit / 128 - 1; }

int64_t largest_size(const Plan& plan, int64_t smallest) {
  constexpr uint64_t most_bytes = uint64_t{1} << 39;
  constexpr int64_t most = int64_t{1} << 36;
  auto is_too_large = [&](int64_t n) {
    Variables variables = variables_at(plan, n);
    return total_bytes(plan, n) > most_bytes || std::ranges::any_of(plan.arguments, [&](const Argument& argument) {
             return argument.kind == Argument::Kind::scalar &&
                    !fits(argument.element.fields[0].type, evaluate(argument.value, variables));
           });
  };
  return short_of(first_that(smallest, most, is_too_large).value_or(most));
}

int64_t widest_access(const semantics::Program& program) {
  int64_t widest = 1;
  for (const semantics::Step& step : program.steps)
    if (step.space == semantics::Space::global) widest = std::max<int64_t>(widest, step.alignment);
  return widest;
}

bool holds_indices(const Argument& argument) {
  return argument.kind == Argument::Kind::buffer && !argument.is_given && argument.fill == FillKind::permutation &&
         argument.element.fields.size() == 1 && argument.element.size >= 4;
}

// The last block, the one before, and the last that has work, since a grid may be larger than it needs to be.
std::vector<Shape> last_blocks(infer::Tracer& tracer) {
  const Launch& launch = tracer.launch();
  auto has_work = [&](const Shape& block) {
    bool is_idle = true;
    for (int64_t thread : {int64_t{0}, volume(launch.block) - 1})
      if (is_idle) tracer.run(block, thread, [&](const infer::Access& access) { return is_idle &= access.is_shared; });
    return !is_idle;
  };
  Shape last = {launch.grid[0] - 1, launch.grid[1] - 1, launch.grid[2] - 1};
  std::vector<Shape> blocks = {last, {std::max<int64_t>(last[0] - 1, 0), last[1], last[2]}};
  if (!has_work(blocks[1])) blocks.push_back(infer::last_block_that(launch.grid, has_work));
  return blocks;
}

// The one thing that grows: the argument, or else n.
struct Growth {
  std::optional<size_t> argument;
  int64_t smallest = 1;
  int64_t largest = 0;
};

class LimitFinder {
 public:
  LimitFinder(const Plan& plan, const Assumed& assumed)
      : plan_(plan),
        assumed_(assumed),
        programs_{infer::AddressProgram(&plan.program(0)), infer::AddressProgram(&plan.program(1))},
        usual_size_(!plan.sizes.empty() ? plan.sizes.back()
                    : plan.degree == 1  ? 1 << 20
                    : plan.degree == 2  ? 4096
                                        : 128) {}

  SizeLimits run() {
    int64_t smallest = sweep_sizes(plan_, 0).front();
    Growth size{std::nullopt, smallest, largest_size(plan_, smallest)};
    for (size_t kernel : {0, 1}) note_grid_limit(kernel, size);
    look_along(size);
    // Stated sizes and assumptions may rule out the buffers that a large stride or index would need.
    if (!assumed_.conditions().empty() || std::ranges::any_of(plan_.arguments, &Argument::count_is_given))
      return limits_;
    for (size_t index = 0; index < plan_.arguments.size() && !limits_.overflow; ++index) {
      const Argument& argument = plan_.arguments[index];
      bool steers = argument.kind == Argument::Kind::scalar && !argument.is_free && !argument.is_size &&
                    !argument.is_given && !argument.counts_rounds && argument.element.size >= 4 &&
                    !is_float(argument.element.fields[0].type);
      if (steers || holds_indices(argument))
        look_along({index, 16, short_of(int64_t{1} << (argument.element.size == 4 ? 31 : 35))});
    }
    return limits_;
  }

 private:
  void note_grid_limit(size_t kernel, const Growth& size) {
    auto limit_at = [&](int64_t n) { return broken_limit(bare_launch(plan_, kernel, n)); };
    auto past = first_that(size.smallest, size.largest, [&](int64_t n) { return !limit_at(n).empty(); });
    if (!past || total_bytes(plan_, *past) > largest_gpu_bytes) return;
    launchable_ = std::min(launchable_, *past - 1);
    limits_.assumptions.push_back({"limit", sformat("n is at most {}, past which {} cannot be launched: {}", *past - 1,
                                                    plan_.kernels[kernel].name, limit_at(*past))});
  }

  struct Overflow {
    Fault fault;
    int64_t exact = 0;
  };

  std::optional<Overflow> overflow_at(size_t kernel, const Growth& growth, int64_t value,
                                      int64_t most_steps = infer::Tracer::step_limit,
                                      std::optional<bool> first_way = {}) const {
    constexpr int64_t usual_index = 1000;
    Plan plan = plan_;
    std::map<size_t, int64_t> contents;
    for (size_t index = 0; index < plan.arguments.size(); ++index) {
      if (holds_indices(plan.arguments[index])) contents[index] = growth.argument == index ? value : usual_index;
      if (plan.arguments[index].kind == Argument::Kind::scalar && growth.argument == index)
        plan.arguments[index].value = std::to_string(value);
    }
    const semantics::Program& program = plan.program(kernel);
    infer::Tracer tracer(programs_.at(kernel), bare_launch(plan, kernel, growth.argument ? usual_size_ : value));
    const Launch& launch = tracer.launch();
    for (const Shape& block : last_blocks(tracer)) {
      for (int64_t thread : {int64_t{0}, volume(launch.block) - 1}) {
        auto found =
            tracer.find_overflow(block, thread, contents, tracer.hit_step_limit() ? few_steps : most_steps, first_way);
        if (!found) continue;
        std::string message =
            sformat("at {}, thread {} of block ({},{},{}) computes {} in 32 bits, which wraps round",
                    program.place_of(*found->step), thread, block[0], block[1], block[2], found->exact);
        return Overflow{{Fault::Kind::overflow,
                         message,
                         {},
                         {{block, position_in(launch.block, thread), program.source_of(*found->step)}}},
                        found->exact};
      }
    }
    return std::nullopt;
  }

  bool can_be_run(int64_t n, const Overflow& found) const {
    // What is far larger than the data is a hash, and no index.
    bool is_index = std::cmp_less_equal(found.exact / 2, total_bytes(plan_, n)) ||
                    std::ranges::any_of(plan_.arguments, holds_indices);
    return is_index && n <= launchable_ && total_bytes(plan_, n) <= largest_gpu_bytes &&
           std::ranges::any_of(std::array{n, static_cast<int64_t>(round_up(n, 4096))}, [&](int64_t size) {
             Inputs inputs = bare_inputs(plan_, size);
             return assumed_.conform(plan_, inputs);
           });
  }

  void look_along(const Growth& growth) {
    std::array<int64_t, 2> starts{};
    for (size_t kernel : {0, 1}) {
      auto overflows = [&](int64_t value) { return overflow_at(kernel, growth, value).has_value(); };
      if (overflows(growth.smallest)) return;
      auto at_once = first_that(growth.smallest, growth.largest, [&](int64_t value) {
        return overflow_at(kernel, growth, value, few_steps).has_value();
      });
      // A later round may overflow at a smaller value. Where loops cannot be followed to their end, only a far smaller
      // one is looked for.
      int64_t below = !at_once ? growth.largest : *at_once < infer::Tracer::step_limit ? *at_once - 1 : *at_once / 2;
      starts.at(kernel) = first_that(growth.smallest, below, overflows).value_or(at_once.value_or(INT64_MAX));
    }
    size_t first = starts[0] <= starts[1] ? 0 : 1;
    int64_t start = starts.at(first);
    if (start == INT64_MAX) return;
    // The other may have the same index behind a branch on the data.
    auto may_overflow = [&](int64_t value) {
      return overflow_at(1 - first, growth, value, few_steps, false) ||
             overflow_at(1 - first, growth, value, few_steps, true);
    };
    if (int64_t& other = starts.at(1 - first); other > start && !may_overflow(growth.smallest))
      other = std::min(other, first_that(growth.smallest, growth.largest, may_overflow).value_or(INT64_MAX));
    // An unsigned index, or one that counts in vectors, is as narrow and only reaches its limit that much later.
    auto later = static_cast<double>(
        std::max<int64_t>(widest_access(plan_.program(1 - first)) / widest_access(plan_.program(first)), 1));
    if (starts.at(1 - first) != INT64_MAX) later *= 2.1;
    bool is_shared = std::pow(later, growth.argument ? 1 : 1.0 / plan_.degree) * static_cast<double>(start) >=
                     static_cast<double>(std::min(starts.at(1 - first), growth.largest));
    limits_.both_overflow |= is_shared;
    Overflow found = *overflow_at(first, growth, start);
    if (!growth.argument && !can_be_run(start, found)) return;
    std::string name = growth.argument ? plan_.arguments[*growth.argument].name : "n";
    if (growth.argument && holds_indices(plan_.arguments[*growth.argument])) name += "[i]";
    std::string size = growth.argument ? sformat(" at n = {}", short_count(usual_size_)) : "";
    if (is_shared || (!growth.argument && !plan_.sizes.empty())) {
      limits_.assumptions.push_back(
          {"limit", sformat("{} is less than {}{}, from where a 32-bit index of {} overflows", name, start, size,
                            starts[0] == starts[1] ? "each" : plan_.kernels[first].name)});
      return;
    }
    if (!growth.argument) size = sformat(" ({:.1f} GB of data)", static_cast<double>(total_bytes(plan_, start)) / 1e9);
    limits_.overflow = {
        .verdict = ResultsVerdict::unsafe,
        .reason = sformat("from {0} = {1}{2}, {3}: {4}; {5} does not. If {0} stays smaller, say so with --assume", name,
                          start, size, plan_.kernels[first].name, found.fault.message, plan_.kernels[1 - first].name),
        .hazard = found.fault,
        .is_hazard_of_baseline = first == 0};
  }

  const Plan& plan_;
  const Assumed& assumed_;
  std::array<infer::AddressProgram, 2> programs_;
  int64_t usual_size_;  // at which anything else grows
  int64_t launchable_ = INT64_MAX;
  SizeLimits limits_;
};

}  // namespace

SizeLimits find_size_limits(const Plan& plan, const Assumed& assumed) {
  // A count that the user fixed does not grow with n, so a larger n is no launch that was meant.
  if (std::ranges::any_of(plan.arguments, [](const Argument& argument) {
        return argument.is_size && symbolic::is_fixed(argument.value);
      }))
    return {};
  try {
    return LimitFinder(plan, assumed).run();
  } catch (const Error&) {
    // An expression of the user's has no value at such a size.
    return {};
  }
}

}  // namespace ptxlab::prove
