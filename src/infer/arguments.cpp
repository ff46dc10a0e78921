// Guesses the value of each scalar and the content of each buffer from what the kernels do with them.
#include "infer/draft.hpp"
#include "support/error.hpp"

namespace ptxlab::infer {
namespace {

using launch::Argument;
using launch::Fill;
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

// Numbers that bound an index just as a size does, yet stay small.
std::optional<std::string> small_value(const std::string& name, const SlotUsage& usage) {
  std::string word = lower(name.substr(name.rfind('.') + 1));
  if (one_of(word, {"begin", "start", "first", "lo", "from"})) return "0";
  for (const char* part : {"channel", "radius", "ksize", "kernel", "window", "filter", "mask", "halo"})
    if (contains(word, part) && usage.roles != 0) return "3";
  return usage.has(divisor) && usage.has(loop_count) && usage.has(bound) && word == "k" ? std::optional("2")
                                                                                        : std::nullopt;
}

void set_size(Draft& draft, size_t index, const std::string& reason) {
  // A pitch is usually in bytes.
  draft.plan.arguments[index].value = contains(lower(draft.plan.arguments[index].name), "pitch") ? "8*n" : "n";
  draft.notes[index].is_size = true;
  draft.notes[index].reason = reason;
}

void find_sizes(Draft& draft) {
  bool uses_rows =
      std::ranges::any_of(draft.subjects, [](const Subject& s) { return s.reads_thread[1] || s.reads_block[1]; });
  auto mark = [&](const char* reason, auto is_size) {
    for (size_t index = 0; index < draft.notes.size(); ++index)
      if (is_whole_number(draft.plan.arguments[index]) && !draft.notes[index].is_size &&
          !small_value(draft.plan.arguments[index].name, draft.notes[index].usage) &&
          is_size(draft.notes[index].usage, draft.plan.arguments[index].name))
        set_size(draft, index, reason);
    return std::ranges::count(draft.notes, true, &ArgumentNotes::is_size);
  };
  auto found = mark("the thread index is checked against it",
                    [](const SlotUsage& usage, const std::string&) { return usage.has(bound); });
  found = mark("a row length", [&](const SlotUsage& usage, const std::string&) {
    return usage.has(stride) && (uses_rows || usage.has(loop_count));
  });
  if (found == 0)
    found = mark("by its name", [](const SlotUsage&, const std::string& name) { return sounds_like_size(name); });
  if (found == 0)
    found = mark("a loop runs up to it", [](const SlotUsage& usage, const std::string& name) {
      std::string word = lower(name);
      return usage.has(loop_count) && !contains(word, "iter") && !contains(word, "rep") && !contains(word, "step") &&
             !contains(word, "round");
    });
  // A bare cubin tells nothing of the roles.
  if (found == 0 && !draft.subjects[0].body)
    found = mark("a whole number", [](const SlotUsage&, const std::string&) { return true; });
  draft.is_matrix = uses_rows || found > 1 || std::ranges::any_of(draft.notes, [](const ArgumentNotes& notes) {
                      return notes.is_size && notes.usage.has(stride);
                    });
  if (draft.is_matrix)
    mark("a row length", [](const SlotUsage& usage, const std::string& name) {
      return usage.has(stride) || one_of(lower(name), {"width", "height", "rows", "cols"});
    });
}

void guess_scalar(Argument& argument, ArgumentNotes& notes) {
  const auto& field = argument.element.fields[0];
  auto set = [&](std::string value, const char* reason) {
    argument.value = std::move(value);
    notes.reason = reason;
  };
  bool is_number = field.choices.empty() && field.type != launch::Scalar::boolean;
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
  } else {
    set("0", "an offset");
  }
}

void guess_fill(Argument& argument, ArgumentNotes& notes) {
  const SlotUsage& usage = notes.usage;
  auto set = [&](Fill fill, Strings values, const char* reason) {
    argument.fill = fill;
    argument.values = std::move(values);
    notes.reason = reason;
  };
  bool is_real = std::ranges::any_of(argument.element.fields, launch::is_float, &launch::Field::type);
  // Any byte is a safe index into a table of 256.
  bool is_bytes = argument.element.size == 1 && !is_signed(argument.element.fields[0].type);
  if (usage.has(atomic) && !usage.has(read))
    set(Fill::zeros, {}, "atomics update it");
  else if (!usage.has(read))
    set(Fill::poison, {}, "");
  else if (usage.has(in_address | in_shared_address) && is_real)
    set(Fill::range, {"0", "0.99"}, "addresses are computed from its values");
  else if (usage.has(in_shared_address) && !is_bytes)
    set(Fill::range, {"0", "15"}, "its values index shared or local memory");
  else if (usage.has(loop_count) && !is_real)
    set(Fill::range, {"1", "15"}, "its values end a loop");
  else if (usage.has(in_address) && !is_bytes)
    set(Fill::permutation, {}, "its values are indices");
  else if (usage.has(divisor) && !is_real)
    set(Fill::nonzero, {}, "its values are divisors");
}

std::optional<size_t> find_argument(const Draft& draft, const std::string& name) {
  auto position = parse_integer(name);
  for (size_t kernel = 0; kernel < draft.subjects.size(); ++kernel) {
    auto slots = slots_of(draft.subjects[kernel]);
    for (size_t slot = 0; slot < slots.size(); ++slot)
      if (position ? std::cmp_equal(slots[slot].parameter, *position) : slots[slot].name == name)
        return draft.plan.kernels[kernel].bindings[slot].argument;
  }
  auto variable = std::ranges::find(draft.plan.arguments, name, &Argument::name);
  if (variable == draft.plan.arguments.end()) return std::nullopt;
  return variable - draft.plan.arguments.begin();
}

void apply_options(Draft& draft) {
  for (const auto& text : draft.options.arguments) {
    size_t equals = text.find('=');
    auto index = find_argument(draft, std::string(trim(text.substr(0, equals))));
    if (!index) continue;
    std::string value(trim(text.substr(equals + 1)));
    try {
      apply_argument(draft.plan.arguments[*index], value);
    } catch (const Error& error) {
      throw Error("--arg {}: {}", text, error.what());
    }
    draft.notes[*index].is_given = true;
    draft.notes[*index].fill_is_given |= !value.ends_with(']');
  }
}

// `--arg n=1024`, or a fixed value for every size argument, stands for --size.
void take_size_from_arguments(Draft& draft) {
  std::optional<int64_t> fixed;
  bool any_varies = false;
  auto small = variables_at(draft.plan, 1);
  auto large = variables_at(draft.plan, 1 << 10);
  for (size_t index = 0; index < draft.notes.size(); ++index) {
    const Argument& argument = draft.plan.arguments[index];
    if (argument.kind != Kind::scalar || (!draft.notes[index].is_size && argument.name != "n")) continue;
    long double value = launch::evaluate(argument.value, small);
    bool is_fixed = draft.notes[index].is_given && value == launch::evaluate(argument.value, large);
    auto size = static_cast<int64_t>(std::clamp(value, 1.0L, 0x1p40L));
    if (is_fixed && argument.name == "n") {
      draft.plan.sizes = {size};
      return;
    }
    if (is_fixed && !fixed) fixed = size;
    any_varies |= !is_fixed;
  }
  if (fixed && !any_varies) draft.plan.sizes = {*fixed};
}

// A buffer given with its values fixes the size too, at its number of elements.
void take_size_from_data(Draft& draft) {
  for (const auto& argument : draft.plan.arguments) {
    auto count =
        argument.kind == Kind::buffer && argument.count_is_given ? parse_integer(argument.count) : std::nullopt;
    bool is_data = argument.fill == Fill::file || (argument.fill == Fill::list && count == std::ssize(argument.values));
    if (count && is_data && !draft.is_matrix && (draft.plan.sizes.empty() || *count > draft.plan.sizes[0]))
      draft.plan.sizes = {*count};
  }
}

}  // namespace

void guess_arguments(Draft& draft) {
  find_sizes(draft);
  for (size_t index = 0; index < draft.notes.size(); ++index)
    if (draft.plan.arguments[index].kind == Kind::scalar && !draft.notes[index].is_size)
      guess_scalar(draft.plan.arguments[index], draft.notes[index]);
  apply_options(draft);
  for (size_t index = 0; index < draft.notes.size(); ++index) {
    Argument& argument = draft.plan.arguments[index];
    ArgumentNotes& notes = draft.notes[index];
    if (argument.kind != Kind::buffer) continue;
    if (argument.element.fields.empty())
      argument.element = launch::Layout::of(notes.usage.accessed_as.value_or(launch::Scalar::i32));
    argument.is_read = notes.usage.has(read | atomic);
    argument.is_written = notes.usage.has(written);
    if (!notes.fill_is_given) guess_fill(argument, notes);
  }
  draft.plan.sizes = draft.options.sizes;
  if (draft.plan.sizes.empty()) take_size_from_arguments(draft);
  if (draft.plan.sizes.empty()) take_size_from_data(draft);
}

}  // namespace ptxlab::infer
