#include "workload/capture/graph_memory.hpp"

#include "base/error.hpp"

namespace ptxlab::capture {

void GraphMemory::allocate(Range range) { allocated_.push_back(range); }

bool GraphMemory::is_of_graph(uint64_t address) const {
  return std::ranges::any_of(allocated_, [&](Range range) { return address - range.address < range.size; });
}

std::string_view GraphMemory::read(Range range) {
  if (is_of_graph(range.address))
    last_read_.assign(range.size, '\0');
  else
    last_read_ = process_.read(range);
  auto next = written_.upper_bound(range.address);
  if (next != written_.begin()) --next;
  for (; next != written_.end() && next->first < range.end(); ++next) {
    uint64_t start = std::max(next->first, range.address);
    if (start - next->first < next->second.size())
      next->second.copy(&last_read_[start - range.address], range.end() - start, start - next->first);
  }
  return last_read_;
}

void GraphMemory::write(uint64_t address, std::string_view bytes) {
  while (!bytes.empty()) {
    auto after = written_.upper_bound(address);
    auto before = after == written_.begin() ? written_.end() : std::prev(after);
    uint64_t count = 0;
    if (before != written_.end() && address - before->first < before->second.size()) {
      count = bytes.copy(&before->second[address - before->first], before->first + before->second.size() - address);
    } else {
      count = after == written_.end() ? bytes.size() : std::min(bytes.size(), after->first - address);
      written_[address] = bytes.substr(0, count);
    }
    address += count;
    bytes.remove_prefix(count);
  }
}

void GraphMemory::run(const recorder::KernelStep& step, const load::Kernel& kernel, const std::vector<Region>& regions,
                      Device& gpu) {
  load::RecordedLaunch launch = launch_of(step, kernel);
  Strings contents;
  for (const Region& region : regions) {
    launch.memory.push_back(region.memory);
    contents.push_back(read_whole(region.range));
  }
  Workload workload = workload_of(device_kernel(kernel), launch, step.parameters, std::move(contents));
  auto outcome = gpu.run(workload, 0, {});
  if (outcome.fault) throw Error("{}, which fails when it is run alone: {}", kernel.name.bare, outcome.fault->message);
  for (size_t index = 0; index < regions.size(); ++index) {
    if (!outcome.value.buffers[index].changed) continue;
    const std::string& before = workload.buffers[index].pattern;
    std::string after = Replayed(workload, outcome.value, addresses_of(launch)).content(index);
    auto first = static_cast<size_t>(std::ranges::mismatch(before, after).in1 - before.begin());
    auto end = static_cast<size_t>(before.rend() - std::mismatch(before.rbegin(), before.rend(), after.rbegin()).first);
    if (first < end) write(regions[index].range.address + first, std::string_view(after).substr(first, end - first));
  }
}

bool GraphMemory::is_as_in_program() {
  return std::ranges::all_of(written_, [&](const auto& entry) {
    return is_of_graph(entry.first) || process_.read_whole({entry.first, entry.second.size()}) == entry.second;
  });
}

}  // namespace ptxlab::capture
