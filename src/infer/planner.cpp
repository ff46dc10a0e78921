#include "infer/planner.hpp"

#include "infer/draft.hpp"
#include "launch/workload.hpp"
#include "support/error.hpp"

namespace ptxlab::infer {
namespace {

bool is_named_by(const Subject& subject, const std::string& pattern) {
  return subject.name.matches(pattern) || subject.origin == pattern;
}

Strings argument_names(const std::vector<Subject>& subjects) {
  Strings names;
  for (const auto& subject : subjects) {
    for (const auto& slot : slots_of(subject)) add_once(names, slot.name);
    for (const auto& variable : subject.variables)
      if (has(subject.used_variables, variable.symbol)) add_once(names, variable.name);
  }
  return names;
}

void guess_launch(Draft& draft) {
  draft.plan.choices.clear();
  guess_geometry(draft);
  guess_extents(draft);
}

// A float4 kernel that reaches four times as far as its float twin takes a count of vectors.
void count_in_vectors(Draft& draft) {
  if (draft.subjects.size() != 2 || draft.is_matrix) return;
  for (size_t kernel : {0, 1}) {
    int64_t ratio = draft.element_ratios[kernel];
    if (ratio == 1 || draft.reaches[kernel] != ratio * draft.reaches[1 - kernel]) continue;
    auto& bindings = draft.plan.kernels[kernel].bindings;
    auto size = std::ranges::find_if(
        bindings, [&](const launch::Binding& binding) { return draft.notes[binding.argument].is_size; });
    if (size == bindings.end()) continue;
    size->divisor = ratio;
    draft.all_check_index = false;
    draft.plan.ragged_sizes.clear();
    guess_launch(draft);
    draft.notes[size->argument].reason =
        sformat("{} is given it divided by {}, as a count of vectors", draft.subjects[kernel].label, ratio);
  }
}

Draft work_out(const std::vector<Subject>& subjects, const launch::Options& options) {
  Draft draft{subjects, options};
  for (const auto& subject : subjects) draft.programs.emplace_back(subject.program.get());
  bind_arguments(draft);
  if (!draft.plan.obstacle.empty()) return draft;
  guess_arguments(draft);
  guess_launch(draft);
  count_in_vectors(draft);
  describe_arguments(draft);
  // Brings out a bad value now, GPU or not.
  make_inputs(draft.plan, std::min<int64_t>(sweep_sizes(draft.plan, 0).front(), 1 << 16), launch::Pattern::timing, 0);
  return draft;
}

std::string options_added(const launch::Options& base, const launch::Options& varied) {
  Strings words = {sformat("--size {}", varied.sizes[0])};
  if (varied.grid != base.grid) words.emplace_back("--grid 2");
  for (size_t index = base.arguments.size(); index < varied.arguments.size(); ++index)
    words.push_back("--arg '" + varied.arguments[index] + "'");
  return join(words, " ");
}

}  // namespace

Tracer Draft::tracer(const launch::Plan& from, size_t kernel, int64_t n) const {
  // Addresses depend on scalars alone, so no buffer needs filling.
  launch::Plan bare = from;
  for (auto& argument : bare.arguments)
    if (argument.kind == launch::Argument::Kind::buffer || argument.kind == launch::Argument::Kind::variable)
      argument.fill = launch::Fill::zeros;
  return {programs[kernel], make_workload(bare, make_inputs(bare, n, launch::Pattern::timing, 0)).launches[kernel]};
}

std::string option_for(const Subject& subject, const Strings& values) {
  std::string general;
  for (const auto& value : values) {
    size_t equals = value.rfind('=');
    if (equals == std::string::npos)
      general = value;
    else if (is_named_by(subject, value.substr(0, equals)))
      return value.substr(equals + 1);
  }
  return general;
}

void check_options(const std::vector<Subject>& subjects, const launch::Options& options) {
  for (auto [option, values] :
       {std::pair{"--grid", &options.grid}, {"--block", &options.block}, {"--shared", &options.shared}})
    for (const auto& value : *values)
      if (std::ranges::all_of(subjects, [&](const Subject& subject) { return option_for(subject, {value}).empty(); }))
        throw Error("{} {}: no kernel that is compared has this name", option, value);
  Strings names = argument_names(subjects);
  for (const auto& text : options.arguments) {
    size_t equals = text.find('=');
    if (equals == std::string::npos) throw Error("--arg {}: write it as NAME=VALUE", text);
    std::string name(trim(text.substr(0, equals)));
    auto position = parse_integer(name);
    bool exists = position ? std::ranges::any_of(subjects,
                                                 [&](const Subject& subject) {
                                                   return static_cast<size_t>(*position) < subject.parameters.size();
                                                 })
                           : has(names, name);
    if (!exists)
      throw Error("--arg {}: no kernel has this argument; they have {} (positions count from 0)", text,
                  names.empty() ? "none" : listed(names, 20));
  }
}

launch::Plan make_plan(const std::vector<Subject>& subjects, const launch::Options& options) {
  Draft draft = work_out(subjects, options);
  if (!draft.plan.obstacle.empty()) return std::move(draft.plan);
  for (const auto& varied : variations_of(draft)) {
    try {
      launch::Plan plan = work_out(subjects, varied).plan;
      plan.varied_by = options_added(options, varied);
      draft.plan.variations.push_back(std::move(plan));
    } catch (const Error&) {
      // A value of ours that does not suit its type, as 2 does not suit a bool.
      continue;
    }
  }
  return std::move(draft.plan);
}

}  // namespace ptxlab::infer
