// Guesses each kernel's block and grid.
#include "infer/formula.hpp"
#include "infer/planner.hpp"
#include "infer/tiling.hpp"
#include "support/error.hpp"

namespace ptxlab::infer {
namespace {

using launch::Shape;

struct Guess {
  Strings value;
  std::string reason;
  bool is_doubtful = false;
};

Strings shape_text(const Shape& shape) {
  Strings text;
  for (int64_t length : shape) text.push_back(std::to_string(length));
  return text;
}

// The usual shape first.
std::vector<Shape> block_candidates(const Subject& subject) {
  std::vector<Shape> shapes = {{256, 1, 1}, {128, 1, 1}, {64, 1, 1}, {32, 1, 1}, {512, 1, 1}, {1024, 1, 1}};
  if (subject.reads_thread[1])
    shapes = {{16, 16, 1}, {32, 8, 1}, {32, 32, 1}, {32, 16, 1}, {32, 4, 1}, {16, 8, 1},
              {8, 8, 1},   {64, 4, 1}, {64, 16, 1}, {16, 4, 1},  {4, 4, 1}};
  if (subject.reads_thread[2]) shapes = {{8, 8, 4}, {8, 8, 8}, {16, 4, 4}, {32, 4, 2}, {4, 4, 4}};
  const auto& function = *subject.function;
  // Launch bounds nearly always state the block that the kernel was written for.
  if (function.max_threads > 0 && !subject.reads_thread[1]) shapes.insert(shapes.begin(), {function.max_threads, 1, 1});
  constexpr int64_t registers_a_block = 65536;
  int64_t most = std::min(function.max_threads > 0 ? function.max_threads : 1024,
                          registers_a_block / static_cast<int64_t>(round_up(std::max(function.registers, 1), 8)));
  std::erase_if(shapes, [&](const Shape& shape) { return launch::volume(shape) > most; });
  if (shapes.empty()) shapes.push_back({most, 1, 1});
  return shapes;
}

Guess guess_block(const Draft& draft, size_t kernel) {
  const Subject& subject = draft.subjects[kernel];
  if (subject.function->required_block[0] > 0)
    return {shape_text(subject.function->required_block), "the kernel requires it"};
  if (subject.reads_thread == std::array<bool, 3>{}) return {{"1"}, "the kernel reads no thread index"};
  auto candidates = block_candidates(subject);
  Shape best = candidates[0];
  double best_fitness = 0;

  for (const Shape& shape : candidates) {
    Tiling tiling(draft, kernel, shape);
    double fitness = tiling.fitness();

    // A kernel whose tile follows the block size, or that has no tile, takes any block that does not break it.
    bool adapts =
        Tiling(draft, kernel, {shape[0] / 2 + 1, shape[1], shape[2]}).tile(0) != tiling.tile(0) || tiling.tile(0) <= 1;
    bool is_better =
        fitness > best_fitness || (fitness == best_fitness && fitness > 0 && !adapts &&
                                   subject.function->max_threads == 0 && launch::volume(shape) < launch::volume(best));
    if (is_better) {
      best = shape;
      best_fitness = fitness;
    }
    if (adapts && (fitness == 1 || (fitness > 0 && (draft.is_matrix || tiling.tile(0) <= 1)))) break;
  }
  if (best_fitness == 0 && subject.body) return {shape_text(best), "no usual block fits the kernel's indexing", true};
  return {shape_text(best), best == candidates[0] ? "" : "it fits the kernel's tile"};
}

std::optional<Formula> checked_blocks(const Draft& draft, size_t kernel, size_t axis, int64_t step) {
  std::vector<int64_t> counts;
  for (int64_t k = 1; k <= formula_samples; ++k) {
    counts.push_back(blocks_with_work(draft, kernel, axis, k * step));
    if (counts.back() == 0) return std::nullopt;
  }
  return fit_formula(step, counts);
}

Guess guess_grid(Draft& draft, size_t kernel, const Shape& block) {
  const Subject& subject = draft.subjects[kernel];
  Guess guess{{"1", "1", "1"}, "the kernel reads no block index"};
  bool checks_index = true;
  for (size_t axis = 0; axis < 3; ++axis) {
    if (!subject.reads_block.at(axis)) continue;
    int64_t odd_part = block.at(axis) >> std::countr_zero(static_cast<uint64_t>(block.at(axis)));
    if (auto checked = checked_blocks(draft, kernel, axis, draft.probe_size() * odd_part)) {
      guess.value[axis] = checked->text;
    } else {
      int64_t tile = Tiling(draft, kernel, block).tile(axis);
      if (tile == 0 || (tile == 1 && !draft.is_matrix)) tile = block.at(axis);
      guess.value[axis] = tile == 1 ? "n" : sformat("ceil(n/{})", tile);
      checks_index = false;
    }
    guess.reason = checks_index ? "" : "no index check was seen";
  }
  draft.all_check_index &= checks_index;
  return guess;
}

void settle(Draft& draft, size_t kernel, const std::string& subject, Guess guess, bool is_guess) {
  while (guess.value.size() > 1 && guess.value.back() == "1") guess.value.pop_back();
  launch::KernelPlan& plan = draft.plan.kernels[kernel];
  (subject == "grid" ? plan.grid : plan.block) = guess.value;
  if (subject == "block") {
    plan.block_is_guess = is_guess;
    plan.block_is_doubtful = guess.is_doubtful;
  }
  draft.plan.choices.push_back({subject, join(guess.value, ","), guess.reason, "--" + subject, is_guess});
}

Guess given_shape(const Draft& draft, const std::string& option, const std::string& text) {
  try {
    Strings shape = launch::parse_shape(text);
    auto variables = variables_at(draft.plan, draft.plan.sizes.empty() ? 1 << 20 : draft.plan.sizes.back());
    for (const auto& length : shape)
      if (!(launch::evaluate(length, variables) >= 1)) throw Error("'{}' is less than 1", length);
    if (option == "--block" && !launch::mentions(text, "n") &&
        launch::volume(launch::evaluate_shape(shape, variables)) > 1024)
      throw Error("a block holds at most 1024 threads");
    return {shape};
  } catch (const Error& error) {
    throw Error("{} {}: {}", option, text, error.what());
  }
}

}  // namespace

void guess_geometry(Draft& draft) {
  for (size_t kernel = 0; kernel < draft.subjects.size(); ++kernel) {
    std::string block = option_for(draft.subjects[kernel], draft.options.block);
    std::string grid = option_for(draft.subjects[kernel], draft.options.grid);
    settle(draft, kernel, "block", block.empty() ? guess_block(draft, kernel) : given_shape(draft, "--block", block),
           block.empty());
    Shape shape =
        launch::evaluate_shape(draft.plan.kernels[kernel].block, variables_at(draft.plan, draft.probe_size()));
    Guess guess = guess_grid(draft, kernel, shape);
    settle(draft, kernel, "grid", grid.empty() ? guess : given_shape(draft, "--grid", grid), grid.empty());
    // The user's grid need not cover a size that the user did not ask for.
    draft.all_check_index &= grid.empty() || contains(grid, "ceil") || contains(grid, "+");
  }
}

}  // namespace ptxlab::infer
