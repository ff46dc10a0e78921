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
  Draft draft{subjects, options};
  for (const auto& subject : subjects) draft.programs.emplace_back(subject);
  bind_arguments(draft);
  if (!draft.plan.obstacle.empty()) return std::move(draft.plan);
  guess_arguments(draft);
  guess_geometry(draft);
  guess_extents(draft);
  describe_arguments(draft);
  // Brings out a bad value now, GPU or not.
  make_inputs(draft.plan, std::min<int64_t>(sweep_sizes(draft.plan, 0).front(), 1 << 16), launch::Pattern::timing, 0);
  return std::move(draft.plan);
}

}  // namespace ptxlab::infer
