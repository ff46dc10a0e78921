#include "workload/recorded.hpp"

#include <ranges>

#include "base/error.hpp"
#include "model/plan.hpp"
#include "workload/addresses.hpp"
#include "workload/infer/planner.hpp"

namespace ptxlab {
namespace {

using infer::KernelInterface;
using infer::SlotUsage;

constexpr uint32_t unknown_use = infer::read | infer::written | infer::escapes;
constexpr uint32_t steering = infer::escapes | infer::atomic | infer::in_address | infer::in_shared_address |
                              infer::loop_count | infer::bound | infer::stride | infer::divisor | infer::shift_count |
                              infer::bisected | infer::spans;

std::string shape_text(const Shape& shape) {
  return shape[2] > 1   ? sformat("{},{},{}", shape[0], shape[1], shape[2])
         : shape[1] > 1 ? sformat("{},{}", shape[0], shape[1])
                        : std::to_string(shape[0]);
}

bool is_number(const Layout& type) {
  return type.fields.size() == 1 && type.fields[0].count == 1 && !type.fields[0].is_pointer;
}

// float and float4 point to the same values, and float and half do not.
bool take_same_bytes(const Parameter& a, const Parameter& b) {
  if (a.type.size != b.type.size || !a.is_typed || !b.is_typed) return a.type.size == b.type.size;
  return std::ranges::equal(a.type.fields, b.type.fields, [](const Field& first, const Field& second) {
    auto kind_of = [](const Field& field) { return is_float(field.type) ? field.type : Scalar::u8; };
    bool point_alike = !first.target || !second.target ||
                       kind_of(first.target->fields[0]) == kind_of(second.target->fields[0]) ||
                       !is_float(first.target->fields[0].type) || !is_float(second.target->fields[0].type);
    return first.offset == second.offset && first.is_pointer == second.is_pointer &&
           kind_of(first) == kind_of(second) && point_alike;
  });
}

bool is_member(const Field& field) { return !field.is_gap; }

bool has_reordered_fields(const Layout& a, const Layout& b) {
  auto first = a.fields | std::views::filter(is_member);
  auto second = b.fields | std::views::filter(is_member);
  auto key = [](const Field& field) { return std::tie(field.path, field.type, field.count); };
  return std::ranges::is_permutation(first, second, {}, key, key) && !std::ranges::equal(first, second, {}, key, key);
}

std::string compiled_content(const KernelInterface& interface, const infer::ModuleVariable& variable) {
  binary::Cubin cubin(Bytes("a cubin", interface.kernel->module->cubin));
  const binary::Symbol& symbol = *std::ranges::find(cubin.symbols(), variable.symbol, &binary::Symbol::name);
  const Bytes& data = cubin.section(symbol.section).data;
  return data.empty() ? std::string(symbol.size, '\0')
                      : std::string(data.slice(symbol.value, symbol.size, "a variable").view());
}

}  // namespace

class RecordedSource::Builder {
 public:
  Builder(RecordedSource& source, const load::Kernel& recorded, const load::RecordedLaunch& launch)
      : source_(source),
        space_(source.space_),
        launch_(launch),
        recording_(*recorded.module->recording),
        recorded_(infer::interface_of(recorded, "the recorded kernel")),
        parameters_(recording_.content(launch.parameters)) {
    recorded_.kernel = device_kernel(recorded);
    const auto& slots = recorded.function->parameters;
    if (parameters_.size() != (slots.empty() ? 0 : slots.back().offset + slots.back().size))
      throw Error("the recording is damaged: a launch of {} has other parameters than its code", recorded.name.name);
    space_.has_recorded_data = true;
    space_.sizes = {static_cast<int64_t>(
        std::min(0x1p40, static_cast<double>(volume(launch.grid)) * static_cast<double>(volume(launch.block))))};
    read_memory();
    describe();
  }

  void add_side(const KernelInterface& interface, const LaunchOptions* overrides) {
    Launch launch{interface.kernel, launch_.grid, launch_.block, launch_.shared_bytes, parameters_for(interface)};
    launch.pointers = pointers_in(launch.parameters);
    if (overrides) override_shape(launch, interface, *overrides);
    note_usage(interface, launch);
    Side& side = source_.sides_.emplace_back(Side{interface.label, {launch}});
    for (const infer::ModuleVariable& variable : interface.variables)
      if (has(interface.used_variables, variable.symbol) || find_variable(variable.name))
        bind(side, interface, variable);
  }

  void finish() {
    for (size_t index = 0; index < uses_.size(); ++index) {
      Argument& argument = space_.arguments[index];
      const Use& use = uses_[index];
      if (argument.kind != Argument::Kind::buffer) continue;
      bool is_typed = use.element && !use.has_mixed_types && argument.content.size() % use.element->size == 0;
      if (is_typed) argument.element = *use.element;
      if (is_typed && use.names.size() == 1 && !find_argument(use.names[0])) argument.name = use.names[0];
      argument.count = std::to_string(argument.content.size() / argument.element.size);
      argument.is_read = use.usage.has(infer::read | infer::atomic | infer::escapes);
      argument.is_written = use.usage.has(infer::written | infer::escapes);
      if (is_typed && !use.usage.has(steering) && !argument.element.holds_pointers() &&
          source_.pointers_[index].empty())
        argument.fill = argument.is_read ? FillKind::data : FillKind::poison;
      space_.choices.push_back({argument.name,
                                sformat("{}[{}]: recorded{}", argument.element.name, argument.count,
                                        argument.fill == FillKind::data ? ", then random" : ""),
                                "", "", false});
    }
  }

 private:
  struct Use {
    SlotUsage usage;
    std::optional<Layout> element;
    bool has_mixed_types = false;
    Strings names;  // of the recorded parameters that point to its start; an empty one for any that points elsewhere
  };

  const Argument* find_argument(const std::string& name) const {
    auto found = std::ranges::find(space_.arguments, name, &Argument::name);
    return found == space_.arguments.end() ? nullptr : &*found;
  }

  std::optional<size_t> find_variable(const std::string& name) const {
    auto found = variables_.find(name);
    return found == variables_.end() ? std::nullopt : std::optional(found->second);
  }

  size_t add_argument(Argument argument) {
    for (std::string name = argument.name; find_argument(argument.name);)
      argument.name = sformat("{} (number {})", name, ++namesakes_[name] + 1);
    argument.is_given = argument.count_is_given = true;
    space_.arguments.push_back(std::move(argument));
    uses_.emplace_back();
    source_.pointers_.emplace_back();
    return uses_.size() - 1;
  }

  std::vector<Pointer> pointers_in(std::string_view bytes) {
    auto pointers = find_pointers(bytes, [&](uint64_t value) -> std::optional<Address> {
      auto after = starts_.upper_bound(value + pointer_slack);
      if (after == starts_.begin()) return std::nullopt;
      auto [start, index] = *std::prev(after);
      if (!points_near(value, start, space_.arguments[index].content.size())) return std::nullopt;
      return Address{index, static_cast<int64_t>(value - start)};
    });
    std::erase_if(pointers, [&](const Pointer& pointer) {
      const Argument& target = space_.arguments[pointer.target.buffer];
      if (target.kind == Argument::Kind::variable)
        space_.obstacle =
            sformat("the launch is given the address of the variable {}, which ptxlab cannot replay", target.name);
      return target.kind == Argument::Kind::variable;
    });
    return pointers;
  }

  void read_memory() {
    for (const load::RecordedMemory& memory : launch_.memory) {
      Argument argument{.name = memory.name,
                        .kind = memory.symbol.empty() ? Argument::Kind::buffer : Argument::Kind::variable,
                        .element = untyped_layout(),
                        .fill = FillKind::file,
                        .content = recording_.content(memory.content)};
      auto variable = std::ranges::find(recorded_.variables, memory.symbol, &infer::ModuleVariable::symbol);
      // Freed memory has no content, and the compiler's own tables come with the code.
      if (argument.content.empty() || (!memory.symbol.empty() && variable == recorded_.variables.end())) continue;
      if (!memory.symbol.empty()) {
        if (argument.content.size() != variable->size)
          throw Error("the recording is damaged: {} has another size than in its code", memory.name);
        argument.element = variable->element;
        argument.count = std::to_string(variable->size / variable->element.size);
        argument.is_private = binary::is_function_static(memory.symbol);
        variables_[variable->name] = space_.arguments.size();
        compiled_[space_.arguments.size()] = compiled_content(recorded_, *variable);
        // A side then keeps its own initial value, so that a change to that shows.
        if (!memory.is_known_to_host && argument.content == compiled_[space_.arguments.size()])
          argument.fill = FillKind::initial;
      }
      starts_[memory.address] = add_argument(std::move(argument));
    }
    for (size_t index = 0; index < uses_.size(); ++index) {
      source_.pointers_[index] = pointers_in(space_.arguments[index].content);
      for (const Pointer& pointer : source_.pointers_[index]) uses_[pointer.target.buffer].usage.roles = unknown_use;
    }
    for (Argument& argument : space_.arguments)
      if (argument.fill == FillKind::initial) argument.content.clear();
  }

  void describe() {
    space_.choices = {{"recorded",
                       sformat("{}{}{}{}", launch_.count > 1 ? "the first of " : "", counted(launch_.count, "launch"),
                               launch_.place.empty() ? "" : " at ", launch_.place),
                       "", "", false},
                      {"grid", shape_text(launch_.grid), "", "--grid", false},
                      {"block", shape_text(launch_.block), "", "--block", false}};
    if (launch_.shared_bytes != 0)
      space_.choices.push_back({"shared", sformat("{} bytes", launch_.shared_bytes), "", "--shared", false});
    for (const infer::Slot& slot : slots_of(recorded_)) {
      if (slot.field.is_pointer || slot.field.count > 1) continue;
      uint64_t bits = read_scalar(parameters_, slot.offset, slot.field.type);
      scalars_[slot.name] = decode(slot.field.type, bits);
      space_.choices.push_back({slot.name, value_text(slot.field.type, bits), "", "", false});
    }
    space_.choices.push_back({"size", sformat("{} threads", space_.sizes[0]), "", "", false});
  }

  void copy_fields(char* to, const Layout& type, const Parameter& recorded) const {
    for (const Field& field : type.fields | std::views::filter(is_member))
      parameters_.copy(to + field.offset, size_of(field.type) * field.count,
                       recorded.offset + std::ranges::find(recorded.type.fields, field.path, &Field::path)->offset);
  }

  // By name where each has a recorded namesake, and else by position.
  std::string parameters_for(const KernelInterface& interface) {
    const auto& known = recorded_.parameters;
    auto namesake = [&](const Parameter& own) { return std::ranges::find(known, own.name, &Parameter::name); };
    bool by_name =
        std::ranges::all_of(interface.parameters, [&](const Parameter& own) { return namesake(own) != known.end(); });
    std::string bytes;
    for (size_t index = 0; index < interface.parameters.size(); ++index) {
      const Parameter& own = interface.parameters[index];
      bytes.resize(own.offset + own.type.size);
      const Parameter* theirs = by_name                                       ? &*namesake(own)
                                : known.size() == interface.parameters.size() ? &known[index]
                                                                              : nullptr;
      if (theirs && has_reordered_fields(own.type, theirs->type))
        copy_fields(&bytes[own.offset], own.type, *theirs);
      else if (theirs && take_same_bytes(own, *theirs))
        parameters_.copy(&bytes[own.offset], own.type.size, theirs->offset);
      else if (Scalar type = theirs && is_number(own.type) && is_number(theirs->type) ? theirs->type.fields[0].type
                                                                                      : Scalar::boolean;
               type != Scalar::boolean)
        write_scalar(bytes, own.offset, own.type.fields[0].type,
                     encode(own.type.fields[0].type, decode(type, read_scalar(parameters_, theirs->offset, type))));
      else if (theirs || namesake(own) == known.end())
        space_.obstacle =
            sformat("{} takes {} {}, for which the recording has no value", interface.label, own.type.name, own.name);
    }
    return bytes;
  }

  void override_shape(Launch& launch, const KernelInterface& interface, const LaunchOptions& options) {
    auto take = [&](const char* subject, const Strings& values, auto set) {
      std::string given = option_for(interface, values);
      if (!given.empty())
        space_.choices.push_back({sformat("{} of {}", subject, interface.label), set(given), "", "", false});
    };
    take("grid", options.grid, [&](const std::string& text) {
      return shape_text(launch.grid = evaluate_shape(infer::parse_shape(text), scalars_));
    });
    take("block", options.block, [&](const std::string& text) {
      return shape_text(launch.block = evaluate_shape(infer::parse_shape(text), scalars_));
    });
    take("shared", options.shared, [&](const std::string& text) {
      return sformat("{} bytes",
                     launch.shared_bytes = static_cast<int64_t>(std::clamp(evaluate(text, scalars_), 0.0L, 1e9L)));
    });
  }

  void note_usage(const KernelInterface& interface, const Launch& launch) {
    auto slots = slots_of(interface);
    auto usage = find_usage(interface, slots);
    for (const auto& [position, target] : launch.pointers) {
      Use& use = uses_[target.buffer];
      auto slot = std::ranges::find(slots, position, &infer::Slot::offset);
      bool is_known = slot != slots.end() && slot->field.is_pointer;
      const SlotUsage& own = is_known ? usage[slot - slots.begin()] : SlotUsage{unknown_use};
      use.usage.roles |= own.roles;
      std::optional<Layout> element = is_known && slot->field.target ? *slot->field.target
                                      : own.accessed_as              ? std::optional(Layout::of(*own.accessed_as))
                                                                     : std::nullopt;
      if (!source_.sides_.empty()) continue;
      add_once(use.names, is_known && target.offset == 0 ? slot->name : "");
      use.has_mixed_types |= !element || target.offset % static_cast<int64_t>(element->size) != 0 ||
                             (use.element && use.element->shape() != element->shape());
      use.element = element;
    }
    std::ranges::for_each(uses_, [](Use& use) { use.names.resize(has(use.names, "") ? 0 : use.names.size()); });
  }

  void bind(Side& side, const KernelInterface& interface, const infer::ModuleVariable& variable) {
    auto index = find_variable(variable.name);
    if (!index) {
      index = variables_[variable.name] = add_argument({.name = variable.name,
                                                        .kind = Argument::Kind::variable,
                                                        .element = variable.element,
                                                        .count = std::to_string(variable.size / variable.element.size),
                                                        .fill = FillKind::initial,
                                                        .is_private = true});
      if (!variable.is_initialised)
        space_.unlike_guesses = sformat(
            "{} uses the variable {}, which the recorded kernel does not, so it is not known what the host would put "
            "there",
            interface.label, variable.name);
    } else if (space_.arguments[*index].fill == FillKind::file &&
               compiled_content(interface, variable) != compiled_[*index]) {
      space_.obstacle = sformat("the program changes the variable {}, which {} declares with another size or value",
                                variable.name, interface.label);
    }
    side.variables.push_back({*index, interface.kernel->module, variable.symbol});
  }

  RecordedSource& source_;
  InputSpace& space_;
  const load::RecordedLaunch& launch_;
  const load::Recording& recording_;
  KernelInterface recorded_;
  std::string parameters_;
  Variables scalars_;
  std::vector<Use> uses_;                    // by argument
  std::map<uint64_t, size_t> starts_;        // arguments, by their recorded addresses
  std::map<std::string, size_t> variables_;  // arguments, by name
  std::map<size_t, std::string> compiled_;   // what those held when the module was loaded
  std::map<std::string, int> namesakes_;
};

RecordedSource::RecordedSource(const load::Kernel& recorded, const load::RecordedLaunch& launch,
                               const std::vector<KernelInterface>& sides, const LaunchOptions& options) {
  if (!options.sizes.empty() || !options.arguments.empty())
    throw Error("{} cannot apply to a recording, which holds its own", options.sizes.empty() ? "--arg" : "--size");
  Builder builder(*this, recorded, launch);
  for (size_t side = 0; side < sides.size(); ++side)
    builder.add_side(sides[side], side + 1 == sides.size() ? &options : nullptr);
  builder.finish();
  space_.blind_spots.emplace_back(
      "if the candidate is meant for another launch, give it with --grid, --block and --shared");
}

Workload RecordedSource::workload(const Inputs& inputs) const {
  Workload workload{buffers_for(space_, inputs), sides_};
  for (size_t index = 0; index < pointers_.size(); ++index) workload.buffers[index].pointers = pointers_[index];
  return workload;
}

std::vector<KernelRef> RecordedSource::kernels() const {
  std::vector<KernelRef> found(sides_.size());
  std::ranges::transform(sides_, found.begin(), [](const Side& side) { return side.launches().at(0)->kernel; });
  return found;
}

}  // namespace ptxlab
