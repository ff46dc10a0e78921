// One guess can make two different kernels agree: a square matrix hides swapped sides, an offset of 0 hides a dropped
// one. Each variation here overturns one kind of guess, for the results tests only.
#include "infer/draft.hpp"
#include "infer/planner.hpp"
#include "support/format.hpp"

namespace ptxlab::infer {
namespace {

using launch::Argument;
using launch::Fill;

Strings other_scalars(const Draft& draft) {
  Strings settings;
  int64_t count = 0;
  for (size_t index = 0; index < draft.notes.size(); ++index) {
    const Argument& argument = draft.plan.arguments[index];
    const ArgumentNotes& notes = draft.notes[index];
    if (argument.kind != Argument::Kind::scalar || notes.is_given || notes.is_size || argument.is_free ||
        !argument.element.fields[0].choices.empty())
      continue;
    auto usual = parse_integer(argument.value);
    // Offsets stay multiples of 4, which vector accesses may need.
    if (usual && size_of(argument.element.fields[0].type) > 1)
      settings.push_back(sformat("{}={}", argument.name, *usual == 0 ? 4 * ++count : *usual + ++count));
  }
  return settings;
}

// Only where the kernels check their indices, since otherwise we do not know which side the grid follows.
Strings unequal_sides(const Draft& draft) {
  Strings settings;
  for (size_t index = 0; index < draft.notes.size() && draft.all_check_index; ++index) {
    const ArgumentNotes& notes = draft.notes[index];
    if (notes.is_size && notes.is_given) return {};
    if (notes.is_size && notes.usage.has(bound | loop_count) && settings.size() < 6)
      settings.push_back(draft.plan.arguments[index].name +
                         (settings.empty() ? "=n" : sformat("=n*{}/8", 8 - settings.size())));
  }
  return settings.size() > 1 ? settings : Strings{};
}

Strings other_contents(const Draft& draft) {
  Strings settings;
  for (size_t index = 0; index < draft.notes.size(); ++index) {
    const Argument& argument = draft.plan.arguments[index];
    if (draft.notes[index].fill_is_given || argument.element.holds_pointers()) continue;
    if (argument.fill == Fill::permutation) settings.push_back(argument.name + "=0..min(n-1,40)");
    if (argument.fill == Fill::initial && !draft.notes[index].reason.empty() && !argument.is_private)
      settings.push_back(argument.name + "=2..5");
  }
  return settings;
}

bool strides_over_grid(const Subject& subject) {
  Strings labels;
  bool reads_grid_size = false;
  for (size_t index = 0; subject.body && index < subject.body->body.size(); ++index) {
    const ptx::Instruction& instruction = subject.body->body[index];
    labels.insert(labels.end(), instruction.labels.begin(), instruction.labels.end());
    reads_grid_size |= instruction.operands.size() == 2 && instruction.operands[1].text == "%nctaid.x";
    if (reads_grid_size && instruction.opcode == "bra" && !instruction.operands.empty() &&
        has(labels, instruction.operands[0].text))
      return true;
  }
  return false;
}

}  // namespace

std::vector<launch::Options> variations_of(const Draft& draft) {
  launch::Options base = draft.options;
  base.sizes = {draft.plan.sizes.empty() ? (draft.plan.degree == 1   ? 4096
                                            : draft.plan.degree == 2 ? 256
                                                                     : 32)
                                         : draft.plan.sizes[0]};
  std::vector<launch::Options> variations;
  for (const Strings& settings : {other_scalars(draft), unequal_sides(draft), other_contents(draft)})
    if (!settings.empty()) std::ranges::copy(settings, std::back_inserter(variations.emplace_back(base).arguments));

  // With a block for every element, a grid-stride loop would never go round twice.
  bool keeps_results_by_block = std::ranges::any_of(draft.plan.arguments, [](const Argument& argument) {
    return argument.is_written && contains(argument.count, "/");
  });
  auto striding = std::ranges::count_if(draft.subjects, strides_over_grid);
  if (striding == 0 || draft.is_matrix || !base.grid.empty() ||
      (keeps_results_by_block && striding < std::ssize(draft.subjects)))
    return variations;
  for (const auto& subject : draft.subjects)
    if (strides_over_grid(subject))
      base.grid.push_back((subject.origin.empty() ? subject.name.symbol : subject.origin) + "=2");
  variations.push_back(base);
  return variations;
}

}  // namespace ptxlab::infer
