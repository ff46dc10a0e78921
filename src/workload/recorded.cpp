#include "workload/recorded.hpp"

#include <ranges>
#include <set>

#include "base/error.hpp"
#include "model/plan.hpp"
#include "workload/addresses.hpp"
#include "workload/infer/planner.hpp"
#include "workload/replay.hpp"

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

bool has_opcode(const load::Kernel& kernel, std::initializer_list<std::string_view> starts) {
  return kernel.listing() && std::ranges::any_of(*kernel.listing(), [&](const sass::Instruction& instruction) {
           return std::ranges::any_of(starts,
                                      [&](std::string_view start) { return instruction.opcode.starts_with(start); });
         });
}

constexpr const char* lack_of_textures = "the kernel uses a texture or a surface, which a recording does not hold";

// Why running it again says nothing of the program's launch; empty if it does. The kernel must be decoded.
std::string lack_of(const load::Kernel& kernel, const load::RecordedLaunch& launch) {
  if (has_opcode(kernel, {"TEX", "TLD", "TXD", "TXQ", "SULD", "SUST", "SUATOM", "SURED"})) return lack_of_textures;
  if (launch.replay == load::Replay::differs && !has_opcode(kernel, {"ATOM", "RED", "UBLKRED", "UTMAREDG"}))
    return "run again, the launch left other bytes than in the program, so it has a race, reads a clock, or rests on "
           "something that a recording does not hold";
  return {};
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
    if (parameters_.size() < (slots.empty() ? 0 : slots.back().offset + slots.back().size))
      throw Error("the recording is damaged: a launch of {} has other parameters than its code", recorded.name.name);
    space_.has_recorded_data = true;
    space_.sizes = {static_cast<int64_t>(
        std::min(0x1p40, static_cast<double>(volume(launch.grid)) * static_cast<double>(volume(launch.block))))};
    read_memory();
    describe();
  }

  void add_side(const KernelInterface& interface, const load::RecordedLaunch& shape, const LaunchOptions* overrides) {
    Launch launch = launch_as_recorded(interface.kernel, shape, parameters_for(interface));
    if (source_.sides_.empty()) adopt_names(interface);
    if (std::tie(shape.grid, shape.block, shape.shared_bytes) !=
        std::tie(launch_.grid, launch_.block, launch_.shared_bytes))
      space_.choices.push_back({"launch of " + interface.label,
                                sformat("as in its own recording: grid {}, block {}, {} bytes shared",
                                        shape_text(shape.grid), shape_text(shape.block), shape.shared_bytes),
                                "", "", false});
    launch.pointers = pointers_in(launch.parameters);
    if (overrides) override_shape(launch, interface, *overrides);
    if (overrides && !source_.sides_.empty() && &shape == &launch_) meet_new_needs(launch, interface, *overrides);
    for (size_t axis = 0; axis < 3; ++axis)
      if (launch.grid.at(axis) % launch.cluster_shape().at(axis) != 0)
        space_.obstacle =
            sformat("{} runs in clusters of {} blocks, which do not fill the grid of {}; give one with --grid",
                    interface.label, shape_text(launch.cluster_shape()), shape_text(launch.grid));
    note_usage(interface, launch);
    Side& side = source_.sides_.emplace_back(Side{interface.label, {launch}});
    for (const infer::ModuleVariable& variable : interface.variables)
      if (has(interface.used_variables, variable.symbol) || find_variable(variable.name))
        bind(side, interface, variable);
  }

  void finish() {
    follow_pointers_in_memory();
    for (size_t index = 0; index < uses_.size(); ++index) {
      Argument& argument = space_.arguments[index];
      const Use& use = uses_[index];
      if (argument.kind != Argument::Kind::buffer) continue;
      bool is_typed = use.element && !use.has_mixed_types && argument.content.size() % use.element->size == 0;
      if (is_typed) argument.element = *use.element;
      if (is_typed && use.names.size() == 1 && !find_argument(use.names[0])) argument.name = use.names[0];
      argument.count = std::to_string(argument.content.size() / argument.element.size);
      uint32_t roles = use.usage.roles | (use.has_blind_side ? infer::read | infer::written : 0U);
      argument.is_read = (roles & (infer::read | infer::atomic | infer::escapes)) != 0;
      argument.is_written = (roles & (infer::written | infer::escapes)) != 0;
      // One side's PTX speaks for the other only of floats, which hardly any kernel takes for an index.
      bool is_understood = !use.has_blind_side ||
                           (use.has_ptx_side && std::ranges::all_of(argument.element.fields, is_float, &Field::type));
      if (is_typed && is_understood && !use.usage.has(steering) && !argument.element.holds_pointers() &&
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
    bool is_declared = false;     // its type, and not just seen in how the PTX accesses it
    bool has_blind_side = false;  // with no PTX, so that `usage` leaves it out
    bool has_ptx_side = false;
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
    auto pointers = addresses_.pointers_in(bytes);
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
                        .is_part = memory.is_part,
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
      addresses_.add(space_.arguments.size(), memory.address, argument.content.size());
      source_.memory_.push_back(&memory);
      add_argument(std::move(argument));
    }
  }

  // Old pointers lie about in a framework's pool. Those in a buffer that is only written, or read only as floats, lead
  // nowhere, and must not keep it from being tested with other values.
  void follow_pointers_in_memory() {
    std::vector<size_t> open;
    for (size_t index = 0; index < uses_.size(); ++index) {
      const Use& use = uses_[index];
      bool holds_floats =
          use.element && !use.has_mixed_types && std::ranges::all_of(use.element->fields, is_float, &Field::type);
      bool is_plain = use.has_ptx_side && !use.usage.has(steering) &&
                      (holds_floats || (!use.has_blind_side && !use.usage.has(infer::read)));
      if (!is_plain) open.push_back(index);
    }
    std::set<size_t> seen(open.begin(), open.end());
    for (size_t next = 0; next < open.size(); ++next) {
      source_.pointers_[open[next]] = pointers_in(space_.arguments[open[next]].content);
      for (const auto& [position, target] : source_.pointers_[open[next]]) {
        uses_[target.buffer].usage.roles = unknown_use;
        if (seen.insert(target.buffer).second) open.push_back(target.buffer);
      }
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
    if (volume(launch_.cluster) > 1) space_.choices.push_back({"cluster", shape_text(launch_.cluster), "", "", false});
    if (launch_.replay == load::Replay::differs)
      space_.choices[0].value += "; run again, it leaves other bytes than it did in the program";
    if (launch_.replay == load::Replay::fails && launch_.has_outcome)
      space_.obstacle =
          "the launch rests on something that a recording does not hold, such as a texture or memory past --reach. Run "
          "again, it failed: " +
          launch_.failure;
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

  // With no types, the PTX still tells an integer from a float, unless it declares mere bits.
  bool is_other_kind_of_number(const Parameter& own, const Parameter& theirs) const {
    auto index = static_cast<size_t>(&theirs - recorded_.parameters.data());
    return recorded_.body && !recorded_.body->parameters.at(index).type.starts_with('b') && own.is_typed &&
           is_number(own.type) && is_number(theirs.type) &&
           is_float(own.type.fields[0].type) != is_float(theirs.type.fields[0].type);
  }

  // A baseline from source gives its names to a recorded kernel that has none, for the candidate to be matched by.
  void adopt_names(const KernelInterface& baseline) {
    auto& known = recorded_.parameters;
    for (size_t index = 0; index < std::min(known.size(), baseline.parameters.size()); ++index)
      if (known[index].name == sformat("arg{}", index)) known[index].name = baseline.parameters[index].name;
  }

  // By name where each has a recorded namesake, and else by position.
  std::string parameters_for(const KernelInterface& interface) {
    const auto& known = recorded_.parameters;
    auto namesake = [&](const Parameter& own) { return std::ranges::find(known, own.name, &Parameter::name); };
    bool by_name =
        std::ranges::all_of(interface.parameters, [&](const Parameter& own) { return namesake(own) != known.end(); });
    if (interface.function == recorded_.function) return parameters_;
    // Triton adds pointers of its own at the end, which are null unless the kernel needs scratch memory.
    bool by_position =
        known.size() >= interface.parameters.size() &&
        std::ranges::all_of(known | std::views::drop(interface.parameters.size()), [&](const Parameter& extra) {
          return !extra.is_typed && extra.type.size == 8 && read_scalar(parameters_, extra.offset, Scalar::u64) == 0;
        });
    if (!by_name && !by_position &&
        std::ranges::none_of(known, [](const Parameter& each) { return !each.name.starts_with("arg"); })) {
      space_.obstacle = sformat("{} takes {}, and the recorded kernel {}, whose names are not known", interface.label,
                                counted(std::ssize(interface.parameters), "parameter"), known.size());
      return {};
    }
    std::string bytes;
    for (size_t index = 0; index < interface.parameters.size(); ++index) {
      const Parameter& own = interface.parameters[index];
      bytes.resize(own.offset + own.type.size);
      const Parameter* theirs = by_name ? &*namesake(own) : by_position ? &known[index] : nullptr;
      if (theirs && has_reordered_fields(own.type, theirs->type))
        copy_fields(&bytes[own.offset], own.type, *theirs);
      else if (theirs && take_same_bytes(own, *theirs) && !is_other_kind_of_number(own, *theirs))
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
      if (!interface.kernel->program || !interface.kernel->program->uses_clusters) launch.cluster = {1, 1, 1};
      return shape_text(launch.grid = evaluate_shape(infer::parse_shape(text), scalars_));
    });
    take("cluster", options.cluster,
         [&](const std::string&) { return shape_text(launch.cluster = *infer::given_cluster(interface, options)); });
    take("block", options.block, [&](const std::string& text) {
      return shape_text(launch.block = evaluate_shape(infer::parse_shape(text), scalars_));
    });
    take("shared", options.shared, [&](const std::string& text) {
      return sformat("{} bytes",
                     launch.shared_bytes = static_cast<int64_t>(std::clamp(evaluate(text, scalars_), 0.0L, 1e9L)));
    });
  }

  // The recorded launch knew nothing of them.
  void meet_new_needs(Launch& launch, const KernelInterface& interface, const LaunchOptions& options) {
    const auto& own = launch.kernel->program;
    const auto& first = source_.sides_[0].launches()[0]->kernel->program;
    if (!own || !first) return;
    launch.is_cooperative |= own->grid_workspace && !first->grid_workspace;
    if (first->uses_clusters || volume(launch.cluster) > 1) return;
    if (std::string lack = infer::lack_of_cluster(interface, options); !lack.empty()) space_.obstacle = lack;
  }

  // The first side that declares a buffer's type names it. Failing that, its type is what the first side's PTX loads.
  void note_usage(const KernelInterface& interface, const Launch& launch) {
    auto slots = slots_of(interface);
    auto usage = find_usage(interface, slots);
    std::map<size_t, Use> own_uses;
    for (const auto& [position, target] : launch.pointers) {
      auto slot = std::ranges::find(slots, position, &infer::Slot::offset);
      bool is_known = slot != slots.end() && slot->field.is_pointer;
      // A pointer that the PTX never follows.
      if (slot != slots.end() && !is_known && interface.body && usage[slot - slots.begin()].roles == 0) continue;
      const SlotUsage& own = is_known ? usage[slot - slots.begin()] : SlotUsage{unknown_use};
      Use& all = uses_[target.buffer];
      if (interface.body) all.usage.roles |= own.roles;
      (interface.body ? all.has_ptx_side : all.has_blind_side) = true;
      bool is_declared = is_known && slot->field.target;
      std::optional<Layout> element = is_declared       ? *slot->field.target
                                      : own.accessed_as ? std::optional(Layout::of(*own.accessed_as))
                                                        : std::nullopt;
      Use& use = own_uses[target.buffer];
      add_once(use.names, is_known && target.offset == 0 ? slot->name : "");
      use.has_mixed_types |= !element || target.offset % static_cast<int64_t>(element->size) != 0 ||
                             (use.element && use.element->shape() != element->shape());
      use.element = element;
      use.is_declared |= is_declared;
    }
    for (auto& [buffer, own] : own_uses) {
      Use& use = uses_[buffer];
      if (use.is_declared || (!source_.sides_.empty() && !own.is_declared)) continue;
      use.element = own.element;
      use.has_mixed_types = own.has_mixed_types;
      use.is_declared = own.is_declared;
      use.names = has(own.names, "") ? Strings{} : own.names;
    }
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
  AddressMap addresses_;                     // of the arguments
  std::map<std::string, size_t> variables_;  // arguments, by name
  std::map<size_t, std::string> compiled_;   // what those held when the module was loaded
  std::map<std::string, int> namesakes_;
};

RecordedSource::RecordedSource(const load::Kernel& recorded, const load::RecordedLaunch& launch,
                               const std::vector<KernelInterface>& sides, const LaunchOptions& options,
                               const RecordedCandidate& candidate)
    : recording_(recorded.module->recording) {
  if (!options.sizes.empty() || !options.arguments.empty())
    throw Error("{} cannot apply to a recording, which holds its own", options.sizes.empty() ? "--arg" : "--size");
  Builder builder(*this, recorded, launch);
  for (size_t side = 0; side < sides.size(); ++side)
    builder.add_side(sides[side], side == 1 && candidate.launch ? *candidate.launch : launch,
                     side + 1 == sides.size() ? &options : nullptr);
  // The stand-in's objects mean nothing to a GPU, nor a GPU's to the interpreter.
  for (const KernelInterface& side : sides)
    if (const auto& program = side.kernel->program;
        program && (program->has(semantics::Step::Kind::texel) || program->has(semantics::Step::Kind::surface_address)))
      space_.obstacle = lack_of_textures;
  if (sides.size() > 1 && space_.obstacle.empty()) space_.obstacle = lack_of(recorded, launch);
  if (!candidate.doubt.empty()) {
    space_.unlike_guesses = candidate.doubt;
    space_.does_unlike_work = true;
  }
  builder.finish();
  space_.blind_spots.emplace_back(
      "if the candidate is meant for another launch, give it with --grid, --block and --shared");
}

Workload RecordedSource::workload(const Inputs& inputs) const {
  Workload workload{buffers_for(space_, inputs), sides_};
  for (size_t index = 0; index < pointers_.size(); ++index) workload.buffers[index].pointers = pointers_[index];
  return workload;
}

std::string RecordedSource::difference_from_program(const Workload& workload, const RunResult& run) const {
  std::vector<uint64_t> addresses(memory_.size());
  std::ranges::transform(memory_, addresses.begin(), &load::RecordedMemory::address);
  Replayed replayed(workload, run, addresses);
  for (size_t index = 0; index < memory_.size(); ++index) {
    const load::RecordedMemory& memory = *memory_[index];
    // A variable that keeps its initial value has no content in the workload.
    bool is_initial = workload.buffers[index].pattern.empty();
    std::string outcome = recording_->content(memory.outcome.empty() && is_initial ? memory.content : memory.outcome);
    if (is_initial && memory.outcome.empty() && !run.buffers[index].changed) continue;
    if (is_initial && !run.buffers[index].changed) return memory.name;
    if (auto at = replayed.first_difference(index, outcome))
      return place_in(workload.buffers[index], static_cast<int64_t>(*at));
  }
  return {};
}

std::vector<KernelRef> RecordedSource::kernels() const {
  std::vector<KernelRef> found(sides_.size());
  std::ranges::transform(sides_, found.begin(), [](const Side& side) { return side.launches().at(0)->kernel; });
  return found;
}

}  // namespace ptxlab
