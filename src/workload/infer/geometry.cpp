// Guesses each kernel's block and grid.
#include <numeric>
#include <unordered_map>

#include "base/error.hpp"
#include "workload/infer/inference.hpp"
#include "workload/infer/planner.hpp"

namespace ptxlab::infer {
namespace {

// Experiments on one kernel with one block shape, at the probe size, to see how its blocks share the data.
class Tiling {
 public:
  Tiling(const Inference& inference, size_t kernel, const Shape& block);

  // The elements along an axis that one block advances by; 0 if blocks along it all touch the same data.
  int64_t tile(size_t axis) const { return tile_.at(axis); }
  // From 0, where the shape breaks the kernel (shared memory overrun or read unset, two threads storing to one place),
  // to 1, where a block fills its tile.
  double fitness() const;
  bool fails_assertion() const;
  // Whether a block takes a row of a matrix with a thread for each element, however long the row is.
  bool needs_thread_per_column() const;

 private:
  Tracer tracer() const { return inference_.tracer(plan_, kernel_, inference_.probe_size()); }
  // No tile is a multiple of it, so a step of one tile cannot pass for a step of whole rows.
  int64_t stepping_size() const { return inference_.probe_size() * (inference_.is_matrix ? 3 : 1); }
  std::map<size_t, int64_t> first_elements(const Shape& block) const;

  const Inference& inference_;
  size_t kernel_;
  Plan plan_;
  Shape tile_{};
  std::map<size_t, int64_t> advance_;  // by buffer, in elements, along x
};

constexpr int64_t cooperative_side = 8;
constexpr int64_t quick_budget = 200'000;
constexpr int64_t full_block_budget = 8'000'000;

// Which thread stored to each place, and which places were read.
struct Footprint {
  std::map<size_t, std::unordered_map<int64_t, int64_t>> writers;
  std::map<size_t, std::vector<bool>> covered;
  std::map<size_t, std::vector<bool>> shared_written;
  std::map<size_t, std::vector<bool>> shared_read;
  bool is_broken = false;

  static void cover(std::vector<bool>& cells, int64_t first, int64_t count, int64_t limit) {
    if (first < 0 || first + count > limit) return;
    if (std::ssize(cells) < first + count) cells.resize(first + count);
    std::fill_n(cells.begin() + first, count, true);
  }

  bool reads_unset_shared() {
    for (const auto& [object, cells] : shared_read) {
      auto& written = shared_written[object];
      // Nothing seen written means that the stores go to addresses that depend on data.
      if (written.empty()) continue;
      written.resize(std::max(written.size(), cells.size()));
      for (size_t cell = 0; cell < cells.size(); ++cell)
        if (cells[cell] && !written[cell]) return true;
    }
    return false;
  }
};

Tiling::Tiling(const Inference& inference, size_t kernel, const Shape& block)
    : inference_(inference), kernel_(kernel), plan_(inference.plan) {
  for (size_t index = 0; index < inference.notes.size(); ++index)
    if (inference.notes[index].is_size && inference.notes[index].is_given) plan_.arguments[index].value = "n";
  plan_.kernels[kernel].block = {std::to_string(block[0]), std::to_string(block[1]), std::to_string(block[2])};
  plan_.kernels[kernel].grid = {"1024", inference.is_matrix ? "1024" : "1"};
  auto origin = first_elements({0, 0, 0});
  int64_t n = stepping_size();
  for (size_t axis = 0; axis < 3; ++axis) {
    Shape next{};
    next.at(axis) = 1;
    for (auto [buffer, element] : first_elements(next)) {
      int64_t advance = origin.contains(buffer) ? std::abs(element - origin[buffer]) : 0;
      if (axis == 0) advance_[buffer] = advance;
      // In a matrix, a step of whole rows counts in rows.
      while (inference.is_matrix && advance >= n && advance % n == 0) advance /= n;
      // A diagonal step moves by a tile's width as well.
      if (inference.is_matrix && advance > n) advance %= n;
      tile_.at(axis) = std::max(tile_.at(axis), advance);
    }
  }
  // `out[i] = in[4 * i]` has one thread an element of `out`: the tile is the least that gives each thread one.
  if (inference.is_matrix) return;
  for (auto [buffer, advance] : advance_)
    if (advance >= volume(block)) tile_[0] = std::min(tile_[0], advance);
}

std::map<size_t, int64_t> Tiling::first_elements(const Shape& block) const {
  std::map<size_t, int64_t> first;
  inference_.tracer(plan_, kernel_, stepping_size()).run_block(block, quick_budget, [&](int64_t, const Access& access) {
    if (access.is_shared) return true;
    int64_t element = access.offset / static_cast<int64_t>(plan_.arguments[access.object].element.size);
    auto known = first.try_emplace(access.object, element).first;
    known->second = std::min(known->second, element);
    return true;
  });
  return first;
}

double Tiling::fitness() const {
  Footprint seen;
  std::array<uint32_t, 2> warps{};  // that load, and that store
  bool is_whole = tracer().run_block({0, 0, 0}, full_block_budget, [&](int64_t thread, const Access& access) {
    if (access.is_shared) {
      int64_t size = inference_.programs[kernel_].shared_size(access.object);
      seen.is_broken |= access.offset < 0 || (size > 0 && access.offset + access.bytes > size);
      Footprint::cover((access.is_written ? seen.shared_written : seen.shared_read)[access.object], access.offset,
                       access.bytes, 1 << 18);
      return !seen.is_broken;
    }
    warps.at(access.is_written ? 1 : 0) |= 1U << thread / 32;
    if (access.is_written && !access.is_read)
      seen.is_broken |= seen.writers[access.object].try_emplace(access.offset, thread).first->second != thread;
    auto size = static_cast<int64_t>(plan_.arguments[access.object].element.size);
    // A matrix is judged by its output, since a block reads whole rows of its inputs.
    if (access.is_written || !inference_.is_matrix)
      Footprint::cover(seen.covered[access.object], access.offset / size, std::max<int64_t>(access.bytes / size, 1),
                       1 << 24);
    return !seen.is_broken;
  });
  // With shuffles but no barrier, what a warp loads is lost unless that warp stores.
  const semantics::Program* program = inference_.programs[kernel_].program;
  bool are_warps_alone =
      program && program->has(semantics::Step::Kind::exchange) && !program->has(semantics::Step::Kind::barrier);
  seen.is_broken |= is_whole && are_warps_alone && warps[1] == 1 && warps[0] > 1;
  if (seen.is_broken || (is_whole && seen.reads_unset_shared())) return 0;
  int64_t area = std::max<int64_t>(tile_[0], 1) * std::max<int64_t>(tile_[1], 1) * std::max<int64_t>(tile_[2], 1);
  double best = seen.covered.empty() ? 1 : 0;
  for (auto& [buffer, cells] : seen.covered) {
    if (!inference_.is_matrix) cells.resize(area);
    auto filled = static_cast<double>(std::ranges::count(cells, true));
    // A block that stores more than its tile overlaps the next one.
    best = std::max(best, std::min(filled / static_cast<double>(area), static_cast<double>(area) / filled));
  }
  return std::max(best, 0.001);
}

bool Tiling::needs_thread_per_column() const {
  std::map<size_t, int64_t> ends;
  bool is_checked = false;
  Tracer wide = inference_.tracer(plan_, kernel_, stepping_size());
  wide.run_block({0, 0, 0}, quick_budget, [&](int64_t, const Access& access) {
    if (!access.is_shared && access.is_written)
      ends[access.object] = std::max(ends[access.object], access.offset + access.bytes);
    return true;
  });
  for (const ArgumentNotes& notes : inference_.notes)
    is_checked |= notes.is_size && notes.usage.has(loop_count) && !inference_.programs[kernel_].program->loops.empty();
  return !is_checked && std::ranges::any_of(ends, [&](const auto& end) {
    auto advance = advance_.find(end.first);
    return advance != advance_.end() && advance->second == stepping_size() &&
           std::cmp_equal(end.second, volume(wide.launch().block) * plan_.arguments[end.first].element.size);
  });
}

bool Tiling::fails_assertion() const {
  Tracer first = tracer();
  first.run({0, 0, 0}, 0, [](const Access&) { return true; });
  return first.failed_assertion();
}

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

struct Guess {
  Strings value;
  std::string reason;
  bool fits_poorly = false;
  bool checks_some_index = false;
  bool fits_any_size = true;
  bool is_capped = false;
};

Strings shape_text(const Shape& shape) {
  Strings text;
  for (int64_t length : shape) text.push_back(std::to_string(length));
  return text;
}

int64_t most_threads(const KernelInterface& interface) {
  constexpr int64_t registers_a_block = 65536;
  const auto& function = *interface.function;
  return std::min(function.max_threads > 0 ? function.max_threads : 1024,
                  registers_a_block / static_cast<int64_t>(round_up(std::max(function.registers, 1), 8)));
}

// The usual shape first.
std::vector<Shape> block_candidates(const KernelInterface& interface) {
  std::vector<Shape> shapes = {{256, 1, 1}, {128, 1, 1}, {64, 1, 1}, {32, 1, 1}, {512, 1, 1}, {1024, 1, 1}};
  if (interface.reads_thread[1])
    shapes = {{16, 16, 1}, {32, 8, 1}, {32, 32, 1}, {32, 16, 1}, {32, 4, 1}, {16, 8, 1},
              {8, 8, 1},   {64, 4, 1}, {64, 16, 1}, {16, 4, 1},  {4, 4, 1}};
  // A row of a block that shuffles is nearly always a warp.
  if (interface.reads_thread[1] && interface.body && interface.kernel->program->has(semantics::Step::Kind::exchange))
    shapes = {{32, 8, 1}, {32, 4, 1}, {32, 32, 1}, {32, 16, 1}, {32, 2, 1}, {32, 1, 1}, {16, 16, 1}, {64, 4, 1}};
  if (interface.reads_thread[2]) shapes = {{8, 8, 4}, {8, 8, 8}, {16, 4, 4}, {32, 4, 2}, {4, 4, 4}};
  const auto& function = *interface.function;
  // Launch bounds nearly always state the block that the kernel was written for.
  if (function.max_threads > 0 && !interface.reads_thread[1])
    shapes.insert(shapes.begin(), {function.max_threads, 1, 1});
  int64_t most = most_threads(interface);
  std::erase_if(shapes, [&](const Shape& shape) { return volume(shape) > most; });
  if (shapes.empty()) shapes.push_back({most, 1, 1});
  return shapes;
}

// If the kernel's assertions rule out every usual shape, they may ask for an unusual one, or be about something else.
std::vector<Shape> asserted_blocks(const Inference& inference, size_t kernel) {
  const KernelInterface& interface = inference.interfaces[kernel];
  std::vector<Shape> usual = block_candidates(interface);
  if (!interface.body || !inference.programs[kernel].program->has(semantics::Step::Kind::trap)) return usual;
  std::vector<Shape> unusual;
  for (int64_t x = 8; x <= 1024; x += x < 32 ? x : 32)
    for (int64_t y = 1; x * y <= 1024 && (y == 1 || interface.reads_thread[1]); y *= 2) unusual.push_back({x, y, 1});
  for (std::vector<Shape> shapes : {usual, unusual}) {
    std::erase_if(shapes, [&](const Shape& shape) { return Tiling(inference, kernel, shape).fails_assertion(); });
    if (!shapes.empty()) return shapes;
  }
  return usual;
}

// `blockIdx.x * 192 + threadIdx.x` and a tile of 24 by 24 name blocks that are none of the usual ones. A thread may
// take several elements of the tile.
std::vector<Shape> blocks_of_fixed_tile(const Inference& inference, size_t kernel) {
  const KernelInterface& interface = inference.interfaces[kernel];
  bool has_rows = interface.reads_thread[1];
  if (inference.is_matrix != has_rows || interface.reads_thread[2]) return {};
  Tiling usual(inference, kernel, has_rows ? Shape{8, 4, 1} : Shape{32, 1, 1});
  auto is_usual = [](int64_t length) { return std::has_single_bit(static_cast<uint64_t>(length)); };
  if (is_usual(usual.tile(0)) && (!has_rows || is_usual(usual.tile(1)))) return {};
  int64_t most =
      volume(std::ranges::max(block_candidates(interface), {}, [](const Shape& shape) { return volume(shape); }));
  std::vector<Shape> shapes;
  for (int64_t each : {1, 2, 3, 4, 6, 8, 16}) {
    Shape shape = {usual.tile(0), has_rows ? usual.tile(1) : 1, 1};
    int64_t& shared_out = shape.at(has_rows ? 1 : 0);
    if (shared_out % each != 0) continue;
    shared_out /= each;
    // In one dimension, a tile that is not whole warps is likelier what a halo leaves of a usual block.
    if (volume(shape) < 32 || volume(shape) > most || (!has_rows && shape[0] % 32 != 0)) continue;
    Tiling filled(inference, kernel, shape);
    if (filled.tile(0) == usual.tile(0) && !filled.fails_assertion()) shapes.push_back(shape);
  }
  return shapes;
}

// A stencil may have a thread for each element of its shared tile, which is its own tile and a halo.
std::vector<Shape> blocks_with_halo(const Inference& inference, size_t kernel) {
  const KernelInterface& interface = inference.interfaces[kernel];
  if (!interface.body || !interface.reads_thread[1] || interface.reads_thread[2]) return {};
  auto fills_an_array = [&](const Shape& shape) {
    return std::ranges::any_of(inference.programs[kernel].program->objects, [&](const semantics::Object& object) {
      auto threads = static_cast<uint64_t>(volume(shape));
      return object.space == semantics::Space::shared && object.size % threads == 0 && object.size / threads <= 16 &&
             std::has_single_bit(object.size / threads);
    });
  };
  Tiling usual(inference, kernel, {16, 16, 1});
  std::vector<Shape> shapes;
  for (int64_t halo = 2; halo <= 16; halo += 2) {
    Shape shape = {usual.tile(0) + halo, usual.tile(1) + halo, 1};
    if (volume(shape) <= most_threads(interface) && fills_an_array(shape) &&
        Tiling(inference, kernel, shape).tile(0) == usual.tile(0))
      shapes.push_back(shape);
  }
  return shapes;
}

// For a kernel that every usual block breaks, such as one that keeps a table for each of exactly six warps. Not for a
// pair: the other side may get another block, and would be blamed for what that alone changes.
std::optional<Shape> block_of_whole_warps(const Inference& inference, size_t kernel) {
  const KernelInterface& interface = inference.interfaces[kernel];
  if (inference.interfaces.size() > 1 || interface.reads_thread[1] || interface.reads_thread[2]) return std::nullopt;
  std::optional<Shape> best;
  double best_fitness = 0;
  int64_t most = std::ranges::max(block_candidates(interface))[0];
  for (int64_t threads = 96; threads < most && best_fitness < 1; threads += 32) {
    Tiling tiling(inference, kernel, {threads, 1, 1});
    double fitness = tiling.fitness();
    if (fitness <= best_fitness || tiling.fails_assertion()) continue;
    best = {threads, 1, 1};
    best_fitness = fitness;
  }
  return best;
}

Guess guess_block(const Inference& inference, size_t kernel) {
  const KernelInterface& interface = inference.interfaces[kernel];
  if (interface.function->required_block[0] > 0)
    return {shape_text(interface.function->required_block), "the kernel requires it"};
  if (interface.reads_thread == std::array<bool, 3>{}) return {{"1"}, "the kernel reads no thread index"};
  if (!inference.presets.blocks.empty()) return {inference.presets.blocks[kernel]};
  if (inference.is_matrix && interface.body && !interface.reads_thread[1] && !interface.reads_block[1] &&
      interface.function->max_threads == 0 && Tiling(inference, kernel, {256, 1, 1}).needs_thread_per_column())
    return {{"min(n,1024)"}, "a thread for each element of a row"};
  auto candidates = asserted_blocks(inference, kernel);
  std::ranges::copy(blocks_of_fixed_tile(inference, kernel), std::back_inserter(candidates));
  std::ranges::copy(blocks_with_halo(inference, kernel), std::back_inserter(candidates));
  Shape best = candidates[0];
  double best_fitness = 0;

  for (const Shape& shape : candidates) {
    Tiling tiling(inference, kernel, shape);
    double fitness = tiling.fitness();

    // A kernel whose tile follows the block size, or that has no tile, takes any block that does not break it.
    bool adapts = Tiling(inference, kernel, {shape[0] / 2 + 1, shape[1], shape[2]}).tile(0) != tiling.tile(0) ||
                  tiling.tile(0) <= 1;
    bool is_better = fitness > best_fitness || (fitness == best_fitness && fitness > 0 && !adapts &&
                                                interface.function->max_threads == 0 && volume(shape) < volume(best));
    if (is_better) {
      best = shape;
      best_fitness = fitness;
    }
    if (adapts && (fitness == 1 || (fitness > 0 && (inference.is_matrix || tiling.tile(0) <= 1)))) break;
  }
  if (best_fitness == 0 && interface.body) {
    auto unusual = block_of_whole_warps(inference, kernel);
    if (!unusual) return {shape_text(best), "no usual block fits the kernel's indexing", true};
    best = *unusual;
  }
  return {shape_text(best), best == candidates[0] ? "" : "it fits the kernel's tile"};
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
  for (size_t axis = 0; axis < 3; ++axis) {
    if (!interface.reads_block.at(axis)) continue;
    int64_t odd_part = block.at(axis) >> std::countr_zero(static_cast<uint64_t>(block.at(axis)));
    if (auto checked = checked_blocks(inference, kernel, axis, inference.probe_size() * odd_part)) {
      guess.value[axis] = checked->text;
      inference.any_checks_index = guess.checks_some_index = true;
    } else {
      int64_t tile = Tiling(inference, kernel, block).tile(axis);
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
