#include "analysis/floats/proof.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "engine/cpu/identity.hpp"
#include "engine/cpu/interpreter.hpp"
#include "model/plan.hpp"

namespace ptxlab::floats {
namespace {

constexpr double most_error = 0x1p-60;

// A fill that draws its values stands for all of them, which is more than it needs to.
bool is_unknown(const Plan& plan, size_t index) {
  const Argument& argument = plan.arguments[index];
  if (argument.kind == Argument::Kind::scalar)
    return argument.is_free && std::ranges::none_of(plan.kernels, [&](const KernelPlan& kernel) {
             return std::ranges::any_of(kernel.bindings, [&](const Binding& binding) {
               return binding.argument == index && binding.divisor != 1;
             });
           });
  constexpr std::array fixed = {FillKind::zeros, FillKind::iota, FillKind::list,
                                FillKind::file,  FillKind::null, FillKind::initial};
  return std::ranges::count(fixed, argument.fill) == 0;
}

cpu::UnknownInputs unknown_inputs(const Plan& plan, const Inputs& inputs) {
  cpu::UnknownInputs unknown;
  for (size_t index = 0; index < plan.arguments.size(); ++index)
    if (is_unknown(plan, index)) unknown.buffers.push_back(index);
  for (size_t side : {0, 1}) {
    for (const Binding& binding : plan.kernels[side].bindings) {
      const Argument& argument = plan.arguments[binding.argument];
      if (!is_unknown(plan, binding.argument)) continue;
      if (argument.kind == Argument::Kind::scalar)
        unknown.parameters.at(side).push_back(
            {binding.argument, binding.offset, static_cast<uint64_t>(size_of(binding.type)), Layout::of(binding.type)});
      if (argument.kind == Argument::Kind::array)
        unknown.parameters.at(side).push_back(
            {binding.argument, binding.offset, inputs.bytes[binding.argument], argument.element});
    }
  }
  return unknown;
}

// ", with k = 3 and total starting as zeros"
std::string fixed_arguments(const Plan& plan) {
  Strings fixed;
  for (size_t index = 0; index < plan.arguments.size(); ++index) {
    const Argument& argument = plan.arguments[index];
    if (is_unknown(plan, index) || argument.name == argument.value) continue;
    fixed.push_back(argument.name + (argument.kind == Argument::Kind::scalar ? " = " + argument.value
                                     : argument.fill == FillKind::zeros      ? " starting as zeros"
                                     : argument.fill == FillKind::null       ? " null"
                                     : argument.fill == FillKind::initial    ? " as it was compiled"
                                                                             : " as listed"));
  }
  return fixed.empty() ? "" : ", with " + listed(fixed, SIZE_MAX);
}

std::string sizes_text(std::span<const int64_t> sizes) {
  Strings texts;
  for (int64_t n : sizes) texts.push_back(short_count(n));
  return listed(texts, SIZE_MAX);
}

std::vector<prove::Assumption> assumptions_of(const std::map<std::string, std::string>& readings) {
  std::vector<prove::Assumption> list = {
      {"finite", "the inputs are finite, no float overflows, and the sign of a zero decides nothing", false},
      {"defined", "nothing is divided by zero, and each function is used where it is defined", false},
      {"no-alias", "the buffers lie as in the tests: apart, and aligned as cudaMalloc's are"}};
  Strings constants;
  for (const auto& [constant, meaning] : readings) constants.push_back(constant + " stands for " + meaning);
  if (!constants.empty()) list.push_back({"constants", listed(constants, SIZE_MAX), false});
  return list;
}

std::string obstacle_to_any_proof(const WorkloadSource& source, const ComparisonOptions& options) {
  if (options.results.proof_seconds == 0) return "--proof-time is 0";
  if (!source.plan()) return "the prover takes one launch a side";
  if (!source.space().possible_overruns.empty()) return "there may be an overrun";
  return source.space().unlike_guesses.empty() ? "" : "the guesses for the two sides are not alike";
}

}  // namespace

void prove_over_reals(const WorkloadSource& source, const InputSpace& space, const std::vector<int64_t>& sizes,
                      const cpu::Programs& programs, const ComparisonOptions& options, const std::stop_token& stop,
                      prove::Math& math) {
  cpu::Identity latest{obstacle_to_any_proof(source, options)};
  std::map<std::string, std::string> readings;
  double error_bound = 0;
  bool may_miss_races = false;
  size_t proved = 0;
  Stopwatch watch;
  for (; proved < sizes.size() && latest.obstacle.empty(); ++proved) {
    if (total_bytes(space, sizes[proved]) > cpu::Interpreter().info().memory_bytes) {
      latest = {"the launch is too large", true};
      break;
    }
    Inputs inputs = make_inputs(space, sizes[proved], ValueMix::timing, options.seed);
    latest = cpu::test_identity(source.workload(inputs), programs, unknown_inputs(*source.plan(), inputs),
                                {options.seed,
                                 most_error / static_cast<double>(sizes.size()),
                                 {options.results.proof_seconds - watch.seconds(), options.limits.steps}},
                                stop);
    if (!latest.obstacle.empty()) break;
    error_bound += latest.error_bound;
    readings.merge(latest.readings);
    may_miss_races |= latest.may_miss_races;
  }
  bool may_stop_short = latest.is_too_large && math.verdict == MathVerdict::tested;
  if (proved == 0 || (proved < sizes.size() && !may_stop_short)) {
    if (!latest.obstacle.empty())
      math.reason += sformat("; not proved{}, because {}", proved == 0 ? "" : " at n = " + short_count(sizes[proved]),
                             latest.obstacle);
    return;
  }
  std::span all(sizes);
  math.verdict = MathVerdict::bounded;
  math.proved_sizes.assign(sizes.begin(), sizes.begin() + static_cast<ptrdiff_t>(proved));
  math.error_bound = error_bound;
  math.assumptions = assumptions_of(readings);
  if (may_miss_races)
    math.assumptions.push_back({"no-race", "no race hides behind a barrier that only some threads take"});
  math.reason =
      sformat("equal as real numbers for every input, in all blocks at n = {}{}; the chance of an error is below 2^{}",
              sizes_text(math.proved_sizes), fixed_arguments(*source.plan()), std::ilogb(error_bound) + 1);
  if (proved < sizes.size())
    math.reason += sformat("; only tested at n = {}, because {}", sizes_text(all.subspan(proved)), latest.obstacle);
}

}  // namespace ptxlab::floats
