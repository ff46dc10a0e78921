#include "engine/gpu/large_buffers.hpp"

#include "base/bytes.hpp"

namespace ptxlab::gpu {
namespace {

constexpr uint64_t part_bytes = 16 << 20;
// Two parts of each side.
constexpr uint64_t staging_bytes = 4 * part_bytes;

}  // namespace

LargeBuffers::LargeBuffers(Context& context, const Workload& workload, const RunOptions& options)
    : context_(context), workload_(workload), options_(options) {
  constexpr uint64_t most_small_bytes = 1 << 20;
  if (options.turn != Turn::second) context.held_buffers().clear();
  if (options.turn == Turn::alone || total_bytes(workload) > context.info().memory_bytes / 8) return;
  size_t count = workload.buffers.size();
  for (size_t index = 0; index < count; ++index)
    if (const Buffer& buffer = workload.buffers[index];
        buffer.size > most_small_bytes && !buffer.is_variable && buffer.pointers.empty())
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
  if (context_.held_buffers().contains(index)) return against_held(index, start);
  BufferResult result;
  if (start == 0) return result;
  context_.upload(buffer, spare, starts);
  result.changed = differs(start, spare, buffer.size);
  result.is_held = result.changed && options_.turn == Turn::first;
  if (result.is_held) {
    BoundOperation copy = BoundCopy{spare, start, buffer.size};
    context_.enqueue(copy);
    context_.held_buffers().try_emplace(index);
  } else if (result.changed) {
    result.content = context_.download(start, buffer.size);
  }
  return result;
}

BufferResult LargeBuffers::against_held(size_t index, uint64_t start) {
  const Buffer& buffer = workload_.buffers[index];
  uint64_t held = spares_.at(index);
  if (start == 0) return {.first_content = context_.download(held, buffer.size)};
  if (!differs(start, held, buffer.size)) return {.changed = true, .is_held = true};
  std::optional<Scalar> type = type_to_survey(buffer);
  if (type && options_.surveys_only_failures && is_finite(start, buffer.size, *type))
    return {.changed = true, .is_held = true};
  if (!type)
    return {.changed = true,
            .content = context_.download(start, buffer.size),
            .first_content = context_.download(held, buffer.size)};
  uint64_t head = std::min(buffer.size, std::max(start_bytes, buffer.element.size));
  Surveyor surveyor(buffer, options_.tolerance,
                    {scale_of_start(buffer.element, context_.download(held, head), context_.download(start, head)),
                     mean_size_of_held(index, *type)});
  struct Part {
    uint64_t offset = 0;
    uint64_t size = 0;
    char* room = nullptr;  // for both sides
  };
  std::vector<Part> parts;
  for (uint64_t offset = 0; offset < buffer.size; offset += part_bytes)
    if (uint64_t size = std::min(part_bytes, buffer.size - offset); differs(start + offset, held + offset, size))
      parts.push_back({offset, size, context_.staging_area(staging_bytes) + parts.size() % 2 * 2 * part_bytes});
  auto fetch = [&](const Part& part) {
    CUDA_CHECKED(cuMemcpyDtoHAsync, part.room, held + part.offset, part.size, context_.stream());
    CUDA_CHECKED(cuMemcpyDtoHAsync, part.room + part.size, start + part.offset, part.size, context_.stream());
  };
  fetch(parts.at(0));
  for (size_t next = 1; const auto& [offset, size, room] : parts) {
    context_.wait();
    // One part travels while the last is read.
    if (next < parts.size()) fetch(parts[next++]);
    surveyor.add(offset, {room, size}, {room + size, size});
  }
  return {.changed = true, .is_held = true, .survey = surveyor.finish()};
}

double LargeBuffers::mean_size_of_held(size_t index, Scalar type) {
  std::optional<double>& mean = context_.held_buffers().at(index);
  if (mean || !is_float(type)) return mean.value_or(0);
  const uint64_t bytes = workload_.buffers[index].size;
  char* room = context_.staging_area(staging_bytes);
  long double sum = 0;
  for (uint64_t offset = 0; offset < bytes; offset += staging_bytes) {
    uint64_t size = std::min(staging_bytes, bytes - offset);
    CUDA_CHECKED(cuMemcpyDtoHAsync, room, spares_.at(index) + offset, size, context_.stream());
    context_.wait();
    sum += sum_of_sizes(type, {room, size});
  }
  return mean.emplace(static_cast<double>(sum * size_of(type) / bytes));
}

bool LargeBuffers::differs(uint64_t first, uint64_t second, uint64_t size) {
  return sets_flag("flag_difference", {first, second, size});
}

// The exponent of any float lies in its last two bytes.
bool LargeBuffers::is_finite(uint64_t start, uint64_t size, Scalar type) {
  if (!is_float(type)) return true;
  const uint64_t step = size_of(type);
  const uint64_t exponent = infinity(format_of(type)) >> 8 * (step - 2);
  return !sets_flag("flag_ones", {start + step - 2, exponent << 32 | step, size / step});
}

bool LargeBuffers::sets_flag(const char* helper, const std::array<uint64_t, 3>& parameters) {
  BoundLaunch launch{context_.helper(helper), {8 * int64_t{context_.info().multiprocessors}, 1, 1}, {256, 1, 1}};
  for (uint64_t parameter : parameters) append_raw(launch.parameters, parameter);
  append_raw(launch.parameters, flag_);
  BoundOperation operation = std::move(launch);
  context_.fill(flag_, sizeof(uint32_t), {'\0'});
  context_.enqueue(operation);
  return context_.download(flag_, 1)[0] != 0;
}

}  // namespace ptxlab::gpu
