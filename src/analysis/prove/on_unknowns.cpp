#include "analysis/prove/on_unknowns.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "engine/cpu/interpreter.hpp"
#include "model/plan.hpp"

namespace ptxlab::prove {
namespace {

// A fill that draws its values stands for all of them, which is more than it needs to. What is passed by value can be
// left unknown only where a plan says which parameters hold it: host code may have made anything of it.
bool is_unknown(const InputSpace& space, const Plan* plan, size_t index) {
  const Argument& argument = space.arguments[index];
  if (argument.kind == Argument::Kind::scalar)
    return plan && argument.is_free && std::ranges::none_of(plan->kernels, [&](const KernelPlan& kernel) {
             return std::ranges::any_of(kernel.bindings, [&](const Binding& binding) {
               return binding.argument == index && binding.divisor != 1;
             });
           });
  constexpr std::array fixed = {FillKind::zeros, FillKind::iota, FillKind::list,
                                FillKind::file,  FillKind::null, FillKind::initial};
  return std::ranges::count(fixed, argument.fill) == 0 && (plan || argument.kind != Argument::Kind::array);
}

cpu::UnknownInputs unknown_inputs(const InputSpace& space, const Plan* plan, const Inputs& inputs) {
  cpu::UnknownInputs unknown;
  for (size_t index = 0; index < space.arguments.size(); ++index)
    if (is_unknown(space, plan, index)) unknown.buffers.push_back(index);
  if (!plan) return unknown;
  for (size_t side : {0, 1}) {
    for (const Binding& binding : plan->kernels[side].bindings) {
      const Argument& argument = space.arguments[binding.argument];
      if (!is_unknown(space, plan, binding.argument)) continue;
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
std::string fixed_arguments(const InputSpace& space, const Plan* plan) {
  Strings fixed;
  for (size_t index = 0; index < space.arguments.size(); ++index) {
    const Argument& argument = space.arguments[index];
    if (is_unknown(space, plan, index) || argument.name == argument.value) continue;
    fixed.push_back(argument.name + (argument.kind == Argument::Kind::scalar ? " = " + argument.value
                                     : argument.fill == FillKind::zeros      ? " starting as zeros"
                                     : argument.fill == FillKind::null       ? " null"
                                     : argument.fill == FillKind::initial    ? " as it was compiled"
                                     : space.has_recorded_data               ? " as recorded"
                                     : argument.fill == FillKind::data       ? " at one value"
                                                                             : " as listed"));
  }
  return fixed.empty() ? "" : ", with " + listed(fixed, SIZE_MAX);
}

std::string sizes_text(std::span<const int64_t> sizes) {
  Strings texts;
  for (int64_t n : sizes) texts.push_back(short_count(n));
  return listed(texts, SIZE_MAX);
}

bool any_step(const cpu::Programs& programs, const auto& test) {
  return std::ranges::any_of(programs, [&](const auto& each) { return std::ranges::any_of(each.second->steps, test); });
}

bool is_asynchronous(const semantics::Step& step) {
  using enum semantics::Step::Kind;
  return step.synchrony.is_of_warpgroup || step.kind == mbarrier_init || step.kind == bulk_store;
}

// The proof leans on the interpreter's checks, so it names what those can miss in these kernels.
std::vector<Assumption> assumptions_of(const cpu::Programs& programs, const cpu::Identity& found) {
  std::vector<Assumption> list = {
      {"no-alias", "the buffers lie as in the tests: apart, and aligned as cudaMalloc's are"}};
  Strings constants;
  for (const auto& [constant, meaning] : found.readings) constants.push_back(constant + " stands for " + meaning);
  if (!constants.empty()) list.push_back({"constants", listed(constants, SIZE_MAX), false});
  if (std::ranges::any_of(programs, [](const auto& each) { return each.second->has_fused_sums; }))
    list.push_back({"contraction", "multiplies and adds are fused as in this machine code", false});
  auto has_fp8 = [](const semantics::Step& step) {
    return step.origin && std::ranges::any_of(step.origin->modifiers, [](const std::string& modifier) {
             return modifier.starts_with("e4m3") || modifier.starts_with("e5m2");
           });
  };
  // Over the reals such a value is a quotient by zero.
  if (any_step(programs, has_fp8) && programs.begin()->second->arithmetic == semantics::Arithmetic::as_meant)
    list.push_back({"finite", "no byte that is read as an 8-bit float is the code of an infinity or a NaN", false});
  if (found.may_miss_races) list.push_back({"no-race", "no race hides behind a barrier that only some threads take"});
  if (any_step(programs, is_asynchronous))
    list.push_back({"no-race", "asynchronous work has its proxy fences, and no wgmma's registers are used early"});
  if (std::ranges::any_of(programs, [](const auto& each) { return each.second->uses_clusters; }))
    list.push_back({"no-race", "each fence and mbarrier has a scope that holds the blocks that it orders"});
  return list;
}

std::string obstacle_to_any_proof(const WorkloadSource& source, double seconds) {
  if (seconds == 0) return "--proof-time is 0";
  const auto& arguments = source.space().arguments;
  if (source.space().has_recorded_data &&
      std::ranges::none_of(arguments, [](const Argument& each) { return each.is_read && each.fill == FillKind::data; }))
    return "all that the kernels read is kept as it was recorded";
  if (!source.space().possible_overruns.empty()) return "there may be an overrun";
  return source.space().unlike_guesses.empty() ? "" : "the guesses for the two sides are not alike";
}

}  // namespace

LaunchProof prove_on_unknowns(const WorkloadSource& source, const InputSpace& space, const std::vector<int64_t>& sizes,
                              const cpu::Programs& programs, const cpu::IdentityOptions& options,
                              const std::stop_token& stop) {
  LaunchProof proof;
  cpu::Identity latest{obstacle_to_any_proof(source, options.limits.seconds)};
  cpu::Identity all;
  cpu::Programs launched;
  std::vector<int64_t> cut_sizes;
  Stopwatch watch;
  for (int64_t n : sizes) {
    if (latest.obstacle.empty() && total_bytes(space, n) > cpu::Interpreter().info().memory_bytes)
      latest = {"the launch is too large", true};
    if (!latest.obstacle.empty()) break;
    Inputs inputs = make_inputs(space, n, ValueMix::timing, options.seed);
    cpu::IdentityOptions share = options;
    share.most_error /= static_cast<double>(sizes.size());
    share.limits.seconds -= watch.seconds();
    Workload workload = source.workload(inputs);
    for (const Side& side : workload.sides)
      for (const Launch* launch : side.launches()) launched[launch->kernel] = programs.at(launch->kernel);
    latest = cpu::test_identity(workload, programs, unknown_inputs(space, source.plan(), inputs), share, stop);
    if (!latest.obstacle.empty()) break;
    proof.sizes.push_back(n);
    proof.error_bound += latest.error_bound;
    all.readings.merge(latest.readings);
    all.may_miss_races |= latest.may_miss_races;
    if (latest.was_cut) cut_sizes.push_back(n);
  }
  proof.obstacle = latest.obstacle;
  proof.is_too_large = latest.is_too_large;
  if (proof.sizes.empty()) return proof;
  proof.assumptions = assumptions_of(launched, all);
  if (!source.plan() && !space.has_recorded_data)
    proof.assumptions.push_back({"host", "the host code launches what it did here, in its first call"});
  proof.scope = sformat("in all blocks at n = {}{}; the chance of an error is below 2^{}", sizes_text(proof.sizes),
                        fixed_arguments(space, source.plan()), std::ilogb(proof.error_bound) + 1);
  if (!cut_sizes.empty())
    proof.scope += sformat("; at n = {}, a few blocks stood for all, which repeat their work", sizes_text(cut_sizes));
  if (proof.sizes.size() < sizes.size())
    proof.scope += sformat("; only tested at n = {}, because {}",
                           sizes_text(std::span(sizes).subspan(proof.sizes.size())), proof.obstacle);
  return proof;
}

bool is_beyond_solvers(const WorkloadSource& source) {
  cpu::Programs programs;
  for (const KernelRef& kernel : source.kernels()) {
    if (kernel->program->uses_clusters || kernel->program->grid_workspace) return true;
    programs[kernel] = kernel->program;
  }
  return any_step(programs, [](const semantics::Step& step) {
    return is_asynchronous(step) || step.kind == semantics::Step::Kind::arrive ||
           (step.origin && one_of(step.origin->opcode, {"mma", "wmma"}));
  });
}

Results prove_same_operations(const WorkloadSource& source, const std::vector<int64_t>& tested_sizes,
                              const cpu::IdentityOptions& options, const std::stop_token& stop) {
  constexpr uint64_t most_default_bytes = 256 << 10;
  const InputSpace& space = source.space();
  std::vector<int64_t> sizes = space.sizes;
  for (int64_t n : tested_sizes)
    if (space.sizes.empty() && (sizes.empty() || total_bytes(space, n) <= most_default_bytes)) sizes.push_back(n);
  cpu::Programs programs;
  for (const KernelRef& kernel : source.kernels()) programs[kernel] = program_for_bit_proofs(*kernel);
  LaunchProof proof = prove_on_unknowns(source, space, sizes, programs, options, stop);
  if (proof.sizes.empty() || (proof.sizes.size() < sizes.size() && !proof.is_too_large))
    return {.reason = proof.obstacle};
  proof.assumptions.push_back({"launch", "the launch is the one listed"});
  return {.verdict = ResultsVerdict::bounded,
          .reason = "equal for every input, " + proof.scope,
          .assumptions = proof.assumptions};
}

}  // namespace ptxlab::prove
