// Guesses the value of each scalar and the content of each buffer from what the kernels do with them.
#include "base/error.hpp"
#include "workload/infer/inference.hpp"

namespace ptxlab::infer {
namespace {

using Kind = Argument::Kind;

bool is_whole_number(const Argument& argument) {
  if (argument.kind != Kind::scalar) return false;
  const auto& field = argument.element.fields[0];
  return !is_float(field.type) && size_of(field.type) >= 4 && field.choices.empty();
}

bool sounds_like_size(const std::string& name) {
  std::string word = lower(name.substr(name.rfind('.') + 1));
  return one_of(word, {"n", "size", "len", "length", "count", "numel", "num", "total"}) || contains(word, "elem");
}

// "nbins", "num_heads", "tile_count"
bool sounds_like_count(const std::string& name) {
  std::string word = lower(name.substr(name.rfind('.') + 1));
  return word.starts_with("num") || (word.starts_with('n') && word.ends_with('s')) || word.ends_with("count");
}

// Numbers that bound an index just as a size does, yet stay small.
std::optional<std::string> small_value(const std::string& name, const SlotUsage& usage) {
  std::string word = lower(name.substr(name.rfind('.') + 1));
  if (one_of(word, {"begin", "start", "first", "lo", "from"})) return "0";
  for (const char* part : {"channel", "radius", "ksize", "kernel", "window", "filter", "mask", "halo"})
    if (contains(word, part) && usage.roles != 0) return "3";
  return usage.has(divisor) && usage.has(loop_count) && usage.has(bound) && word == "k" ? std::optional("2")
                                                                                        : std::nullopt;
}

void set_size(Inference& inference, size_t index, const std::string& reason) {
  // A pitch is usually in bytes.
  inference.plan.arguments[index].value = contains(lower(inference.plan.arguments[index].name), "pitch") ? "8*n" : "n";
  inference.notes[index].is_size = true;
  inference.notes[index].reason = reason;
}

void find_sizes(Inference& inference) {
  bool uses_rows = std::ranges::any_of(inference.interfaces,
                                       [](const KernelInterface& s) { return s.reads_thread[1] || s.reads_block[1]; });
  auto take_as_size = [&](const char* reason, auto is_size) {
    for (size_t index = 0; index < inference.notes.size(); ++index)
      if (is_whole_number(inference.plan.arguments[index]) && !inference.notes[index].is_size &&
          !small_value(inference.plan.arguments[index].name, inference.notes[index].usage) &&
          is_size(inference.notes[index].usage, inference.plan.arguments[index].name))
        set_size(inference, index, reason);
    return std::ranges::count(inference.notes, true, &ArgumentNotes::is_size);
  };
  auto found = take_as_size("the thread index is checked against it",
                            [](const SlotUsage& usage, const std::string&) { return usage.has(bound); });
  found = take_as_size("a row length", [&](const SlotUsage& usage, const std::string&) {
    return usage.has(stride) && (uses_rows || usage.has(loop_count));
  });
  if (found == 0)
    found =
        take_as_size("by its name", [](const SlotUsage&, const std::string& name) { return sounds_like_size(name); });
  if (found == 0)
    found = take_as_size("a loop runs up to it", [](const SlotUsage& usage, const std::string& name) {
      std::string word = lower(name);
      return usage.has(loop_count) && !contains(word, "iter") && !contains(word, "rep") && !contains(word, "step") &&
             !contains(word, "round");
    });
  // A bare cubin tells nothing of the roles.
  if (found == 0 && !inference.interfaces[0].body)
    found = take_as_size("a whole number", [](const SlotUsage&, const std::string&) { return true; });
  inference.is_matrix = uses_rows || found > 1 || std::ranges::any_of(inference.notes, [](const ArgumentNotes& notes) {
                          return notes.is_size && notes.usage.has(stride);
                        });
  if (inference.is_matrix)
    take_as_size("a row length", [](const SlotUsage& usage, const std::string& name) {
      return usage.has(stride) || one_of(lower(name), {"width", "height", "rows", "cols"});
    });
}

void guess_scalar(Argument& argument, ArgumentNotes& notes) {
  const auto& field = argument.element.fields[0];
  auto set = [&](std::string value, const char* reason) {
    argument.value = std::move(value);
    notes.reason = reason;
  };
  bool is_number = field.choices.empty() && field.type != Scalar::boolean;
  std::string usual = !field.choices.empty() ? std::to_string(field.choices[0])
                      : !is_number           ? "1"
                      : is_float(field.type) ? "1.5"
                                             : "3";
  if (notes.usage.roles == 0) {
    set(usual, "varied in the tests");
    argument.is_free = true;
  } else if (!is_number || is_float(field.type)) {
    set(usual, "it steers an address or a loop");
  } else if (auto small = small_value(argument.name, notes.usage)) {
    set(*small, "by its name");
  } else if (notes.usage.has(divisor)) {
    set("7", "a divisor");
  } else if (notes.usage.has(stride)) {
    set("1", "a stride");
  } else if (notes.usage.has(shift_count)) {
    set("3", "a shift count");
  } else if (notes.usage.has(loop_count | bound)) {
    set("16", "a loop count or a limit");
  } else if (sounds_like_count(argument.name)) {
    set("16", "a count, by its name");
  } else {
    set("0", "an offset");
  }
}

void guess_fill(Argument& argument, ArgumentNotes& notes) {
  const SlotUsage& usage = notes.usage;
  auto set = [&](FillKind fill, Strings values, const char* reason) {
    argument.fill = fill;
    argument.values = std::move(values);
    notes.reason = reason;
  };
  bool is_real = std::ranges::any_of(argument.element.fields, is_float, &Field::type);
  // Any byte is a safe index into a table of 256.
  bool is_bytes = argument.element.size == 1 && !is_signed(argument.element.fields[0].type);
  if (usage.has(atomic) && !usage.has(read))
    set(FillKind::zeros, {}, "atomics update it");
  else if (!usage.has(read))
    set(FillKind::poison, {}, "");
  else if (usage.has(bisected) && usage.has(compared) && !usage.has(written) && argument.element.fields.size() == 1)
    set(FillKind::sorted, {}, "it is searched by halving");
  else if (usage.has(in_address) && !usage.has(written | indexed_by_data) && argument.element.fields.size() == 1 &&
           !is_real && argument.element.size >= 4 && usage.has(spans))
    set(FillKind::offsets, {}, "its values start and end rows");
  else if (usage.has(in_address | in_shared_address) && is_real)
    set(FillKind::range, {"0", "0.99"}, "addresses are computed from its values");
  else if (usage.has(in_shared_address) && !is_bytes)
    set(FillKind::range, {"0", "15"}, "its values index shared or local memory");
  else if (usage.has(loop_count) && !is_real)
    set(FillKind::range, {"1", "15"}, "its values end a loop");
  else if (usage.has(in_address) && !is_bytes)
    set(FillKind::permutation, {}, "its values are indices");
  else if (usage.has(divisor) && !is_real)
    set(FillKind::nonzero, {}, "its values are divisors");
}

std::optional<size_t> find_argument(const Inference& inference, const std::string& name) {
  auto position = parse_integer(name);
  for (size_t kernel = 0; kernel < inference.interfaces.size(); ++kernel) {
    auto slots = slots_of(inference.interfaces[kernel]);
    for (size_t slot = 0; slot < slots.size(); ++slot)
      if (position ? std::cmp_equal(slots[slot].parameter, *position) : slots[slot].name == name)
        return inference.plan.kernels[kernel].bindings[slot].argument;
  }
  auto variable = std::ranges::find(inference.plan.arguments, name, &Argument::name);
  if (variable == inference.plan.arguments.end()) return std::nullopt;
  return variable - inference.plan.arguments.begin();
}

void apply_options(Inference& inference) {
  for (const auto& text : inference.options.arguments) {
    size_t equals = text.find('=');
    auto index = find_argument(inference, std::string(trim(text.substr(0, equals))));
    if (!index) continue;
    std::string value(trim(text.substr(equals + 1)));
    try {
      apply_argument(inference.plan.arguments[*index], value);
    } catch (const Error& error) {
      throw Error("--arg {}: {}", text, error.what());
    }
    inference.notes[*index].is_given = true;
    inference.notes[*index].fill_is_given |= !value.ends_with(']');
  }
}

// `--arg n=1024`, or a fixed value for every size argument, stands for --size.
void take_size_from_arguments(Inference& inference) {
  std::optional<int64_t> fixed;
  bool any_varies = false;
  auto small = variables_at(inference.plan, 1);
  auto large = variables_at(inference.plan, 1 << 10);
  for (size_t index = 0; index < inference.notes.size(); ++index) {
    const Argument& argument = inference.plan.arguments[index];
    if (argument.kind != Kind::scalar || (!inference.notes[index].is_size && argument.name != "n")) continue;
    long double value = evaluate(argument.value, small);
    bool is_fixed = inference.notes[index].is_given && value == evaluate(argument.value, large);
    auto size = static_cast<int64_t>(std::clamp(value, 1.0L, 0x1p40L));
    if (is_fixed && argument.name == "n") {
      inference.plan.sizes = {size};
      return;
    }
    if (is_fixed && !fixed) fixed = size;
    any_varies |= !is_fixed;
  }
  if (fixed && !any_varies) inference.plan.sizes = {*fixed};
}

// A buffer given with its values fixes the size too, at its number of elements.
void take_size_from_data(Inference& inference) {
  for (const auto& argument : inference.plan.arguments) {
    auto count =
        argument.kind == Kind::buffer && argument.count_is_given ? parse_integer(argument.count) : std::nullopt;
    bool is_data =
        argument.fill == FillKind::file || (argument.fill == FillKind::list && count == std::ssize(argument.values));
    if (count && is_data && !inference.is_matrix && (inference.plan.sizes.empty() || *count > inference.plan.sizes[0]))
      inference.plan.sizes = {*count};
  }
}

}  // namespace

void guess_arguments(Inference& inference) {
  find_sizes(inference);
  for (size_t index = 0; index < inference.notes.size(); ++index)
    if (inference.plan.arguments[index].kind == Kind::scalar && !inference.notes[index].is_size)
      guess_scalar(inference.plan.arguments[index], inference.notes[index]);
  apply_options(inference);
  for (size_t index = 0; index < inference.notes.size(); ++index) {
    Argument& argument = inference.plan.arguments[index];
    ArgumentNotes& notes = inference.notes[index];
    if (argument.kind != Kind::buffer) continue;
    if (argument.element.fields.empty()) argument.element = Layout::of(notes.usage.accessed_as.value_or(Scalar::i32));
    argument.is_read = notes.usage.has(read | atomic);
    argument.is_written = notes.usage.has(written);
    if (!notes.fill_is_given) guess_fill(argument, notes);
  }
  inference.plan.sizes = inference.options.sizes;
  if (inference.plan.sizes.empty()) take_size_from_arguments(inference);
  if (inference.plan.sizes.empty()) take_size_from_data(inference);
}

}  // namespace ptxlab::infer
