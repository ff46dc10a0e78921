// Guesses each kernel's grid, and settles its block and grid in the plan.
#include <numeric>

#include "base/error.hpp"
#include "workload/infer/blocks.hpp"
#include "workload/infer/planner.hpp"
#include "workload/infer/tiling.hpp"

namespace ptxlab::infer {
namespace {

constexpr int64_t cooperative_side = 8;

// The number of blocks along an axis after which the kernel has nothing left to do at size n; 0 if it never runs out,
// since it does not check its index.
int64_t blocks_with_work(const Inference& inference, size_t kernel, size_t axis, int64_t n) {
  constexpr int64_t far = 1 << 19;
  Plan plan = inference.plan;
  plan.kernels[kernel].grid = {"1", "1", "1"};
  plan.kernels[kernel].grid[axis] = std::to_string(far + 1);
  Tracer tracer = inference.tracer(plan, kernel, n);
  // Buffers that even a block far outside touches, such as the output of a reduction, say nothing.
  std::vector<bool> unchecked(plan.arguments.size());
  auto has_work = [&](int64_t index) {
    Shape block{};
    block.at(axis) = index;
    bool found = false;
    tracer.run_block(block, quick_budget, [&](int64_t, const Access& access) {
      if (access.is_shared) return true;
      if (index == far) unchecked[access.object] = true;
      found |= !unchecked[access.object];
      return !found;
    });
    return found;
  };
  has_work(far);
  if (!has_work(0) && !has_work(1)) return 0;
  int64_t with_work = 0;
  int64_t without = far;
  while (without - with_work > 1) {
    int64_t middle = (with_work + without) / 2;
    (has_work(middle) ? with_work : without) = middle;
  }
  return without;
}

// A size that whole blocks cover, so that their number is a polynomial of its multiples. A halo makes the tile another
// number than the block's threads.
int64_t size_of_whole_blocks(const Inference& inference, size_t kernel, size_t axis, int64_t threads, int64_t tile) {
  int64_t size = inference.probe_size() * (threads >> std::countr_zero(static_cast<uint64_t>(threads)));
  bool follows_tile =
      tile > 1 && size % tile != 0 && std::abs(blocks_with_work(inference, kernel, axis, size) - size / tile - 1) <= 1;
  return follows_tile ? std::lcm(inference.probe_size(), tile) : size;
}

std::optional<Formula> checked_blocks(const Inference& inference, size_t kernel, size_t axis, int64_t step) {
  std::vector<int64_t> counts;
  for (int64_t k = 1; k <= formula_samples; ++k) {
    counts.push_back(blocks_with_work(inference, kernel, axis, k * step));
    if (counts.back() == 0) return std::nullopt;
  }
  Formula formula = fit_formula(step, counts);
  // It was fitted at large round sizes, and may fall short at a small one.
  int64_t shortfall = 0;
  for (int64_t n : inference.options.sizes)
    if (n < step)
      shortfall =
          std::max(shortfall, blocks_with_work(inference, kernel, axis, n) - evaluate_count(formula.text, {{"n", n}}));
  if (shortfall > 0) formula.text += sformat("+{}", shortfall);
  return formula;
}

// Whether a grid of n by n by n threads would be too large to probe.
bool grows_as_cube(const Inference& inference, size_t kernel) {
  if (!inference.is_matrix || !inference.interfaces[kernel].reads_block[0]) return false;
  int64_t small = blocks_with_work(inference, kernel, 0, 64);
  return small > 0 && blocks_with_work(inference, kernel, 0, 128) >= 7 * small;
}

void need_whole_tiles(Inference& inference, int64_t tile) {
  constexpr int64_t past_any_size = int64_t{1} << 30;
  inference.whole_tiles = std::min(std::lcm(inference.whole_tiles, std::min(tile, past_any_size)), past_any_size);
}

// A given grid of `n/192` has tiles of 192.
void need_whole_tiles_of_grid(Inference& inference, size_t kernel) {
  constexpr int64_t n = 1 << 28;
  for (int64_t blocks : evaluate_shape(inference.plan.kernels[kernel].grid, variables_at(inference.plan, n)))
    if (blocks > 1 << 14 && blocks < n) need_whole_tiles(inference, (n + blocks / 2) / blocks);
}

Guess guess_grid(Inference& inference, size_t kernel, const Shape& block, bool is_used) {
  const KernelInterface& interface = inference.interfaces[kernel];
  Guess guess{{"1", "1", "1"}, "the kernel reads no block index"};
  bool checks_index = true;
  const Tiling tiling(inference, kernel, block);
  for (size_t axis = 0; axis < 3; ++axis) {
    if (!interface.reads_block.at(axis)) continue;
    int64_t tile = tiling.tile(axis);
    int64_t step = size_of_whole_blocks(inference, kernel, axis, block.at(axis), tile);
    if (auto checked = checked_blocks(inference, kernel, axis, step)) {
      guess.value[axis] = checked->text;
      inference.any_checks_index = guess.checks_some_index = true;
    } else {
      if (tile == 0 || (tile == 1 && !inference.is_matrix)) tile = block.at(axis);
      guess.value[axis] = tile == 1 ? "n" : sformat("ceil(n/{})", tile);
      if (tile == 1 && inference.presets.unchecked_blocks != 0)
        guess.value[axis] = std::to_string(inference.presets.unchecked_blocks);
      if (is_used) {
        inference.unchecked_axes.emplace_back(kernel, axis);
        need_whole_tiles(inference, tile);
      }
      checks_index = false;
      guess.fits_any_size &= tile == 1;
    }
    guess.reason = checks_index ? "" : "no index check was seen";
  }
  const semantics::Program* program = inference.programs[kernel].program;
  if (program && program->grid_workspace && guess.value[2] == "1" && strides_over_grid(inference, kernel)) {
    bool is_flat = guess.value[1] == "1";
    guess.value[0] =
        sformat("min({},{})", guess.value[0], is_flat ? cooperative_side * cooperative_side : cooperative_side);
    if (!is_flat) guess.value[1] = sformat("min({},{})", guess.value[1], cooperative_side);
    guess.reason = "all blocks of a cooperative launch must run at once";
    guess.is_capped = true;
  }
  return guess;
}

void settle(Inference& inference, size_t kernel, const std::string& option, Guess guess, bool is_guess) {
  while (guess.value.size() > 1 && guess.value.back() == "1") guess.value.pop_back();
  KernelPlan& plan = inference.plan.kernels[kernel];
  (option == "grid" ? plan.grid : plan.block) = guess.value;
  // The option reads as the launch does, where such a grid counts clusters. The plan counts blocks.
  if (const binary::Function& function = *inference.interfaces[kernel].function;
      option == "grid" && function.grid_counts_clusters) {
    plan.grid.resize(3, "1");
    for (size_t axis = 0; axis < 3; ++axis) {
      int64_t blocks = function.cluster.at(axis);
      if (blocks > 1 && !is_guess) plan.grid[axis] = sformat("({})*{}", plan.grid[axis], blocks);
      if (blocks > 1 && is_guess && axis < guess.value.size())
        guess.value[axis] = sformat("ceil(({})/{})", guess.value[axis], blocks);
    }
    while (plan.grid.size() > 1 && plan.grid.back() == "1") plan.grid.pop_back();
    if (volume(function.cluster) > 1) guess.reason = sformat("in clusters of {} blocks", volume(function.cluster));
  }
  if (option == "block") {
    plan.block_is_guess = is_guess;
    plan.block_fits_poorly = guess.fits_poorly;
  } else {
    plan.grid_is_guess = is_guess;
  }
  inference.plan.choices.push_back({option, join(guess.value, ","), guess.reason, "--" + option, is_guess});
}

Guess given_shape(const Inference& inference, const std::string& option, const std::string& text) {
  try {
    Strings shape = infer::parse_shape(text);
    auto variables = variables_at(inference.plan, inference.plan.sizes.empty() ? 1 << 20 : inference.plan.sizes.back());
    for (const auto& length : shape)
      if (!(evaluate(length, variables) >= 1)) throw Error("'{}' is less than 1", length);
    if (option == "--block" && volume(evaluate_shape(shape, variables_at(inference.plan, 1))) > 1024)
      throw Error("a block holds at most 1024 threads");
    return {shape};
  } catch (const Error& error) {
    throw Error("{} {}: {}", option, text, error.what());
  }
}

}  // namespace

bool strides_over_grid(const Inference& inference, size_t kernel) {
  const semantics::Program* program = inference.programs[kernel].program;
  if (!program || program->loops.empty() || !program->reads(semantics::slots::grid_size)) return false;
  if (!program->grid_workspace) return true;
  // The barrier of the grid has such a loop too.
  auto accesses_in_grid = [&](const char* blocks) {
    Plan plan = inference.plan;
    plan.kernels[kernel].grid = {blocks, inference.is_matrix ? "64" : "1"};
    int64_t count = 0;
    inference.tracer(plan, kernel, inference.probe_size()).run({}, 0, [&](const Access&) { return ++count != 0; });
    return count;
  };
  return accesses_in_grid("2") > accesses_in_grid("4");
}

Shape tile_of(const Inference& inference, size_t kernel) {
  Variables variables = variables_at(inference.plan, inference.probe_size());
  Tiling tiling(inference, kernel, evaluate_shape(inference.plan.kernels[kernel].block, variables));
  return {tiling.tile(0), tiling.tile(1), tiling.tile(2)};
}

void guess_geometry(Inference& inference) {
  Strings capped;
  for (size_t kernel = 0; kernel < inference.interfaces.size(); ++kernel) {
    std::string block = option_for(inference.interfaces[kernel], inference.options.block);
    std::string grid = option_for(inference.interfaces[kernel], inference.options.grid);
    settle(inference, kernel, "block",
           block.empty() ? guess_block(inference, kernel) : given_shape(inference, "--block", block), block.empty());
    Shape shape =
        evaluate_shape(inference.plan.kernels[kernel].block, variables_at(inference.plan, inference.probe_size()));
    inference.is_volume |= grows_as_cube(inference, kernel);
    Guess guess = guess_grid(inference, kernel, shape, grid.empty());
    settle(inference, kernel, "grid", grid.empty() ? guess : given_shape(inference, "--grid", grid), grid.empty());
    if (grid.empty() && guess.is_capped) capped.push_back(inference.interfaces[kernel].label);
    // The user's grid need not cover a size that the user did not ask for.
    bool rounds_up = contains(grid, "ceil") || contains(grid, "+");
    bool is_as_guessed = grid.empty() || (grid == guess.value[0] && guess.value[1] == "1" && guess.value[2] == "1");
    bool takes_part_tiles =
        guess.checks_some_index &&
        (rounds_up || (!grid.empty() && !mentions(grid, "n") && strides_over_grid(inference, kernel)));
    if (!grid.empty() && !takes_part_tiles) need_whole_tiles_of_grid(inference, kernel);
    inference.all_check_index &= (is_as_guessed && guess.fits_any_size) || takes_part_tiles;
  }
  if (!capped.empty() && capped.size() < inference.interfaces.size())
    inference.plan.unfair_guess =
        sformat("the grid of {} is a guess that may not fill the GPU; give --grid", capped[0]);
}

}  // namespace ptxlab::infer
