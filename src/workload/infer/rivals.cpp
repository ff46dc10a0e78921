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
  return threads >= 32 && threads <= 1024 ? block : Strings{};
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
                    .presets = {.blocks = blocks}});
}

}  // namespace

std::vector<Overturn> rivals_of(const Inference& inference) {
  if (!inference.is_traced_pair() || !has_output_by_element(inference)) return {};
  const Plan& plan = inference.plan;
  std::array tiles = {tile_of(inference, 0), tile_of(inference, 1)};
  if (tiles[0] == tiles[1]) return {};
  std::vector<Overturn> rivals;
  for (size_t kernel : {0, 1}) {
    const KernelPlan& other = plan.kernels[1 - kernel];
    if (!plan.kernels[kernel].block_is_guess) continue;
    if (!plan.program(kernel).reads(semantics::slots::block_size)) {
      // No block that is guessed fills a tile of 100, or of 24 by 24.
      if (!std::has_single_bit(static_cast<uint64_t>(tiles.at(kernel)[0])))
        add_rival(inference, kernel, block_filling(tiles.at(kernel)), other.block, rivals);
    } else if (inference.interfaces[1 - kernel].reads_thread[0]) {
      Strings filling = block_filling(tiles.at(1 - kernel));
      add_rival(inference, kernel, other.block, other.block, rivals);
      add_rival(inference, kernel, filling, other.block, rivals);
      if (other.block_is_guess) add_rival(inference, kernel, filling, filling, rivals);
    }
  }
  return rivals;
}

}  // namespace ptxlab::infer
