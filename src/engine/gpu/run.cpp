#include "base/bytes.hpp"
#include "engine/gpu/context.hpp"
#include "model/inputs.hpp"

namespace ptxlab::gpu {
namespace {

// Enough for any vector or matrix access; cudaMalloc's 256 would leave more room to overrun unseen.
constexpr uint64_t alignment = 32;
constexpr uint64_t fence_bytes = 4096;
constexpr char fence_byte = '\xcd';

// A buffer with the mapped bytes on either side, which are filled with a known value and checked afterwards.
struct Placement {
  CUdeviceptr address = 0;
  uint64_t before = 0;
  uint64_t after = 0;
};

Placement place(Context& context, const Buffer& buffer, Guard guard) {
  uint64_t padded = round_up(buffer.size, alignment);
  const GuardedMemory& memory = context.pool().take(padded + 2 * buffer.margin);
  Placement placement{guard == Guard::after ? memory.end() - buffer.margin - padded : memory.begin() + buffer.margin};
  if (buffer.margin == 0) {
    placement.before = std::min<uint64_t>(fence_bytes, placement.address - memory.begin());
    placement.after = std::min<uint64_t>(fence_bytes, memory.end() - placement.address - buffer.size);
  }
  context.fill(placement.address - placement.before, placement.before + buffer.size + placement.after, {fence_byte});
  context.fill(placement.address, buffer.size, buffer.pattern);
  for (const auto& patch : buffer.patches)
    context.fill(placement.address + patch.offset, patch.bytes.size(), patch.bytes);
  return placement;
}

BufferResult collect(const Context& context, const Buffer& buffer, const Placement& placement, bool wants_content) {
  auto check_fence = [&](CUdeviceptr address, uint64_t size, const char* where) {
    if (context.download(address, size).find_first_not_of(fence_byte) != std::string::npos)
      throw Overrun(buffer.name, where);
  };
  check_fence(placement.address - placement.before, placement.before, "writes before the start of");
  check_fence(placement.address + buffer.size, placement.after, "writes past the end of");
  if (!wants_content) return {};
  std::string content = context.download(placement.address, buffer.size);
  if (content == repeat_to(buffer.pattern, buffer.size)) return {};
  return {true, std::move(content)};
}

}  // namespace

RunResult run_once(Context& context, const RunRequest& request) {
  const auto& buffers = request.workload.buffers;
  const auto& launch = request.workload.launches.at(0);
  context.pool().take_all_back();
  std::vector<Placement> placements(buffers.size());
  std::vector<CUdeviceptr> addresses(buffers.size());
  for (const auto& use : launch.uses) {
    if (!use.variable.empty()) continue;
    placements.at(use.buffer) = place(context, buffers.at(use.buffer), request.guard);
    addresses[use.buffer] = placements[use.buffer].address;
  }
  context.set_variables(request.workload, launch);
  BoundLaunch bound = context.bind(launch, addresses);
  auto start = context.record_event();
  context.enqueue(bound);
  auto stop = context.record_event();
  context.wait();

  RunResult result{.buffers = std::vector<BufferResult>(buffers.size()),
                   .seconds = Context::seconds_between(start.get(), stop.get())};
  for (const auto& use : launch.uses) {
    const Buffer& buffer = buffers[use.buffer];
    if (use.variable.empty()) {
      result.buffers[use.buffer] =
          collect(context, buffer, placements[use.buffer], request.wants_contents && !request.window);
      if (request.window && request.window->buffer == use.buffer)
        result.buffers[use.buffer] = {
            true, context.download(addresses[use.buffer] + request.window->offset, request.window->size)};
    } else if (request.wants_contents) {
      const auto& variable = context.variable(launch.module, use.variable);
      std::string content = context.download(variable.address, variable.initial.size());
      bool changed = content != (buffer.pattern.empty() ? variable.initial : repeat_to(buffer.pattern, content.size()));
      result.buffers[use.buffer] = {changed, std::move(content)};
    }
  }
  return result;
}

}  // namespace ptxlab::gpu
