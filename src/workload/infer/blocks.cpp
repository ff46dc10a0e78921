// Guesses a kernel's block, by trying the shapes that it may have been written for.
#include "workload/infer/blocks.hpp"

#include <set>

#include "workload/infer/tiling.hpp"

namespace ptxlab::infer {
namespace {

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

constexpr int64_t widest_halo = 16;

// The bytes of each shared array whose size is in the code.
std::vector<int64_t> fixed_shared_sizes(const Inference& inference, size_t kernel) {
  std::vector<int64_t> sizes;
  if (const semantics::Program* program = inference.programs[kernel].program)
    for (const semantics::Object& object : program->objects)
      if (object.space == semantics::Space::shared && object.size > 0)
        sizes.push_back(static_cast<int64_t>(object.size));
  return sizes;
}

// A stencil may have a thread for each element of its shared tile, which is its own tile and a halo.
std::vector<Shape> blocks_with_halo(const Inference& inference, size_t kernel) {
  const KernelInterface& interface = inference.interfaces[kernel];
  const std::vector<int64_t> arrays = fixed_shared_sizes(inference, kernel);
  if (arrays.empty()) return {};
  auto fills_an_array = [&](int64_t threads) {
    return std::ranges::any_of(arrays, [&](int64_t bytes) {
      return bytes % threads == 0 && bytes / threads <= 16 &&
             std::has_single_bit(static_cast<uint64_t>(bytes / threads));
    });
  };
  size_t axes = interface.reads_thread[2] ? 3 : interface.reads_thread[1] ? 2 : 1;
  Tiling usual(inference, kernel, block_candidates(interface)[0]);
  if (usual.tile(0) <= 1) return {};
  std::vector<Shape> shapes;
  for (int64_t halo = 2; halo <= widest_halo; halo += 2) {
    Shape shape = {1, 1, 1};
    for (size_t axis = 0; axis < axes; ++axis) shape.at(axis) = usual.tile(axis) + halo;
    if (volume(shape) <= most_threads(interface) && fills_an_array(volume(shape)) &&
        Tiling(inference, kernel, shape).tile(0) == usual.tile(0))
      shapes.push_back(shape);
  }
  return shapes;
}

// For a kernel that every usual block breaks, and that has its own block in its code, as 100 threads with a halo have.
// If a thread fewer would do as well, the array is likelier to be too small for a usual block; and an odd
// number is likelier to come from an index that is off by one.
std::optional<Shape> only_block_that_fits(const Inference& inference, size_t kernel) {
  const KernelInterface& interface = inference.interfaces[kernel];
  // Only a tile shows the other side of a pair which block would go with this one.
  if (!interface.reads_block[0] || interface.reads_thread[1] || interface.reads_thread[2]) return std::nullopt;
  std::set<int64_t> lengths;
  for (int64_t bytes : fixed_shared_sizes(inference, kernel))
    for (int64_t element : {2, 4, 8})
      for (int64_t halo = 0; halo <= widest_halo; ++halo) lengths.insert(bytes / element - halo);
  auto fitness = [&](int64_t threads) { return Tiling(inference, kernel, {threads, 1, 1}).fitness(); };
  for (int64_t threads : lengths)
    if (threads > 32 && threads % 2 == 0 && threads < most_threads(interface) && fitness(threads) == 1 &&
        fitness(threads - 1) == 0 && fitness(threads + 1) == 0)
      return Shape{threads, 1, 1};
  return std::nullopt;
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

}  // namespace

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
    if (!unusual) unusual = only_block_that_fits(inference, kernel);
    if (!unusual) return {shape_text(best), "no usual block fits the kernel's indexing", true};
    best = *unusual;
  }
  return {shape_text(best), best == candidates[0] ? "" : "it fits the kernel's tile"};
}

}  // namespace ptxlab::infer
