// How a launch is guessed from the kernels alone.
//
// Given `scale(const float* in, float* out, int n)`, the steps below find that n is a size, that `in` is read and `out`
// written, that blocks of 256 threads fit, and that it takes ceil(n/256) of them and n elements in each buffer.
//
//   usage.cpp      follows each parameter through the PTX: is it read through, compared with the index, divided by?
//   binding.cpp    decides which parameters of the two kernels are the same argument
//   arguments.cpp  chooses from those uses which scalars are sizes, and what the other scalars and the buffers hold
//   blocks.cpp     tries the usual block shapes, and those that the kernel's tile suggests
//   geometry.cpp   sees how many blocks have work to do
//   coverage.cpp   makes the two grids cover the same work
//   extents.cpp    measures how far each buffer is touched at five sizes, and fits a formula through them
//
// The last four run single threads without data (tracer.cpp), which costs microseconds.
//
// None of this is sound, and none needs to be. The result is a plan of expressions that a user could have typed, each
// printed with the option that overrides it, and marked as a guess. A proof states the launch that it is about. An
// overrun of a guessed size is `unknown`, not `unsafe`. And since one guess can hide a difference, overturns.cpp
// lists others to test under. One can also make a difference, so rivals.cpp lists those that would explain it away.
#include "workload/infer/planner.hpp"

#include "base/error.hpp"
#include "model/inputs.hpp"
#include "workload/infer/inference.hpp"

namespace ptxlab::infer {
namespace {

bool is_named_by(const KernelInterface& interface, const std::string& pattern) {
  return interface.name.matches(pattern) || interface.origin == pattern;
}

Strings argument_names(const std::vector<KernelInterface>& interfaces) {
  Strings names;
  for (const auto& interface : interfaces) {
    for (const auto& slot : slots_of(interface)) add_once(names, slot.name);
    for (const auto& variable : interface.variables)
      if (has(interface.used_variables, variable.symbol)) add_once(names, variable.name);
  }
  return names;
}

void guess_launch(Inference& inference) {
  inference.plan.choices.clear();
  inference.unchecked_axes.clear();
  inference.whole_tiles = inference.plan.size_step = inference.presets.size_step;
  guess_geometry(inference);
  fit_sizes_to_tiles(inference);
  guess_extents(inference);
}

// A float4 kernel that reaches four times as far as its float twin takes a count of vectors.
void count_in_vectors(Inference& inference) {
  if (inference.interfaces.size() != 2 || inference.is_matrix) return;
  for (size_t kernel : {0, 1}) {
    int64_t ratio = inference.element_ratios[kernel];
    if (ratio == 1 || inference.reaches[kernel] != ratio * inference.reaches[1 - kernel]) continue;
    auto& bindings = inference.plan.kernels[kernel].bindings;
    auto size = std::ranges::find_if(bindings,
                                     [&](const Binding& binding) { return inference.notes[binding.argument].is_size; });
    if (size == bindings.end()) continue;
    size->divisor = ratio;
    inference.all_check_index = false;
    inference.plan.ragged_sizes.clear();
    guess_launch(inference);
    inference.notes[size->argument].reason =
        sformat("{} is given it divided by {}, as a count of vectors", inference.interfaces[kernel].label, ratio);
  }
}

}  // namespace

Inference work_out(const std::vector<KernelInterface>& interfaces, const LaunchOptions& options,
                   const Presets& presets) {
  Inference inference{interfaces, options, presets};
  for (const auto& interface : interfaces) inference.programs.emplace_back(interface.kernel->program.get());
  bind_arguments(inference);
  if (!inference.plan.obstacle.empty()) return inference;
  PTXLAB_ASSERT(inference.notes.size() == inference.plan.arguments.size() &&
                inference.plan.kernels.size() == interfaces.size());
  guess_arguments(inference);
  if (interfaces[0].function) check_shared_buffers(inference);
  guess_launch(inference);
  if (heed_assertions(inference)) guess_launch(inference);
  count_in_vectors(inference);
  describe_arguments(inference);
  inference.plan.launches = presets.launches;
  // Brings out a bad value now, GPU or not.
  make_inputs(inference.plan, std::min<int64_t>(sweep_sizes(inference.plan, 0).front(), 1 << 16), ValueMix::timing, 0);
  return inference;
}

Tracer Inference::tracer(const Plan& from, size_t kernel, int64_t n) const {
  return {programs[kernel], bare_launch(from, kernel, n)};
}

std::string option_for(const KernelInterface& interface, const Strings& values) {
  std::string general;
  for (const auto& value : values) {
    size_t equals = value.rfind('=');
    if (equals == std::string::npos)
      general = value;
    else if (is_named_by(interface, value.substr(0, equals)))
      return value.substr(equals + 1);
  }
  return general;
}

std::optional<Shape> given_cluster(const KernelInterface& interface, const LaunchOptions& options) {
  std::string text = option_for(interface, options.cluster);
  if (text.empty()) return std::nullopt;
  Shape shape{1, 1, 1};
  Strings lengths = parse_shape(text);
  for (size_t axis = 0; axis < lengths.size(); ++axis)
    shape.at(axis) = std::clamp<int64_t>(parse_integer(trim(lengths[axis])).value_or(0), 0, 1024);
  if (volume(shape) == 0 || std::cmp_greater(volume(shape), semantics::largest_cluster))
    throw Error("--cluster {}: write up to three numbers, for at most {} blocks in all", text,
                semantics::largest_cluster);
  if (const Shape& own = interface.kernel->cluster; volume(own) > 1 && own != shape)
    throw Error("--cluster {}: {} declares clusters of {} blocks", text, interface.label, volume(own));
  return shape;
}

std::string lack_of_cluster(const KernelInterface& interface, const LaunchOptions& options) {
  const auto& program = interface.kernel->program;
  if (!program || !program->uses_clusters || volume(interface.kernel->cluster) > 1 || given_cluster(interface, options))
    return "";
  return interface.label + " works in clusters and does not say how large; give --cluster";
}

void check_options(const std::vector<KernelInterface>& interfaces, const LaunchOptions& options) {
  for (auto [option, values] : {std::pair{"--grid", &options.grid},
                                {"--block", &options.block},
                                {"--shared", &options.shared},
                                {"--cluster", &options.cluster}})
    for (const auto& value : *values)
      if (std::ranges::all_of(interfaces,
                              [&](const KernelInterface& interface) { return option_for(interface, {value}).empty(); }))
        throw Error("{} {}: no kernel that is compared has this name", option, value);
  if (std::ranges::adjacent_find(options.sizes, std::greater_equal()) != options.sizes.end() ||
      std::ranges::any_of(options.sizes, [](int64_t size) { return size < 1 || size > int64_t{1} << 40; }))
    throw Error("the sizes should rise, and lie from 1 to 2^40");
  Strings names = argument_names(interfaces);
  for (const auto& text : options.arguments) {
    size_t equals = text.find('=');
    if (equals == std::string::npos) throw Error("--arg {}: write it as NAME=VALUE", text);
    std::string name(trim(text.substr(0, equals)));
    auto position = parse_integer(name);
    bool exists = position ? std::ranges::any_of(interfaces,
                                                 [&](const KernelInterface& interface) {
                                                   return static_cast<size_t>(*position) < interface.parameters.size();
                                                 })
                           : has(names, name);
    if (!exists)
      throw Error("--arg {}: no kernel has this argument; they have {} (positions count from 0)", text,
                  names.empty() ? "none" : listed(names, 20));
  }
}

Plan make_plan(const std::vector<KernelInterface>& interfaces, const LaunchOptions& options) {
  return work_out(interfaces, options).plan;
}

namespace {

// Puts the finished plan into the words that the user reads.

std::string fill_text(const Argument& argument) {
  switch (argument.fill) {
    case FillKind::data: return "random";
    case FillKind::nonzero: return "nonzero";
    case FillKind::poison: return argument.is_private ? "scratch" : "poison";
    case FillKind::initial:
    case FillKind::zeros: return "zeros";
    case FillKind::permutation: return "permutation";
    case FillKind::iota: return "iota";
    case FillKind::offsets: return "offsets";
    case FillKind::sorted: return "sorted";
    case FillKind::null: return "null";
    case FillKind::range: return join(argument.values, "..");
    case FillKind::list: return argument.values.size() > 8 ? "listed" : join(argument.values, ",");
    case FillKind::file: break;
  }
  return "file";
}

// One line where the kernels agree, else one a kernel.
std::vector<Choice> merged_geometry(const Plan& plan) {
  std::vector<Choice> merged;
  for (const char* option : {"grid", "block", "cluster", "shared"}) {
    std::vector<Choice> own;
    std::ranges::copy_if(plan.choices, std::back_inserter(own),
                         [&](const Choice& choice) { return choice.subject == option; });
    if (own.empty()) continue;
    if (std::ranges::all_of(own, [&](const Choice& choice) { return choice.value == own[0].value; })) {
      if (!one_of(own[0].value, {"0 bytes", "none"})) merged.push_back(own[0]);
      continue;
    }
    for (size_t kernel = 0; kernel < own.size(); ++kernel) {
      own[kernel].subject += " of " + plan.kernels[kernel].name;
      merged.push_back(own[kernel]);
    }
  }
  return merged;
}

}  // namespace

void describe_arguments(Inference& inference) {
  auto& plan = inference.plan;
  plan.choices = merged_geometry(plan);
  for (size_t index = 0; index < plan.arguments.size(); ++index) {
    Argument& argument = plan.arguments[index];
    const ArgumentNotes& notes = inference.notes[index];
    argument.is_size = notes.is_size;
    argument.counts_rounds = notes.usage.has(loop_count);
    argument.is_given = notes.fill_is_given;
    Choice choice{argument.name, argument.value, notes.reason, "--arg " + argument.name + "=", !notes.is_given};
    if (argument.kind == Argument::Kind::scalar) {
      if (choice.value == "n") choice.value = "the size n";
    } else {
      if (argument.fill == FillKind::initial && notes.reason.empty()) continue;
      choice.value = sformat("{}[{}]:{}", argument.element.name, argument.count, fill_text(argument));
      choice.is_guess = !notes.fill_is_given || (argument.kind == Argument::Kind::buffer && !argument.count_is_given);
      if (argument.fill == FillKind::null) choice = {argument.name, "null", "", choice.option, false};
      if (notes.usage.has(indexed_by_data) && choice.reason.empty() && !argument.count_is_given)
        choice.reason = "data decides where it is accessed";
      if (argument.count.starts_with("n+") && !contains(argument.count.substr(1), "n") && !argument.count_is_given)
        choice.reason = "a kernel goes past element n - 1";
    }
    if (!notes.fill_is_given && (argument.fill == FillKind::permutation || argument.fill == FillKind::range) &&
        notes.usage.has(indexed_by_data))
      plan.blind_spots.push_back(sformat(
          "{0} was filled blindly, though its values steer the kernels; if it has a structure, give it with --arg {0}=",
          argument.name));
    if (!choice.is_guess) choice.reason.clear();
    plan.choices.push_back(std::move(choice));
  }
}

}  // namespace ptxlab::infer
