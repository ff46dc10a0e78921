// A host function's arguments are guessed as a kernel's are, from what is done with them. Only that is found in another
// way: the function is called, and each argument takes on the uses of the kernel parameters that it reaches. A pointer
// reaches those that point into its buffer. A number reaches whatever changes when it is doubled.
#include "workload/host/function_plan.hpp"

#include <cmath>
#include <ranges>

#include "base/error.hpp"

namespace ptxlab::host {
namespace {

using infer::SlotUsage;
using Kind = Argument::Kind;

constexpr int64_t sketch_size = 4096;
constexpr uint32_t any_use = infer::read | infer::written | infer::escapes;

void merge(SlotUsage& into, const SlotUsage& other) {
  into.roles |= other.roles;
  if (!into.accessed_as) into.accessed_as = other.accessed_as;
}

bool is_integer(const Argument& argument) {
  return argument.kind == Kind::scalar && !is_float(argument.element.fields[0].type) &&
         argument.element.fields[0].type != Scalar::boolean && argument.element.fields[0].choices.empty();
}

bool is_status(const Layout& type) { return one_of(type.name, {"cudaError_t", "cudaError", "CUresult"}); }

// A stream stays 0, the default one, and a handle is never used.
infer::KernelInterface interface_of(const Function& function) {
  infer::KernelInterface interface{
      .label = function.label, .name = binary::KernelName(function.label), .parameters = function.parameters};
  for (Parameter& parameter : interface.parameters)
    std::erase_if(parameter.type.fields, [&](const Field& field) {
      return field.is_pointer &&
             (contains(parameter.type.name, "Stream_t") || contains(parameter.type.name, "CUstream") ||
              contains(parameter.type.name, "Handle_t") || lower(field.path).ends_with("stream"));
    });
  return interface;
}

std::string obstacle_in(const Function& function) {
  for (const Parameter& parameter : function.parameters)
    if (parameter.type.name.ends_with('&') && !parameter.type.name.starts_with("const "))
      return sformat("{} may change {}, a reference, and ptxlab compares only buffers and what is returned",
                     function.label, parameter.name);
  return function.result.holds_pointers()
             ? function.label + " returns a pointer; compare a wrapper that copies into an argument"
             : "";
}

void add_result(infer::Inference& inference, const std::vector<Function>& functions) {
  Layout first = is_status(functions[0].result) ? Layout{} : functions[0].result;
  Layout second = is_status(functions[1].result) ? Layout{} : functions[1].result;
  if (first.size == 0 && second.size == 0) return;
  if (first.shape() != second.shape()) {
    inference.plan.incomparable =
        sformat("one function returns {} and the other {}", functions[0].result.name, functions[1].result.name);
    return;
  }
  inference.plan.arguments.push_back({.name = result_name,
                                      .kind = Kind::buffer,
                                      .element = first,
                                      .count = "1",
                                      .count_is_given = true,
                                      .fill = FillKind::poison});
  inference.notes.push_back({.usage = {infer::written}, .is_given = true, .fill_is_given = true});
}

// A buffer that only one function takes is its workspace, if it writes there.
void allow_workspaces(infer::Inference& inference) {
  Plan& plan = inference.plan;
  for (size_t index = 0; index < plan.arguments.size(); ++index) {
    Argument& argument = plan.arguments[index];
    auto takers = std::ranges::count_if(plan.kernels, [&](const KernelPlan& side) {
      return std::ranges::count(side.bindings, index, &Binding::argument) > 0;
    });
    if (argument.kind != Kind::buffer || takers != 1) continue;
    argument.is_private = argument.is_written;
    inference.notes[index].reason = "only one function takes it, so it is no result";
    if (!argument.is_written)
      plan.incomparable = sformat("only one of the functions takes the buffer {}", argument.name);
  }
}

// So is a variable that only one side's kernels use.
void allow_private_variables(infer::Inference& inference) {
  for (size_t index = 0; index < inference.notes.size(); ++index) {
    Argument& argument = inference.plan.arguments[index];
    if (argument.kind != Kind::variable) continue;
    bool is_shared = std::ranges::all_of(inference.interfaces, [&](const infer::KernelInterface& interface) {
      return std::ranges::any_of(interface.variables, [&](const infer::ModuleVariable& own) {
        return own.name == argument.name && !own.is_constant && has(interface.used_variables, own.symbol);
      });
    });
    argument.is_private |= !is_shared;
    if (!is_shared) inference.notes[index].reason = "it is no result, since not both sides may change it";
  }
}

void guess_host_scalars(infer::Inference& inference) {
  for (size_t index = 0; index < inference.notes.size(); ++index) {
    Argument& argument = inference.plan.arguments[index];
    infer::ArgumentNotes& notes = inference.notes[index];
    if (!is_integer(argument) || notes.is_given) continue;
    std::string name = lower(argument.name);
    if (contains(name, "thread") || one_of(replace_all(name, "_", ""), {"block", "blocksize", "blockdim"})) {
      argument.value = "256";
      notes.reason = "by its name";
      argument.is_free = notes.is_size = false;
    } else if (notes.usage.roles == infer::compared && !notes.is_size) {
      argument.value = "1";
      notes.reason = "it reaches no kernel";
    }
  }
}

Strings kernels_launched(const Side& side) {
  Strings names;
  for (const Launch* launch : side.launches()) add_once(names, binary::KernelName(launch->kernel->symbol).name);
  return names;
}

}  // namespace

FunctionPlanner::FunctionPlanner(std::vector<Function> functions) : functions_(std::move(functions)) {
  for (Function& function : functions_) {
    read_signature(function);
    interfaces_.push_back(interface_of(function));
  }
}

const FunctionPlanner::KernelFacts& FunctionPlanner::facts_of(size_t side, const KernelRef& kernel) {
  if (auto known = facts_.find(kernel); known != facts_.end()) return known->second;
  const Program& program = *functions_[side].program;
  auto interface = infer::interface_of(program.kernels()[program.number_of(kernel)], "");
  auto slots = slots_of(interface);
  auto usage = infer::find_usage(interface, slots);
  return facts_.emplace(kernel, KernelFacts{interface, slots, usage, infer::AddressProgram(kernel->program.get())})
      .first->second;
}

Workload FunctionPlanner::sketch(const Plan& plan, int64_t n) const {
  constexpr uint64_t room = 1 << 30;
  Inputs inputs = bare_inputs(plan, n);
  for (size_t index = 0; index < plan.arguments.size(); ++index)
    if (plan.arguments[index].kind == Kind::buffer && !plan.arguments[index].count_is_given)
      inputs.bytes[index] = std::max(inputs.bytes[index], room);
  Workload workload{buffers_for(plan, inputs)};
  for (size_t side = 0; side < functions_.size(); ++side)
    add_call(workload, functions_[side], plan, side, inputs, Reading::zeros);
  return workload;
}

void FunctionPlanner::bind(infer::Inference& inference) const {
  bind_arguments(inference);
  for (size_t side = 0; side < functions_.size(); ++side) {
    const auto& parameters = functions_[side].parameters;
    if (!parameters.empty())
      inference.plan.kernels[side].parameter_bytes =
          parameters.back().offset +
          round_up(std::max<uint64_t>(parameters.back().type.size, 1), runtime::argument_alignment);
    if (std::string obstacle = obstacle_in(functions_[side]); !obstacle.empty()) inference.plan.obstacle = obstacle;
  }
}

void FunctionPlanner::note_kernels(const Workload& workload) {
  for (size_t side = 0; side < interfaces_.size(); ++side) {
    infer::KernelInterface& own = interfaces_[side];
    for (const Launch* launch : workload.sides[side].launches()) {
      const infer::KernelInterface& kernel = facts_of(side, launch->kernel).interface;
      own.variables = kernel.variables;
      for (const std::string& symbol : kernel.used_variables) add_once(own.used_variables, symbol);
      own.reads_thread[1] |= launch->block[1] > 1;
      own.reads_block[1] |= launch->grid[1] > 1;
    }
  }
}

std::vector<SlotUsage> FunctionPlanner::buffer_usage(const Workload& workload, size_t side, size_t arguments,
                                                     std::vector<bool>& is_only_added_to) {
  std::vector<SlotUsage> usage(workload.buffers.size());
  std::vector<std::pair<size_t, size_t>> copies;
  auto note = [&](size_t buffer, const SlotUsage& use) {
    if (buffer < arguments && usage[buffer].roles == 0 && use.roles != 0 && !use.has(infer::atomic))
      is_only_added_to[buffer] = false;
    merge(usage[buffer], use);
    for (const Pointer& inner : workload.buffers[buffer].pointers) merge(usage[inner.target.buffer], {any_use});
  };
  for (const Operation& operation : workload.sides[side].operations) {
    if (const auto* fill = std::get_if<Fill>(&operation)) note(fill->to.buffer, {infer::written});
    if (const auto* copy = std::get_if<Copy>(&operation)) {
      note(copy->from.buffer, {infer::read});
      note(copy->to.buffer, {infer::written});
      copies.emplace_back(copy->from.buffer, copy->to.buffer);
    }
    const auto* launch = std::get_if<Launch>(&operation);
    for (const Pointer& pointer : launch ? launch->pointers : std::vector<Pointer>{}) {
      const KernelFacts& facts = facts_of(side, launch->kernel);
      auto slot = std::ranges::find(facts.slots, pointer.position, &infer::Slot::offset);
      note(pointer.target.buffer, slot != facts.slots.end() && slot->field.is_pointer
                                      ? facts.usage[slot - facts.slots.begin()]
                                      : SlotUsage{any_use});
    }
  }
  // Values that are copied are used as their copies are.
  for (auto [from, to] : copies | std::views::reverse)
    merge(usage[from], {usage[to].roles & ~(infer::written | infer::atomic), usage[to].accessed_as});
  return usage;
}

SlotUsage FunctionPlanner::scalar_usage(const Workload& usual, const Workload& changed) {
  auto bytes_of = [](const Operation& each) {
    return std::holds_alternative<Copy>(each) ? std::get<Copy>(each).bytes : std::get<Fill>(each).bytes;
  };
  SlotUsage usage;
  bool reaches_kernel = false;
  for (size_t side = 0; side < functions_.size(); ++side) {
    const auto& first = usual.sides[side].operations;
    const auto& second = changed.sides[side].operations;
    if (first.size() != second.size()) usage.roles |= infer::loop_count;
    for (size_t index = 0;
         index < std::min(first.size(), second.size()) && first[index].index() == second[index].index(); ++index) {
      const auto* before = std::get_if<Launch>(&first[index]);
      if (!before) {
        if (bytes_of(first[index]) != bytes_of(second[index])) usage.roles |= infer::bound;
        continue;
      }
      const auto& after = std::get<Launch>(second[index]);
      if (before->kernel != after.kernel) break;
      if (before->grid != after.grid || before->block != after.block) usage.roles |= infer::bound;
      if (before->shared_bytes != after.shared_bytes) usage.roles |= infer::in_shared_address;
      const KernelFacts& facts = facts_of(side, after.kernel);
      for (size_t slot = 0; slot < facts.slots.size(); ++slot) {
        const infer::Slot& place = facts.slots[slot];
        size_t size = size_of(place.field.type) * place.field.count;
        if (before->parameters.compare(place.offset, size, after.parameters, place.offset, size) == 0) continue;
        merge(usage, place.field.is_pointer ? SlotUsage{infer::in_address} : facts.usage[slot]);
        reaches_kernel = true;
      }
    }
  }
  // No value that it might be given at random is known to make sense to the host.
  if (!reaches_kernel && usage.roles == 0) usage.roles = infer::compared;
  return usage;
}

void FunctionPlanner::find_usage(infer::Inference& inference, const Plan& first) {
  int64_t n = first.sizes.empty() ? sketch_size : first.sizes[0];
  Workload usual = sketch(first, n);
  size_t count = first.arguments.size();
  std::vector<bool> is_only_added_to(count, true);
  std::vector<SlotUsage> usage(count);
  for (size_t side = 0; side < functions_.size(); ++side) {
    auto own = buffer_usage(usual, side, count, is_only_added_to);
    for (size_t index = 0; index < count; ++index) merge(usage[index], own[index]);
  }
  for (size_t index = 0; index < count; ++index) {
    const Argument& argument = first.arguments[index];
    // Zeros would hide that one side relies on them.
    if (usage[index].has(infer::atomic) && !is_only_added_to[index]) usage[index].roles |= infer::read;
    if (argument.kind == Kind::buffer && usage[index].roles == 0) usage[index].roles = any_use;
    if (is_integer(argument)) {
      Plan doubled = first;
      long double value = evaluate(argument.value, variables_at(first, n));
      doubled.arguments[index].value = std::to_string(static_cast<int64_t>(
          fits(argument.element.fields[0].type, 2 * value) && value != 0 ? 2 * value : value / 2 + 1));
      doubled.arguments[index].name += " doubled";
      usage[index] = scalar_usage(usual, sketch(doubled, n));
    }
    inference.notes[index].usage = usage[index];
  }
}

infer::Reach FunctionPlanner::reach_at(const Plan& plan, int64_t n) {
  constexpr size_t most_traced = 16;
  Workload workload = sketch(plan, n);
  infer::Reach reach{std::vector<int64_t>(plan.arguments.size())};
  for (size_t side = 0; side < functions_.size(); ++side) {
    auto& bytes = reach.bytes_by_kernel.emplace_back(plan.arguments.size());
    auto touch = [&](const Address& start, uint64_t count) {
      if (start.buffer < bytes.size())
        bytes[start.buffer] = std::max(bytes[start.buffer], start.offset + static_cast<int64_t>(count));
    };
    const auto& operations = workload.sides[side].operations;
    for (size_t index = 0; index < operations.size(); ++index) {
      if (const auto* fill = std::get_if<Fill>(&operations[index])) touch(fill->to, fill->bytes);
      if (const auto* copy = std::get_if<Copy>(&operations[index]))
        for (const Address& end : {copy->to, copy->from}) touch(end, copy->bytes);
      const auto* launch = std::get_if<Launch>(&operations[index]);
      if (!launch || std::min(index, operations.size() - 1 - index) >= most_traced / 2) continue;
      infer::Tracer tracer(facts_of(side, launch->kernel).addresses, *launch);
      infer::LaunchReach own;
      trace_corners(tracer, own, [&](const infer::Access& access) {
        if (!access.is_shared) touch({access.object, access.offset}, access.bytes);
      });
      reach.note_limits_of(own);
    }
    std::ranges::transform(bytes, reach.buffer_bytes, reach.buffer_bytes.begin(), std::ranges::max);
    reach.depends_on_data |= workload.sides[side].host.waits_for_results > 0;
  }
  return reach;
}

void FunctionPlanner::guess_extents(infer::Inference& inference) {
  Plan& plan = inference.plan;
  std::vector<infer::Reach> samples;
  for (int64_t k = 1; k <= infer::formula_samples; ++k) samples.push_back(reach_at(plan, k * inference.probe_size()));
  guess_counts(inference, samples);
  note_overruns(inference, samples[0]);
  bool has_size =
      std::ranges::any_of(plan.arguments, [](const Argument& argument) { return mentions(argument.value, "n"); });
  if (plan.sizes.empty() && !has_size) plan.sizes = {256};
  std::vector<int64_t> tested = plan.sizes;
  if (plan.sizes.empty()) {
    // Host code sizes its own grid, so it is held to any size. The last has more blocks of 256 than one has threads.
    plan.ragged_sizes = plan.degree == 1   ? std::vector<int64_t>{1, 2, 33, 255, 257, 1003, 4099, 66003}
                        : plan.degree == 2 ? std::vector<int64_t>{1, 2, 7, 33, 50, 67}
                                           : std::vector<int64_t>{1, 2, 7, 17};
    plan.small_size = plan.degree == 2 ? 128 : 0;
    tested = plan.ragged_sizes;
    tested.insert(tested.end(), {16, 32, 64, 128, 256, 1024});
  }
  for (int64_t n : tested) {
    infer::Reach reach = reach_at(plan, n);
    if (plan.possible_overruns.empty() && n == 1003) note_overruns(inference, reach);
    for (size_t index = 0; index < plan.arguments.size(); ++index)
      if (!plan.arguments[index].count_is_given) plan.arguments[index].least_bytes[n] = reach.buffer_bytes[index];
  }
}

// To see what a function launches is quick even at sizes that are too large to run.
void FunctionPlanner::look_at_other_sizes(Plan& plan) const {
  constexpr uint64_t most_bytes = 1 << 30;
  std::vector<int64_t> sizes = plan.sizes;
  for (int64_t n = plan.degree > 2 ? 16 : 256; plan.sizes.empty() && n <= 1 << 26 && total_bytes(plan, n) <= most_bytes;
       n *= 2)
    sizes.push_back(n);
  std::vector<Strings> launched(functions_.size());
  for (int64_t n : sizes) {
    Workload workload = sketch(plan, n);
    auto has_hazard = [](const Side& side) { return side.host.fault && side.host.fault->is_hazard(); };
    if (std::ranges::count_if(workload.sides, has_hazard) == 1) plan.failing_size = n;
    if (std::ranges::any_of(workload.sides, [](const Side& side) { return side.host.fault.has_value(); })) break;
    for (size_t side = 0; side < functions_.size(); ++side) {
      for (const std::string& name : kernels_launched(workload.sides[side])) {
        if (has(launched[side], name)) continue;
        launched[side].push_back(name);
        if (n != sizes[0]) plan.later_kernels.try_emplace(n, sformat("{} launches {}", functions_[side].label, name));
      }
    }
  }
}

Plan FunctionPlanner::plan(const LaunchOptions& options) {
  infer::Inference first{interfaces_, options};
  bind(first);
  if (!first.plan.obstacle.empty()) return first.plan;
  guess_arguments(first);
  guess_host_scalars(first);
  note_kernels(sketch(first.plan, first.plan.sizes.empty() ? sketch_size : first.plan.sizes[0]));

  infer::Inference inference{interfaces_, options};
  bind(inference);
  find_usage(inference, first.plan);
  guess_arguments(inference);
  guess_host_scalars(inference);
  allow_workspaces(inference);
  allow_private_variables(inference);
  guess_extents(inference);
  describe_arguments(inference);
  add_result(inference, functions_);
  look_at_other_sizes(inference.plan);
  return inference.plan;
}

}  // namespace ptxlab::host
