#include "workload/host/recorder.hpp"

#include <ranges>

#include "workload/replay.hpp"

namespace ptxlab::host {
namespace {

// The parameters, with nothing left of a pointer but its alignment and which others share its allocation.
std::string kind_of(std::string parameters, const Runtime& runtime) {
  auto pointers = find_pointers(parameters, [&](uint64_t value) { return runtime.locate(value); });
  for (const Pointer& pointer : pointers) {
    auto first =
        std::ranges::find(pointers, pointer.target.buffer, [](const Pointer& each) { return each.target.buffer; });
    write_scalar(parameters, pointer.position, Scalar::u64, 16 * first->position + pointer.target.offset % 16);
  }
  return parameters;
}

}  // namespace

size_t Recorder::module_number(const load::Module& module) {
  auto [known, is_new] = modules_.try_emplace(&module);
  if (is_new) known->second = record_compiled(module, writer_, tools_);
  return known->second;
}

void Recorder::record(const Launch& launch, Runtime& runtime, const ContentOf& content_of) {
  const load::Kernel& kernel = program_.kernels()[program_.number_of(launch.kernel)];
  if (!kernel.name.matches_any(selection_.kernels)) return;
  constexpr size_t most_of_a_shape = 4;
  auto& [launches, kept] = shapes_[{launch.kernel, launch.grid, launch.block, launch.cluster, launch.shared_bytes}];
  if (++launches <= selection_.skip) return;
  std::string kind = kind_of(launch.parameters, runtime);
  if (launches > selection_.skip + selection_.keep && (kept.contains(kind) || kept.size() >= most_of_a_shape)) {
    writer_.count_again(kept.contains(kind) ? kept[kind] : std::ranges::max(kept | std::views::values));
    return;
  }
  std::vector<size_t> reached = runtime.variables_used_by(launch.kernel);
  std::set<size_t> seen(reached.begin(), reached.end());
  auto follow = [&](std::string_view bytes) {
    for (const Pointer& pointer : find_pointers(bytes, [&](uint64_t value) { return runtime.locate(value); }))
      if (seen.insert(pointer.target.buffer).second) reached.push_back(pointer.target.buffer);
  };
  follow(launch.parameters);
  load::RecordedLaunch recorded{.module = module_number(*kernel.module),
                                .symbol = kernel.name.symbol,
                                .grid = launch.grid,
                                .block = launch.block,
                                .shared_bytes = launch.shared_bytes,
                                .parameters = writer_.store(launch.parameters),
                                .place = runtime.place(),
                                .count = kept.empty() ? launches : 1};
  recorded.cluster = launch.cluster;
  recorded.is_cooperative = launch.is_cooperative;
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is read.
  for (size_t next = 0; next < reached.size(); ++next) {
    const Allocation& allocation = runtime.allocation(reached[next]);
    std::string_view content = content_of(reached[next]);
    follow(content);
    recorded.memory.push_back(
        {allocation.name, allocation.address, writer_.store(content), allocation.symbol, allocation.is_known_to_host});
  }
  kept[kind] = writer_.add(recorded);
}

}  // namespace ptxlab::host
