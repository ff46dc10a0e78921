// A kernel that scans or reverses the elements of each block gives other results in another block. If it reads
// `blockDim`, only the other kernel shows which block it is meant for. Where the shares are equal already, as with a
// block for each row, or all go into one sum, the block should not matter, and a smaller one could hide a bug.
#include "workload/infer/inference.hpp"

namespace ptxlab::infer {
namespace {

bool has_output_by_element(const Inference& inference) {
  for (size_t index = 0; index < inference.plan.arguments.size(); ++index) {
    const Argument& argument = inference.plan.arguments[index];
    if (argument.is_written && mentions(argument.count, "n") && !inference.notes[index].usage.has(indexed_by_data))
      return true;
  }
  return false;
}

// The block with a thread for each element of a tile; empty if there can be none.
Strings block_filling(const Shape& tile) {
  Strings block;
  int64_t threads = 1;
  for (int64_t length : tile) {
    if (length == 0) break;
    if (length > 1024) return {};
    block.push_back(std::to_string(length));
    threads *= length;
  }
  return threads >= 8 && threads <= 1024 ? block : Strings{};
}

void add_rival(const Inference& inference, size_t kernel, const Strings& own, const Strings& others,
               std::vector<Overturn>& rivals) {
  const auto& kernels = inference.plan.kernels;
  std::vector<Strings> blocks(2, others);
  blocks[kernel] = own;
  bool is_listed = blocks[0] == kernels[0].block && blocks[1] == kernels[1].block;
  if (own.empty() || is_listed ||
      std::ranges::any_of(rivals, [&](const Overturn& rival) { return rival.presets.blocks == blocks; }))
    return;
  auto option = [&](size_t side) { return sformat("--block '{}={}'", kernels[side].name, join(blocks[side], ",")); };
  rivals.push_back({.description = own == others ? "--block " + join(own, ",") : option(0) + " " + option(1),
                    .options = inference.options,
                    .presets = {.blocks = blocks, .size_step = inference.plan.size_step}});
}

}  // namespace

std::vector<Overturn> rivals_of(const Inference& inference) {
  if (!inference.is_traced_pair() || !has_output_by_element(inference)) return {};
  const Plan& plan = inference.plan;
  std::array tiles = {tile_of(inference, 0), tile_of(inference, 1)};
  auto adapts = [&](size_t kernel) { return plan.program(kernel).reads(semantics::slots::block_size); };
  // No block that is guessed fills a tile of 100, or of 16.
  std::array<Strings, 2> own_blocks;
  for (size_t kernel : {0, 1}) {
    int64_t tile = tiles.at(kernel)[0];
    Strings filling = plan.kernels[kernel].block_is_guess && !adapts(kernel) && !inference.is_matrix && tile % 32 != 0
                          ? block_filling(tiles.at(kernel))
                          : Strings{};
    own_blocks.at(kernel) = filling.empty() ? plan.kernels[kernel].block : filling;
  }
  std::vector<Overturn> rivals;
  for (size_t kernel : {0, 1}) {
    if (!plan.kernels[kernel].block_is_guess || !adapts(kernel) || tiles[0] == tiles[1] ||
        !inference.interfaces[1 - kernel].reads_thread[0])
      continue;
    const Strings& others = own_blocks.at(1 - kernel);
    add_rival(inference, kernel, others, others, rivals);
    // Each thread keeps its number of elements.
    Shape block = evaluate_shape(plan.kernels[kernel].block, variables_at(plan, inference.probe_size()));
    Shape share = tiles.at(1 - kernel);
    for (size_t axis = 0; axis < 3; ++axis)
      share.at(axis) /= std::max<int64_t>(tiles.at(kernel).at(axis) / block.at(axis), 1);
    add_rival(inference, kernel, block_filling(share), others, rivals);
  }
  add_rival(inference, 0, own_blocks[0], own_blocks[1], rivals);
  return rivals;
}

}  // namespace ptxlab::infer
