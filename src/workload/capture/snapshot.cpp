#include "workload/capture/snapshot.hpp"

#include <set>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "workload/addresses.hpp"

namespace ptxlab::capture {
namespace {

// Follows pointers through memory, a piece at a time. The pieces of an allocation always start at the same places, so
// that one that has not changed is stored once.
class Reach {
 public:
  Reach(MemorySource& memory, const std::vector<Range>& allocations, uint64_t reach)
      : memory_(memory), allocations_(allocations), reach_(round_up(reach, load::piece_bytes) / load::piece_bytes) {
    for (size_t index = 0; index < allocations.size(); ++index)
      map_.add(index, allocations[index].address, allocations[index].size);
  }

  void follow(std::string_view bytes) {
    std::vector<std::vector<Pointer>> found(round_up(bytes.size(), load::piece_bytes) / load::piece_bytes);
    parallel_for(found.size(), [&](size_t index) {
      found[index] = map_.pointers_in(bytes.substr(index * load::piece_bytes, load::piece_bytes));
    });
    for (const auto& pointers : found)
      for (const Pointer& pointer : pointers) add(pointer.target);
  }

  std::vector<Region> finish() {
    while (!unread_.empty())
      for (const auto& [allocation, range] : ranges_of(std::exchange(unread_, {})))
        memory_.read_in_turn(range, [&](std::string_view bytes) { follow(bytes); });
    std::vector<Region> regions;
    for (const auto& [allocation, range] : ranges_of(pieces_))
      regions.push_back({range,
                         {.name = sformat("buffer {}", regions.size() + 1),
                          .address = range.address,
                          .is_part = range.size != allocations_[allocation].size}});
    return regions;
  }

 private:
  using Pieces = std::set<std::pair<size_t, uint64_t>>;  // an allocation, and a number in it

  void add(const Address& target) {
    uint64_t count = round_up(allocations_[target.buffer].size, load::piece_bytes) / load::piece_bytes;
    uint64_t own = std::min(static_cast<uint64_t>(std::max<int64_t>(target.offset, 0)) / load::piece_bytes, count);
    // Old pointers lie about in a pool, and may lead all through it.
    if (!targets_.emplace(target.buffer, own).second || pieces_.size() > 16 * reach_) return;
    for (uint64_t piece = own - std::min(own, reach_); piece < std::min(count, own + reach_ + 1); ++piece)
      if (pieces_.emplace(target.buffer, piece).second) unread_.emplace(target.buffer, piece);
  }

  std::vector<std::pair<size_t, Range>> ranges_of(const Pieces& pieces) const {
    std::vector<std::pair<size_t, Range>> ranges;
    for (auto [index, piece] : pieces) {
      uint64_t start = allocations_[index].address + piece * load::piece_bytes;
      if (ranges.empty() || ranges.back().first != index || ranges.back().second.end() != start)
        ranges.push_back({index, {start, 0}});
      ranges.back().second.size += std::min(load::piece_bytes, allocations_[index].end() - start);
    }
    return ranges;
  }

  MemorySource& memory_;
  const std::vector<Range>& allocations_;
  uint64_t reach_;  // in pieces
  AddressMap map_;
  Pieces targets_;
  Pieces pieces_;
  Pieces unread_;
};

}  // namespace

std::vector<Region> regions_reached(const recorder::KernelStep& step, const ProgramModule& module, Process& process,
                                    MemorySource& memory, const std::vector<Range>& allocations, uint64_t reach) {
  Reach reached(memory, allocations, reach);
  reached.follow(step.parameters);
  std::vector<Region> variables;
  for (const std::string& symbol : module.variables()) {
    recorder::Answer answer =
        process.ask({.kind = recorder::Question::Kind::variable, .function = step.function, .symbol = symbol});
    if (answer.variable.size == 0) continue;
    variables.push_back({answer.variable,
                         {.name = binary::KernelName(symbol).demangled,
                          .address = answer.variable.address,
                          .symbol = symbol,
                          .is_known_to_host = answer.is_known_to_host}});
    if (answer.variable.size >= sizeof(uint64_t))
      memory.read_in_turn(answer.variable, [&](std::string_view bytes) { reached.follow(bytes); });
  }
  std::vector<Region> regions = reached.finish();
  regions.insert(regions.end(), variables.begin(), variables.end());
  return regions;
}

load::RecordedLaunch launch_of(const recorder::KernelStep& step, const load::Kernel& kernel) {
  load::RecordedLaunch launch{.symbol = step.symbol,
                              .grid = step.grid,
                              .block = step.block,
                              .shared_bytes = step.shared_bytes,
                              .cluster = step.cluster,
                              .is_cooperative = step.is_cooperative};
  for (size_t axis = 0; axis < 3 && kernel.function->grid_counts_clusters; ++axis)
    launch.grid.at(axis) *= kernel.function->cluster.at(axis);
  return launch;
}

std::vector<uint64_t> addresses_of(const load::RecordedLaunch& launch) {
  std::vector<uint64_t> addresses(launch.memory.size());
  std::ranges::transform(launch.memory, addresses.begin(), &load::RecordedMemory::address);
  return addresses;
}

Workload workload_of(const KernelRef& kernel, const load::RecordedLaunch& launch, std::string parameters,
                     Strings contents) {
  Workload workload{.sides = {{launch.symbol}}};
  AddressMap map;
  for (size_t index = 0; index < contents.size(); ++index) {
    const load::RecordedMemory& memory = launch.memory.at(index);
    if (memory.symbol.empty())
      map.add(index, memory.address, contents[index].size());
    else
      workload.sides[0].variables.push_back({index, kernel->module, memory.symbol});
    workload.buffers.push_back({.name = memory.name,
                                .size = contents[index].size(),
                                .pattern = std::move(contents[index]),
                                .is_variable = !memory.symbol.empty()});
  }
  for (Buffer& buffer : workload.buffers) buffer.pointers = map.pointers_in(buffer.pattern);
  Launch again = launch_as_recorded(kernel, launch, std::move(parameters));
  again.pointers = map.pointers_in(again.parameters);
  workload.sides[0].operations = {again};
  return workload;
}

}  // namespace ptxlab::capture
