#include <cuda_occupancy.h>

#include "analysis/explain/analysis.hpp"
#include "base/error.hpp"

namespace ptxlab::explain {
namespace {

constexpr int warp = 32;
constexpr int largest_block = 1024;

std::optional<cudaOccDeviceProp> properties_of(binary::Arch arch) {
  // Threads and kilobytes of shared memory on one SM.
  static const std::map<int, std::pair<int, size_t>> limits = {
      {70, {2048, 96}},   {72, {2048, 96}},   {75, {1024, 64}},   {80, {2048, 164}},  {86, {1536, 100}},
      {87, {1536, 164}},  {88, {1536, 100}},  {89, {1536, 100}},  {90, {2048, 228}},  {100, {2048, 228}},
      {101, {1536, 228}}, {103, {2048, 228}}, {110, {1536, 228}}, {120, {1536, 100}}, {121, {1536, 100}}};
  auto found = limits.find(arch.number);
  if (found == limits.end() || arch.is_ptx) return std::nullopt;
  cudaOccDeviceProp properties;
  properties.computeMajor = arch.number / 10;
  properties.computeMinor = arch.number % 10;
  properties.maxThreadsPerBlock = largest_block;
  properties.maxThreadsPerMultiprocessor = found->second.first;
  properties.regsPerBlock = properties.regsPerMultiprocessor = 65536;
  properties.warpSize = warp;
  properties.numSms = 1;
  properties.sharedMemPerBlock = size_t{48} << 10;
  properties.sharedMemPerMultiprocessor = found->second.second << 10;
  properties.reservedSharedMemPerBlock = arch.number >= 80 ? 1024 : 0;
  properties.sharedMemPerBlockOptin = properties.sharedMemPerMultiprocessor - properties.reservedSharedMemPerBlock;
  return properties;
}

struct Demand {
  int block = 0;
  int registers = 0;
  int64_t shared_bytes = 0;  // static and dynamic
  int barriers = 0;
};

std::optional<cudaOccResult> calculate(const cudaOccDeviceProp& properties, const Demand& demand) {
  cudaOccFuncAttributes function;
  function.maxThreadsPerBlock = largest_block;
  function.numRegs = demand.registers;
  function.numBlockBarriers = demand.barriers;
  function.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  function.maxDynamicSharedSizeBytes = properties.sharedMemPerBlockOptin;
  cudaOccDeviceState state;
  cudaOccResult result{};
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &function, &state, demand.block,
                                              demand.shared_bytes) != CUDA_OCC_SUCCESS)
    return std::nullopt;
  return result;
}

int warps_in(int block) { return (block + warp - 1) / warp; }

void find_limits(const cudaOccDeviceProp& properties, Demand demand, const cudaOccResult& result,
                 Occupancy& occupancy) {
  int blocks = occupancy.blocks;
  if (occupancy.warps == occupancy.most_warps) return;
  for (auto [limit, name] : {std::pair{result.blockLimitRegs, "registers"},
                             {result.blockLimitSharedMem, "shared memory"},
                             {result.blockLimitWarps, "block size"},
                             {result.blockLimitBlocks, "blocks an SM"},
                             {result.blockLimitBarriers, "barriers"}})
    if (limit == blocks) occupancy.limits.emplace_back(name);
  if (std::min({result.blockLimitWarps, result.blockLimitBlocks, result.blockLimitBarriers}) <= blocks) return;
  Demand smaller = demand;
  while (smaller.registers > 1 && calculate(properties, smaller)->blockLimitRegs <= blocks) --smaller.registers;
  // Shared memory is given out in steps of at least 128 bytes.
  while (smaller.shared_bytes > 0 && calculate(properties, smaller)->blockLimitSharedMem <= blocks)
    smaller.shared_bytes = std::min<int64_t>((smaller.shared_bytes - 1) / 128 * 128,
                                             static_cast<int64_t>(properties.sharedMemPerBlockOptin));
  occupancy.next_warps = calculate(properties, smaller)->activeBlocksPerMultiprocessor * warps_in(demand.block);
  if (smaller.registers < demand.registers) occupancy.registers_to_save = demand.registers - smaller.registers;
  if (smaller.shared_bytes < demand.shared_bytes)
    occupancy.shared_bytes_to_save = demand.shared_bytes - smaller.shared_bytes;
}

}  // namespace

std::optional<Occupancy> occupancy_of(binary::Arch arch, const load::Resources& resources, int block,
                                      int64_t dynamic_shared_bytes) {
  auto properties = properties_of(arch);
  Demand demand{warp, static_cast<int>(resources.registers), resources.shared_bytes + dynamic_shared_bytes,
                static_cast<int>(resources.barriers)};
  if (!properties || !calculate(*properties, demand)) return std::nullopt;
  int bound = static_cast<int>(resources.max_threads > 0 ? std::min<int64_t>(resources.max_threads, largest_block)
                                                         : largest_block);
  Occupancy occupancy{.block = block,
                      .block_reason = "as given",
                      .dynamic_shared_bytes = dynamic_shared_bytes,
                      .most_warps = properties->maxThreadsPerMultiprocessor / warp};
  for (demand.block = warp; demand.block <= bound; demand.block += warp)
    occupancy.curve.push_back(
        {demand.block, calculate(*properties, demand)->activeBlocksPerMultiprocessor * warps_in(demand.block)});
  if (block == 0 && resources.max_threads > 0) {
    occupancy.block = bound;
    occupancy.block_reason = "its launch bound";
  } else if (block == 0) {
    // Of equally good sizes, the one nearest to the usual 256.
    occupancy.block = std::ranges::max(occupancy.curve, {}, [](const OccupancyPoint& point) {
                        return std::pair(point.warps, -std::abs(point.block - 256));
                      }).block;
    occupancy.block_reason = "the best size";
  }
  demand.block = occupancy.block;
  if (demand.block > bound) {
    occupancy.limits = {"its launch bound"};
    return occupancy;
  }
  cudaOccResult result = *calculate(*properties, demand);
  occupancy.blocks = result.activeBlocksPerMultiprocessor;
  occupancy.warps = occupancy.blocks * warps_in(demand.block);
  find_limits(*properties, demand, result, occupancy);
  return occupancy;
}

Strings breaches(const Budget& budget, binary::Arch arch, const load::Resources& resources) {
  Strings found;
  auto check = [&](std::optional<int64_t> limit, int64_t used, const char* what) {
    if (limit && used > *limit) found.push_back(sformat("{} {}, over the budget of {}", used, what, *limit));
  };
  check(budget.registers, resources.registers, "registers");
  check(budget.spills, resources.spill_bytes(), "bytes of spills");
  check(budget.stack, resources.stack_bytes, "bytes of stack");
  check(budget.shared, resources.shared_bytes, "bytes of shared memory");
  if (budget.spills && !resources.spill_store_bytes)
    found.emplace_back("it has a stack, and a cubin from before CUDA 13 does not say whether that holds spills");
  if (!budget.occupancy) return found;
  auto occupancy = occupancy_of(arch, resources, budget.block);
  if (!occupancy)
    found.push_back("its occupancy on " + arch.name() + " is not known");
  else if (occupancy->fraction() < *budget.occupancy - 1e-9)
    found.push_back(sformat("{:.3g}% occupancy, under the budget of {:.3g}%", 100 * occupancy->fraction(),
                            100 * *budget.occupancy));
  return found;
}

}  // namespace ptxlab::explain
