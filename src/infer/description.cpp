// Puts the finished plan into the words that the user reads.
#include "infer/draft.hpp"
#include "support/format.hpp"

namespace ptxlab::infer {
namespace {

using launch::Argument;
using launch::Choice;
using launch::Fill;

std::string fill_text(const Argument& argument) {
  switch (argument.fill) {
    case Fill::data: return "random";
    case Fill::nonzero: return "nonzero";
    case Fill::poison: return "poison";
    case Fill::initial:
    case Fill::zeros: return "zeros";
    case Fill::permutation: return "permutation";
    case Fill::iota: return "iota";
    case Fill::range: return join(argument.values, "..");
    case Fill::list: return argument.values.size() > 8 ? "listed" : join(argument.values, ",");
    case Fill::file: break;
  }
  return "file";
}

// One line where the kernels agree, else one a kernel.
std::vector<Choice> merged_geometry(const launch::Plan& plan) {
  std::vector<Choice> merged;
  for (const char* subject : {"grid", "block", "shared"}) {
    std::vector<Choice> own;
    std::ranges::copy_if(plan.choices, std::back_inserter(own),
                         [&](const Choice& choice) { return choice.subject == subject; });
    if (std::ranges::all_of(own, [&](const Choice& choice) { return choice.value == own[0].value; })) {
      if (own[0].value != "0 bytes") merged.push_back(own[0]);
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

void describe_arguments(Draft& draft) {
  auto& plan = draft.plan;
  plan.choices = merged_geometry(plan);
  for (size_t index = 0; index < plan.arguments.size(); ++index) {
    Argument& argument = plan.arguments[index];
    const ArgumentNotes& notes = draft.notes[index];
    argument.is_size = notes.is_size;
    argument.is_given = notes.fill_is_given;
    Choice choice{argument.name, argument.value, notes.reason, "--arg " + argument.name + "=", !notes.is_given};
    if (argument.kind == Argument::Kind::scalar) {
      if (choice.value == "n") choice.value = "the size n";
    } else {
      if (argument.fill == Fill::initial && notes.reason.empty()) continue;
      choice.value = sformat("{}[{}]:{}", argument.element.name, argument.count, fill_text(argument));
      choice.is_guess = !notes.fill_is_given || (argument.kind == Argument::Kind::buffer && !argument.count_is_given);
      if (notes.usage.has(indexed_by_data) && choice.reason.empty() && !argument.count_is_given)
        choice.reason = "data decides where it is accessed";
      if (argument.count.starts_with("n+") && !contains(argument.count.substr(1), "n") && !argument.count_is_given)
        choice.reason = "a kernel goes past element n - 1";
    }
    if (!choice.is_guess) choice.reason.clear();
    plan.choices.push_back(std::move(choice));
  }
}

}  // namespace ptxlab::infer
