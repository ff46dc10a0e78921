// Decides which parameters of the kernels are the same argument.
#include <set>

#include "infer/draft.hpp"
#include "support/format.hpp"

namespace ptxlab::infer {
namespace {

using launch::Argument;
using Kind = Argument::Kind;

Kind kind_of(const Slot& slot) {
  return slot.field.is_pointer ? Kind::buffer : slot.field.count > 1 ? Kind::array : Kind::scalar;
}

launch::Layout element_of(const Slot& slot) {
  if (slot.field.is_pointer) return slot.field.target ? *slot.field.target : launch::Layout{};
  auto layout = launch::Layout::of(slot.field.type);
  layout.fields[0].choices = slot.field.choices;
  return layout;
}

// float and float4 hold the same kind of values; so do int and unsigned.
std::set<int> value_kinds(const launch::Layout& layout) {
  std::set<int> kinds;
  for (const auto& field : layout.fields)
    kinds.insert(is_float(field.type) ? -static_cast<int>(field.type) : size_of(field.type));
  return kinds;
}

// By name where the names are the same in another order, or the lists differ in length.
bool matches_by_position(const std::vector<Slot>& first, const std::vector<Slot>& slots) {
  return !std::ranges::is_permutation(first, slots, {}, &Slot::name, &Slot::name) &&
         std::ranges::equal(first, slots, {}, kind_of, kind_of);
}

size_t find_or_add(Draft& draft, const std::string& name, Kind kind, const launch::Layout& element, uint64_t count) {
  auto& arguments = draft.plan.arguments;
  auto found =
      std::ranges::find_if(arguments, [&](const Argument& known) { return known.name == name && known.kind == kind; });
  if (found != arguments.end()) return found - arguments.begin();
  arguments.push_back({.name = name, .kind = kind, .element = element, .count = std::to_string(count)});
  draft.notes.emplace_back();
  return arguments.size() - 1;
}

void bind_parameters(Draft& draft, const Subject& subject, launch::KernelPlan& kernel) {
  auto slots = slots_of(subject);
  auto usage = find_usage(subject, slots);
  auto first = slots_of(draft.subjects[0]);
  bool by_position = matches_by_position(first, slots);
  for (size_t index = 0; index < slots.size(); ++index) {
    const Slot& slot = slots[index];
    launch::Layout element = element_of(slot);
    size_t position =
        find_or_add(draft, (by_position ? first[index] : slot).name, kind_of(slot), element, slot.field.count);
    kernel.bindings.push_back({position, slot.offset, slot.field.type});
    SlotUsage& merged = draft.notes[position].usage;
    uint32_t direction = usage[index].roles & (read | written);
    if (slot.name != draft.plan.arguments[position].name && (direction == read || direction == written) &&
        (merged.roles & (read | written)) == (direction ^ (read | written)))
      draft.plan.incomparable =
          sformat("one kernel only reads {} and the other only writes it; give the parameters the same names or order",
                  draft.plan.arguments[position].name);
    draft.element_ratios.back() =
        std::max(draft.element_ratios.back(), slot.field.is_pointer ? static_cast<int64_t>(element.size) : 1);
    merged.roles |= usage[index].roles;
    if (!merged.accessed_as) merged.accessed_as = usage[index].accessed_as;

    Argument& argument = draft.plan.arguments[position];
    if (argument.element.fields.empty()) argument.element = element;
    if (!slot.field.is_pointer || element.fields.empty()) continue;
    if (value_kinds(element) != value_kinds(argument.element))
      draft.plan.incomparable = sformat("{} points to {} in one kernel and to {} in the other", argument.name,
                                        argument.element.name, element.name);
    if (element.holds_pointers() && usage[index].has(read))
      draft.plan.obstacle =
          sformat("{} reads pointers from {}, and ptxlab cannot fill those in", subject.label, slot.name);
  }
}

void find_unsupported_needs(Draft& draft, const Subject& subject) {
  for (size_t index = 0; subject.body && index < subject.body->body.size(); ++index) {
    const ptx::Instruction& instruction = subject.body->body[index];
    if (one_of(instruction.opcode, {"tex", "tld4", "txq", "suld", "sust", "sured", "suq"}))
      draft.plan.obstacle = subject.label + " uses a texture or a surface, which ptxlab cannot create";
    // That is where a grid-wide barrier finds its workspace.
    if (instruction.operands.size() == 2 && instruction.operands[1].text == "%envreg2")
      draft.plan.obstacle = subject.label + " synchronises the whole grid, and ptxlab makes no cooperative launches";
  }
}

void check_shared_buffers(Draft& draft) {
  const auto& kernels = draft.plan.kernels;
  auto is_bound = [](const launch::KernelPlan& kernel, size_t argument) {
    return std::ranges::find(kernel.bindings, argument, &launch::Binding::argument) != kernel.bindings.end();
  };
  for (size_t index = 0; index < draft.notes.size(); ++index)
    for (const auto& kernel : kernels)
      if (!is_bound(kernel, index) && draft.notes[index].usage.roles != 0 &&
          draft.plan.arguments[index].kind == Kind::buffer)
        draft.plan.incomparable =
            sformat("the kernels take different buffers: {} has no {}", kernel.name, draft.plan.arguments[index].name);
}

// A variable that either kernel uses is set, and compared, for both.
void bind_variables(Draft& draft) {
  Strings used;
  for (const auto& subject : draft.subjects)
    for (const auto& variable : subject.variables)
      if (has(subject.used_variables, variable.symbol)) add_once(used, variable.name);
  for (size_t kernel = 0; kernel < draft.subjects.size(); ++kernel) {
    for (const auto& variable : draft.subjects[kernel].variables) {
      if (!has(used, variable.name)) continue;
      size_t position =
          find_or_add(draft, variable.name, Kind::variable, variable.element, variable.size / variable.element.size);
      draft.plan.kernels[kernel].bindings.push_back({.argument = position, .variable = variable.symbol});
      // The host would have filled such a table, and zeros would hide any difference between the kernels.
      bool wants_data = variable.is_constant && !variable.is_initialised &&
                        std::ranges::all_of(variable.element.fields, launch::is_float, &launch::Field::type);
      draft.plan.arguments[position].fill = wants_data ? launch::Fill::data : launch::Fill::initial;
      draft.plan.arguments[position].is_private = std::ranges::any_of(draft.subjects, [&](const Subject& subject) {
        return binary::is_local_to(variable.symbol, subject.name.symbol);
      });
      if (!variable.is_initialised) draft.notes[position].reason = "it has no initialiser";
    }
  }
}

}  // namespace

void bind_arguments(Draft& draft) {
  for (const auto& subject : draft.subjects) {
    launch::KernelPlan kernel{
        .name = subject.label, .symbol = subject.name.symbol, .cluster = subject.function->cluster};
    for (const auto& slot : subject.function->parameters)
      kernel.parameter_bytes = std::max(kernel.parameter_bytes, slot.offset + slot.size);
    draft.element_ratios.push_back(1);
    bind_parameters(draft, subject, kernel);
    find_unsupported_needs(draft, subject);
    draft.plan.kernels.push_back(std::move(kernel));
  }
  int64_t narrowest = std::ranges::min(draft.element_ratios);
  for (int64_t& ratio : draft.element_ratios) ratio /= narrowest;
  check_shared_buffers(draft);
  bind_variables(draft);
}

}  // namespace ptxlab::infer
