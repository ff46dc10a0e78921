// Each kernel's grid is guessed by itself, so the two may cover different work, and then neither their results nor
// their times can be compared. A grid is certain if the user gave it or the kernel checks its index. One that is not is
// made to reach as far as the other kernel's, if a simple change does that.
#include "base/error.hpp"
#include "workload/infer/inference.hpp"

namespace ptxlab::infer {
namespace {

// A halo, or a part of a tile, is no other work.
bool is_near(int64_t a, int64_t b) { return 8 * std::abs(a - b) <= std::max(a, b); }

struct Coverage {
  std::array<std::vector<int64_t>, 2> reach;  // by kernel and argument
  bool same_outputs = true;
  bool same_work = true;
  bool ends_alike = true;  // to the byte
};

Coverage coverage_of(const Inference& inference, int64_t n) {
  Reach reach = reach_at(inference, n);
  Coverage coverage{{reach.bytes_by_kernel[0], reach.bytes_by_kernel[1]}};
  const auto& [a, b] = coverage.reach;
  bool has_large_output = false;
  for (size_t index = 0; index < a.size(); ++index) {
    const ArgumentNotes& notes = inference.notes[index];
    if (!notes.usage.has(written) || notes.usage.has(indexed_by_data | escapes) || a[index] == 0 || b[index] == 0)
      continue;
    coverage.same_outputs &= is_near(a[index], b[index]);
    coverage.ends_alike &= a[index] == b[index];
    has_large_output |= std::max(a[index], b[index]) >= inference.probe_size();
  }
  coverage.same_work = a.empty() || !reach.is_complete || is_near(std::ranges::max(a), std::ranges::max(b)) ||
                       (coverage.same_outputs && has_large_output);
  if (!has_large_output && reach.is_complete && !a.empty())
    coverage.ends_alike &= std::ranges::max(a) == std::ranges::max(b);
  return coverage;
}

// At two sizes, since at one any formula may fit by chance.
bool covers_alike(const Inference& inference) {
  return std::ranges::all_of(std::array{1, 3}, [&](int64_t multiple) {
    Coverage coverage = coverage_of(inference, multiple * inference.probe_size());
    return coverage.same_work && coverage.ends_alike;
  });
}

bool reconcile(Inference& inference, size_t kernel, size_t axis) {
  Strings& grid = inference.plan.kernels[kernel].grid;
  Strings guessed = grid;
  for (auto [owner, each] : inference.unchecked_axes) {
    if (owner != kernel) continue;
    grid.resize(std::max(grid.size(), each + 1), "1");
    grid[each] = "n";
  }
  if (covers_alike(inference)) return true;
  grid = guessed;
  grid.resize(std::max(grid.size(), axis + 1), "1");
  std::string own = grid[axis];
  std::string threads =
      axis < inference.plan.kernels[kernel].block.size() ? inference.plan.kernels[kernel].block[axis] : "1";
  Strings candidates = {"n", sformat("ceil(n/{})", threads), sformat("ceil(n*n/{})", threads), "n*n", "2*" + own, "1"};
  for (const Argument& argument : inference.plan.arguments)
    if (argument.kind == Argument::Kind::scalar && !argument.is_free && argument.element.size >= 4 &&
        !is_float(argument.element.fields[0].type))
      candidates.insert(candidates.end(), {argument.name, sformat("{}*{}", argument.name, own)});
  for (const std::string& candidate : candidates) {
    grid[axis] = candidate;
    if (covers_alike(inference)) return true;
  }
  grid = guessed;
  return false;
}

bool is_blind(const Inference& inference, size_t kernel) {
  return std::ranges::count(inference.unchecked_axes, kernel, &std::pair<size_t, size_t>::first) > 0;
}

}  // namespace

// A kernel that checks no index works to the end of its last tile. With tiles of 192 and 256, two such kernels end at
// the same place only if n is a multiple of 768.
void fit_sizes_to_tiles(Inference& inference) {
  if (!inference.is_traced_pair()) return;
  Plan& plan = inference.plan;
  const auto& [a, b] = std::tie(plan.kernels[0], plan.kernels[1]);
  int64_t step = inference.whole_tiles;
  bool are_both_blind = is_blind(inference, 0) && is_blind(inference, 1);
  if (step == 1 || (a.grid == b.grid && is_blind(inference, 0) == is_blind(inference, 1))) return;
  bool is_too_large = step > (inference.is_volume ? 128 : inference.is_matrix ? 1024 : 1 << 16);
  if (!is_too_large) plan.size_step = step;
  // Otherwise n does not count the same thing in both, and it is a grid that must change.
  if (!coverage_of(inference, inference.probe_size()).same_work) {
    plan.size_step = inference.presets.size_step;
    return;
  }
  // At a size of the user's, a kernel that checks its index shows where the data ends, and the other overruns that.
  if (inference.unchecked_axes.empty() || (plan.sizes.empty() ? !is_too_large : !are_both_blind)) return;
  for (int64_t n : sweep_sizes(plan, 0)) {
    if (n % step == 0) continue;
    Coverage coverage = coverage_of(inference, n);
    if (coverage.ends_alike) continue;
    plan.does_unlike_work = !coverage.same_work;
    plan.unlike_guesses =
        sformat("at n = {} the grids that were guessed end at different places; give a --size that is a multiple of {}",
                n, step);
    return;
  }
}

void reconcile_grids(Inference& inference) {
  Plan& plan = inference.plan;
  if (!inference.is_traced_pair()) return;
  const auto& [a, b] = std::tie(plan.kernels[0], plan.kernels[1]);
  bool is_given = !a.grid_is_guess && !b.grid_is_guess;
  bool is_same = a.grid == b.grid && a.block == b.block;
  if (is_given || (is_same && is_blind(inference, 0) == is_blind(inference, 1))) return;
  Coverage coverage = coverage_of(inference, inference.probe_size());
  if (coverage.same_work && coverage.ends_alike) return;
  if (coverage.same_work && !coverage.same_outputs && plan.has_results_by_block) {
    if (a.block_is_guess || b.block_is_guess)
      plan.unlike_guesses = sformat(
          "each block leaves a result of its own, and the blocks that were guessed for {0} and {1} take different "
          "shares of the "
          "data; make the shares equal with --block '{0}=THREADS' --block '{1}=THREADS'",
          a.name, b.name);
    return;
  }
  if (inference.unchecked_axes.empty()) return;
  // To cut a grid back cannot make its blocks overlap, so the kernel that reaches further comes first.
  auto axes = inference.unchecked_axes;
  if (std::ranges::max(coverage.reach[1]) > std::ranges::max(coverage.reach[0])) std::ranges::reverse(axes);
  for (auto [kernel, axis] : axes) {
    if (!reconcile(inference, kernel, axis)) continue;
    Choice& choice = plan.choices.at(2 * kernel + 1);
    PTXLAB_ASSERT(choice.subject == "grid");
    choice.value = join(plan.kernels[kernel].grid, ",");
    choice.reason = "it then covers what the other does";
    // Many grids reach as far, and a kernel that asks for its grid's sides can tell them apart.
    if (plan.kernels[kernel].grid.size() > 1 && plan.program(kernel).reads(semantics::slots::grid_size + 1))
      plan.unlike_guesses =
          sformat("{0} depends on the shape of its grid, which is a guess; give it with --grid '{0}=X,Y'",
                  plan.kernels[kernel].name);
    return;
  }
  // A small gap is likelier a kernel's own than a grid's, unless a variation has just pulled the sides apart.
  if ((is_same || (coverage.same_work && coverage.same_outputs)) && inference.presets.blocks.empty()) return;
  plan.does_unlike_work = true;
  plan.unlike_guesses = sformat(
      "the grids that were guessed for {0} and {1} cover different work; give them with --grid '{0}=BLOCKS' --grid "
      "'{1}=BLOCKS'",
      a.name, b.name);
}

}  // namespace ptxlab::infer
