#include "engine/gpu/large_buffers.hpp"

#include "base/bytes.hpp"

namespace ptxlab::gpu {

LargeBuffers::LargeBuffers(Context& context, const Workload& workload, Turn turn)
    : context_(context), workload_(workload), turn_(turn), held_(std::exchange(context.held_buffers(), {})) {
  constexpr uint64_t least_bytes = 16 << 20;
  if (turn != Turn::second) held_.clear();
  if (turn == Turn::alone || total_bytes(workload) > context.info().memory_bytes / 8) return;
  size_t count = workload.buffers.size();
  for (size_t index = 0; index < count; ++index)
    if (const Buffer& buffer = workload.buffers[index];
        buffer.size >= least_bytes && !buffer.is_variable && buffer.pointers.empty())
      spares_[index] = context.pool().take(count + index, buffer.size).begin();
  if (!spares_.empty()) flag_ = context.pool().take(2 * count, sizeof(uint32_t)).begin();
}

void LargeBuffers::collect(const std::vector<uint64_t>& starts, RunResult& result) {
  for (const auto& [index, spare] : spares_) result.buffers[index] = collect(index, starts);
}

BufferResult LargeBuffers::collect(size_t index, const std::vector<uint64_t>& starts) {
  const Buffer& buffer = workload_.buffers[index];
  uint64_t start = starts[index];
  uint64_t spare = spares_.at(index);
  BufferResult result;
  if (held_.contains(index)) {
    if (start != 0 && !differs(start, spare, buffer.size)) return {.changed = true, .is_held = true};
    result.first_content = context_.download(spare, buffer.size);
  }
  if (start == 0) return result;
  context_.upload(buffer, spare, starts);
  result.changed = differs(start, spare, buffer.size);
  result.is_held = result.changed && turn_ == Turn::first;
  if (result.is_held) {
    BoundOperation copy = BoundCopy{spare, start, buffer.size};
    context_.enqueue(copy);
    context_.held_buffers().insert(index);
  } else if (result.changed) {
    result.content = context_.download(start, buffer.size);
  }
  return result;
}

bool LargeBuffers::differs(uint64_t first, uint64_t second, uint64_t size) {
  BoundLaunch launch{
      context_.helper("flag_difference"), {8 * int64_t{context_.info().multiprocessors}, 1, 1}, {256, 1, 1}};
  for (uint64_t parameter : {first, second, size, flag_}) append_raw(launch.parameters, parameter);
  BoundOperation operation = std::move(launch);
  context_.fill(flag_, sizeof(uint32_t), {'\0'});
  context_.enqueue(operation);
  return context_.download(flag_, 1)[0] != 0;
}

}  // namespace ptxlab::gpu
