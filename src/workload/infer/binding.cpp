// Decides which parameters of the kernels are the same argument.
#include <set>

#include "base/error.hpp"
#include "workload/infer/inference.hpp"

namespace ptxlab::infer {
namespace {

using Kind = Argument::Kind;

Kind kind_of(const Slot& slot) {
  return slot.field.is_pointer ? Kind::buffer : slot.field.count > 1 ? Kind::array : Kind::scalar;
}

Layout element_of(const Slot& slot) {
  if (slot.field.is_pointer) return slot.field.target ? *slot.field.target : Layout{};
  auto layout = Layout::of(slot.field.type);
  layout.fields[0].choices = slot.field.choices;
  return layout;
}

// float and float4 hold the same kind of values; so do int and unsigned.
std::set<int> value_kinds(const Layout& layout) {
  std::set<int> kinds;
  for (const auto& field : layout.fields)
    kinds.insert(is_float(field.type) ? -static_cast<int>(field.type) : size_of(field.type));
  return kinds;
}

// Two structs of one size are compared byte by byte, whatever their members.
bool hold_like_values(const Layout& a, const Layout& b) {
  return value_kinds(a) == value_kinds(b) || (a.size == b.size && a.fields.size() > 1 && b.fields.size() > 1);
}

// Which of two types of one size stands for both must not depend on which kernel comes first. A bool allows fewer
// values.
bool is_stricter(const Layout& a, const Layout& b) {
  auto rank = [](const Layout& of) {
    return std::tuple(std::ranges::count(of.fields, Scalar::boolean, &Field::type), of.fields.size(),
                      of.fields.size() > 1 ? of.shape() : "");
  };
  return a.size == b.size && rank(a) > rank(b);
}

// How many are matched by position. They go by name where the names are the same in another order, or the lists differ
// in length. But PTX has no names, and may have more parameters at the end, as Triton's has.
size_t count_matched_by_position(const std::vector<Slot>& first, const std::vector<Slot>& slots, bool lacks_names) {
  size_t common = std::min(first.size(), slots.size());
  bool are_alike =
      (lacks_names || first.size() == slots.size()) &&
      std::ranges::equal(std::span(first).first(common), std::span(slots).first(common), {}, kind_of, kind_of);
  return are_alike && !std::ranges::is_permutation(first, slots, {}, &Slot::name, &Slot::name) ? common : 0;
}

size_t find_or_add(Inference& inference, const std::string& name, Kind kind, const Layout& element, uint64_t count) {
  auto& arguments = inference.plan.arguments;
  auto found =
      std::ranges::find_if(arguments, [&](const Argument& known) { return known.name == name && known.kind == kind; });
  if (found != arguments.end()) return found - arguments.begin();
  arguments.push_back({.name = name, .kind = kind, .element = element, .count = std::to_string(count)});
  inference.notes.emplace_back();
  return arguments.size() - 1;
}

// What --arg says of this slot; empty if nothing.
std::string stated_for(const Inference& inference, const Slot& slot) {
  for (const auto& text : inference.options.arguments) {
    std::string name(trim(text.substr(0, text.find('='))));
    if (name == slot.name || (name == std::to_string(slot.parameter) && slot.field.offset == 0))
      return std::string(trim(text.substr(text.find('=') + 1)));
  }
  return {};
}

// Any 64-bit integer may hold an address, if the user gives it a buffer.
std::vector<Slot> stated_slots(const Inference& inference, const KernelInterface& interface) {
  auto slots = slots_of(interface);
  for (Slot& slot : slots) {
    std::string stated = stated_for(inference, slot);
    bool fits_address = size_of(slot.field.type) == 8 && !is_float(slot.field.type) && slot.field.count == 1;
    slot.field.is_pointer |= fits_address && (contains(stated, "[") || stated.starts_with('@'));
  }
  return slots;
}

void bind_parameters(Inference& inference, const KernelInterface& interface, KernelPlan& kernel) {
  auto slots = stated_slots(inference, interface);
  auto usage = find_usage(interface, slots);
  auto first = stated_slots(inference, inference.interfaces[0]);
  auto has_names = [](const KernelInterface& of) { return std::ranges::any_of(of.parameters, &Parameter::is_typed); };
  size_t positional =
      count_matched_by_position(first, slots, has_names(interface) != has_names(inference.interfaces[0]));
  for (size_t index = 0; index < slots.size(); ++index) {
    const Slot& slot = slots[index];
    bool by_position = index < positional;
    Layout element = element_of(slot);
    size_t position =
        find_or_add(inference, (by_position ? first[index] : slot).name, kind_of(slot), element, slot.field.count);
    kernel.bindings.push_back({position, slot.offset, slot.field.type});
    SlotUsage& merged = inference.notes[position].usage;
    uint32_t direction = usage[index].roles & (read | written);
    if (slot.name != inference.plan.arguments[position].name && (direction == read || direction == written) &&
        (merged.roles & (read | written)) == (direction ^ (read | written)))
      inference.plan.incomparable =
          sformat("one kernel only reads {} and the other only writes it; give the parameters the same names or order",
                  inference.plan.arguments[position].name);
    inference.element_ratios.back() =
        std::max(inference.element_ratios.back(), slot.field.is_pointer ? static_cast<int64_t>(element.size) : 1);
    merged.roles |= usage[index].roles;
    if (!merged.accessed_as) merged.accessed_as = usage[index].accessed_as;

    Argument& argument = inference.plan.arguments[position];
    std::string other_type = argument.element.name;
    bool are_comparable = argument.element.fields.empty() || hold_like_values(element, argument.element);
    if (argument.element.fields.empty() || is_stricter(element, argument.element)) argument.element = element;
    if (!slot.field.is_pointer || element.fields.empty()) continue;
    std::string stated = stated_for(inference, by_position ? first[index] : slot);
    bool has_stated_type = contains(stated, "[") && !stated.starts_with('[');
    if (!are_comparable && !has_stated_type)
      inference.plan.incomparable =
          sformat("{} points to {} in one kernel and to {} in the other", argument.name, other_type, element.name);
    if (element.holds_pointers() && usage[index].has(read))
      inference.plan.obstacle =
          sformat("{} reads pointers from {}, and ptxlab cannot fill those in", interface.label, slot.name);
  }
}

void find_unsupported_needs(Inference& inference, const KernelInterface& interface) {
  for (size_t index = 0; interface.body && index < interface.body->body.size(); ++index) {
    const ptx::Instruction& instruction = interface.body->body[index];
    if (one_of(instruction.opcode, {"tex", "tld4", "txq", "suld", "sust", "sured", "suq"}))
      inference.plan.obstacle = interface.label + " uses a texture or a surface, which only a whole program can create";
  }
}

void bind_cluster(Inference& inference, const KernelInterface& interface, KernelPlan& kernel) {
  std::optional<Shape> given = given_cluster(interface, inference.options);
  kernel.cluster = given.value_or(kernel.cluster);
  if (!inference.options.cluster.empty())
    inference.plan.choices.push_back(
        {"cluster", given ? option_for(interface, inference.options.cluster) : "none", "", "--cluster", false});
  if (std::string lack = lack_of_cluster(interface, inference.options); !lack.empty()) inference.plan.obstacle = lack;
}

// A variable that either kernel uses is set, and compared, for both.
void bind_variables(Inference& inference) {
  Strings used;
  bool synchronises = std::ranges::any_of(inference.programs, [](const AddressProgram& each) {
    return each.program && (each.program->has_fences || each.program->polls);
  });
  for (const auto& interface : inference.interfaces)
    for (const auto& variable : interface.variables)
      if (has(interface.used_variables, variable.symbol)) add_once(used, variable.name);
  for (size_t kernel = 0; kernel < inference.interfaces.size(); ++kernel) {
    for (const auto& variable : inference.interfaces[kernel].variables) {
      if (!has(used, variable.name)) continue;
      size_t position = find_or_add(inference, variable.name, Kind::variable, variable.element,
                                    variable.size / variable.element.size);
      inference.plan.kernels[kernel].bindings.push_back({.argument = position, .variable = variable.symbol});
      // The host would have filled such a table, and zeros would hide any difference between the kernels.
      bool wants_data = variable.is_constant && !variable.is_initialised &&
                        std::ranges::all_of(variable.element.fields, is_float, &Field::type);
      inference.plan.arguments[position].fill = wants_data ? FillKind::data : FillKind::initial;
      inference.plan.arguments[position].is_private = binary::is_function_static(variable.symbol);
      bool is_in_all = std::ranges::all_of(inference.interfaces, [&](const KernelInterface& interface) {
        return std::ranges::any_of(interface.variables, [&](const ModuleVariable& own) {
          return own.name == variable.name && has(interface.used_variables, own.symbol);
        });
      });
      inference.plan.arguments[position].keeps_initial =
          binary::is_function_static(variable.symbol) || (!variable.is_constant && (!is_in_all || synchronises));
      if (!variable.is_initialised) inference.notes[position].reason = "it has no initialiser";
    }
  }
}

}  // namespace

void check_shared_buffers(Inference& inference) {
  const auto& kernels = inference.plan.kernels;
  auto is_bound = [](const KernelPlan& kernel, size_t argument) {
    return std::ranges::find(kernel.bindings, argument, &Binding::argument) != kernel.bindings.end();
  };
  for (size_t index = 0; index < inference.notes.size(); ++index)
    for (const auto& kernel : kernels)
      if (!is_bound(kernel, index) && inference.notes[index].usage.roles != 0 &&
          inference.plan.arguments[index].kind == Kind::buffer && !inference.plan.arguments[index].is_private)
        inference.plan.incomparable =
            sformat("the kernels take different buffers: {0} has no {1}. If that is no result, give --arg {1}=scratch",
                    kernel.name, inference.plan.arguments[index].name);
}

void bind_arguments(Inference& inference) {
  for (const auto& interface : inference.interfaces) {
    KernelPlan kernel{.name = interface.label, .kernel = interface.kernel};
    for (const auto& slot : interface.function ? interface.function->parameters : std::vector<binary::ParameterSlot>{})
      kernel.parameter_bytes = std::max(kernel.parameter_bytes, slot.offset + slot.size);
    inference.element_ratios.push_back(1);
    bind_parameters(inference, interface, kernel);
    find_unsupported_needs(inference, interface);
    if (interface.function) bind_cluster(inference, interface, kernel);
    inference.plan.kernels.push_back(std::move(kernel));
  }
  int64_t narrowest = std::ranges::min(inference.element_ratios);
  for (int64_t& ratio : inference.element_ratios) ratio /= narrowest;
  bind_variables(inference);
}

}  // namespace ptxlab::infer
