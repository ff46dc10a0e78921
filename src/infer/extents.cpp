// Guesses the size of each buffer, and of dynamic shared memory, from the addresses that the corner blocks touch.
#include <set>

#include "infer/draft.hpp"
#include "infer/formula.hpp"
#include "infer/planner.hpp"
#include "support/format.hpp"

namespace ptxlab::infer {
namespace {

using launch::Argument;

struct Reach {
  std::vector<int64_t> buffer_bytes;
  std::vector<int64_t> shared_bytes;  // by kernel
  std::vector<std::vector<int64_t>> bytes_by_kernel;
  bool is_complete = true;
  bool depends_on_data = false;
};

Reach reach_at(const Draft& draft, int64_t n) {
  constexpr int64_t budget = 500'000;
  Reach reach{std::vector<int64_t>(draft.plan.arguments.size()), std::vector<int64_t>(draft.subjects.size())};
  for (size_t kernel = 0; kernel < draft.subjects.size(); ++kernel) {
    Tracer tracer = draft.tracer(draft.plan, kernel, n);
    auto& own_bytes = reach.bytes_by_kernel.emplace_back(draft.plan.arguments.size());
    const auto& grid = tracer.launch().grid;
    // The block before the last, too: where the index is checked, the last one may be idle.
    std::set<launch::Shape> corners;
    for (int64_t x : {int64_t{0}, std::max<int64_t>(grid[0] - 2, 0), grid[0] - 1})
      for (int64_t y : {int64_t{0}, grid[1] - 1})
        for (int64_t z : {int64_t{0}, grid[2] - 1}) corners.insert({x, y, z});
    for (const auto& block : corners) {
      tracer.run_block(block, budget, [&](int64_t, const Access& access) {
        if (access.is_shared && draft.programs[kernel].shared_size(access.object) != 0) return true;
        int64_t& end = access.is_shared ? reach.shared_bytes[kernel] : own_bytes[access.object];
        end = std::max(end, access.offset + access.bytes);
        return true;
      });
    }
    std::ranges::transform(own_bytes, reach.buffer_bytes, reach.buffer_bytes.begin(), std::ranges::max);
    reach.is_complete &= !tracer.hit_step_limit();
    reach.depends_on_data |= tracer.met_unknowns();
  }
  return reach;
}

template <class Read>
Formula fit(const Draft& draft, const std::vector<Reach>& samples, Read read) {
  std::vector<int64_t> values(samples.size());
  std::ranges::transform(samples, values.begin(), read);
  return fit_formula(draft.probe_size(), values);
}

void guess_shared(Draft& draft, const std::vector<Reach>& samples) {
  for (size_t kernel = 0; kernel < draft.subjects.size(); ++kernel) {
    std::string given = option_for(draft.subjects[kernel], draft.options.shared);
    bool is_dynamic = draft.programs[kernel].has_dynamic_shared();
    std::string guess = fit(draft, samples, [&](const Reach& reach) { return reach.shared_bytes[kernel]; }).text;
    if (is_dynamic && guess == "0") guess = "16K";
    draft.plan.kernels[kernel].shared = given.empty() ? guess : given;
    launch::evaluate(draft.plan.kernels[kernel].shared, variables_at(draft.plan, 1));
    draft.plan.choices.push_back(
        {"shared", draft.plan.kernels[kernel].shared + " bytes", "", "--shared", given.empty()});
  }
}

std::string power_of_n(int degree) { return join(Strings(degree, "n"), "*"); }

void guess_counts(Draft& draft, const std::vector<Reach>& samples) {
  auto& plan = draft.plan;
  std::map<size_t, Formula> traced;
  for (size_t index = 0; index < plan.arguments.size(); ++index) {
    if (plan.arguments[index].kind != Argument::Kind::buffer) continue;
    auto size = static_cast<int64_t>(plan.arguments[index].element.size);
    traced[index] =
        fit(draft, samples, [&](const Reach& reach) { return (reach.buffer_bytes[index] + size - 1) / size; });
    plan.degree = std::max(plan.degree, traced[index].degree);
  }
  bool saw_all = std::ranges::all_of(samples, &Reach::is_complete);
  if (draft.is_matrix && (!saw_all || !draft.subjects[0].body)) plan.degree = std::max(plan.degree, 2);
  std::string usual = power_of_n(plan.degree);
  for (auto& [index, formula] : traced) {
    Argument& argument = plan.arguments[index];
    const SlotUsage& usage = draft.notes[index].usage;
    if (argument.count_is_given) continue;
    bool is_sure = saw_all && formula.is_exact && formula.text != "0" && !usage.has(escapes | indexed_by_data) &&
                   !(samples[0].depends_on_data && argument.is_read && formula.degree > 0);
    Strings bounds = {formula.text};
    if (formula.text == "0") bounds.clear();
    launch::Variables probe{{"n", draft.probe_size()}};
    if (!is_sure && launch::evaluate(formula.text, probe) < launch::evaluate(usual, probe)) bounds.push_back(usual);
    // Room for any 16-bit index, or the start of a row that an index picks.
    if (usage.has(indexed_by_data)) bounds.emplace_back("64K");
    argument.count = usage.roles == 0 ? "1" : bounds.size() == 1 ? bounds[0] : "max(" + join(bounds, ",") + ")";
  }
}

// The buffer grows to fit both kernels, which would hide an overrun by one of them.
void compare_reaches(Draft& draft, const Reach& reach) {
  constexpr int64_t largest_slip = 1024;
  draft.reaches.clear();
  draft.plan.caveats.clear();
  for (size_t kernel = 0; kernel < draft.subjects.size(); ++kernel) {
    const auto& bytes = reach.bytes_by_kernel[kernel];
    draft.reaches.push_back(bytes.empty() ? 0 : std::ranges::max(bytes));
    for (size_t index = 0; index < bytes.size() && !reach.depends_on_data; ++index) {
      const Argument& argument = draft.plan.arguments[index];
      int64_t others = reach.bytes_by_kernel[kernel == 0 ? draft.subjects.size() - 1 : 0][index];
      if (bytes[index] > others && bytes[index] - others <= largest_slip && others > largest_slip &&
          !argument.count_is_given)
        draft.plan.caveats.push_back(
            sformat("{} reaches {} further into {} than the other does, and was given the room; state its size with "
                    "--arg to check for an overrun",
                    draft.subjects[kernel].label, counted(bytes[index] - others, "byte"), argument.name));
    }
  }
}

// A lone block that never checks its index against the size has one thread an element.
bool is_one_block_of_n(const Draft& draft) {
  return std::ranges::none_of(draft.notes, [](const ArgumentNotes& notes) { return notes.usage.has(bound); }) &&
         std::ranges::all_of(draft.subjects,
                             [](const Subject& subject) {
                               return subject.reads_thread[0] && !subject.reads_thread[1] && !subject.reads_block[0];
                             }) &&
         std::ranges::any_of(draft.subjects, [](const Subject& subject) { return subject.function->barriers > 0; });
}

bool depends_on_size(const Draft& draft) {
  auto mentions_n = [](const std::string& text) { return launch::mentions(text, "n"); };
  for (size_t index = 0; index < draft.notes.size(); ++index) {
    const Argument& argument = draft.plan.arguments[index];
    if (mentions_n(argument.count) || (mentions_n(argument.value) && draft.notes[index].usage.has(loop_count)))
      return true;
  }
  return std::ranges::any_of(draft.plan.kernels, [&](const auto& kernel) {
    return mentions_n(join(kernel.grid, ",") + "," + join(kernel.block, ","));
  });
}

}  // namespace

void guess_extents(Draft& draft) {
  auto& plan = draft.plan;
  std::vector<Reach> samples;
  for (int64_t k = 1; k <= formula_samples; ++k) samples.push_back(reach_at(draft, k * draft.probe_size()));
  guess_shared(draft, samples);
  guess_counts(draft, samples);

  compare_reaches(draft, samples[0]);

  if (plan.sizes.empty() && is_one_block_of_n(draft) && !launch::mentions(plan.kernels[0].block[0], "n")) {
    plan.sizes = {launch::evaluate_shape(plan.kernels[0].block, variables_at(plan, 1))[0]};
    draft.all_check_index = false;
  }
  bool sweeps = plan.sizes.empty() || !draft.options.sizes.empty();
  if (plan.sizes.empty() && !depends_on_size(draft)) plan.sizes = {256};
  bool has_size =
      std::ranges::any_of(draft.notes, [](const ArgumentNotes& notes) { return notes.is_size && !notes.is_given; });
  if (has_size && sweeps && draft.all_check_index && draft.options.sizes.empty())
    plan.ragged_sizes =
        plan.degree == 1 ? std::vector<int64_t>{1, 2, 33, 257, 1003} : std::vector<int64_t>{1, 2, 33, 50};

  // The formulas were fitted at round sizes. At others a kernel may reach further, up to the end of a block.
  std::vector<int64_t> odd_sizes = plan.ragged_sizes;
  odd_sizes.insert(odd_sizes.end(), plan.sizes.begin(), plan.sizes.end());
  if (plan.sizes.empty())
    odd_sizes.insert(odd_sizes.end(), plan.degree > 2 ? std::initializer_list<int64_t>{16, 32, 64, 128}
                                                      : std::initializer_list<int64_t>{256, 1024, 4096});
  for (int64_t n : odd_sizes) {
    if (n % draft.probe_size() == 0) continue;
    Reach reach = reach_at(draft, n);
    for (size_t index = 0; index < plan.arguments.size(); ++index)
      if (!plan.arguments[index].count_is_given) plan.arguments[index].least_bytes[n] = reach.buffer_bytes[index];
  }
}

}  // namespace ptxlab::infer
