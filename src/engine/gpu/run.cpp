#include "base/bytes.hpp"
#include "base/parallel.hpp"
#include "engine/gpu/large_buffers.hpp"

namespace ptxlab::gpu {
namespace {

// Enough for any vector or matrix access; cudaMalloc's 256 would leave more room to overrun unseen.
constexpr uint64_t tight_alignment = 32;
constexpr uint64_t canary_bytes = 4096;
constexpr char canary = '\xcd';

// The mapped bytes on either side of a buffer, which are filled with a known value and checked afterwards.
struct Canaries {
  uint64_t before = 0;
  uint64_t after = 0;
};

class Run {
 public:
  Run(Context& context, const Workload& workload, const Side& side, const RunOptions& options)
      : context_(context),
        workload_(workload),
        side_(side),
        options_(options),
        large_(context, workload, options),
        starts_(workload.buffers.size()) {
    for (size_t buffer : buffers_reached(workload, side)) place(buffer);
    for (const auto& [buffer, canaries] : placed_) context.upload(workload.buffers[buffer], starts_[buffer], starts_);
    context.set_variables(workload, side, starts_);
  }

  RunResult finish() {
    RunResult result{std::vector<BufferResult>(workload_.buffers.size())};
    for (size_t index = 0; index < side_.operations.size(); ++index) {
      try {
        perform(side_.operations[index], result);
      } catch (FaultError& error) {
        error.fault.operation = index;
        throw;
      }
    }
    if (const auto& window = options_.window) {
      result.buffers.at(window->buffer) = {true,
                                           context_.download(starts_[window->buffer] + window->offset, window->size)};
    } else if (options_.wants_contents) {
      large_.collect(starts_, result);
      for (const auto& [buffer, canaries] : placed_)
        if (!large_.has(buffer)) result.buffers[buffer] = collect(buffer, workload_.buffers[buffer].initial_content());
      for (const auto& variable : side_.variables)
        result.buffers[variable.buffer] = collect(variable.buffer, context_.initial_content(workload_, variable));
    }
    for (size_t buffer = 0; buffer < starts_.size(); ++buffer) result.buffers[buffer].address = starts_[buffer];
    return result;
  }

 private:
  void place(size_t buffer) {
    uint64_t size = workload_.buffers[buffer].size;
    uint64_t padded = round_up(size, tight_alignment);
    uint64_t margin = options_.margins.empty() ? 0 : options_.margins.at(buffer);
    const GuardedMemory& memory = context_.pool().take(buffer, padded + 2 * margin);
    uint64_t start = options_.guard == Guard::after ? memory.end() - margin - padded : memory.begin() + margin;
    Canaries canaries;
    if (margin == 0)
      canaries = {std::min<uint64_t>(canary_bytes, start - memory.begin()),
                  std::min<uint64_t>(canary_bytes, memory.end() - start - size)};
    context_.fill(start - canaries.before, canaries.before + size + canaries.after, {canary});
    starts_[buffer] = start;
    placed_[buffer] = canaries;
  }

  // Each operation is waited for, so that a fault is put down to the right one.
  void perform(const Operation& operation, RunResult& result) {
    BoundOperation bound = context_.bind(operation, starts_);
    Stopwatch queueing;
    auto start = context_.record_event();
    context_.enqueue(bound);
    auto stop = context_.record_event();
    result.queueing_seconds += queueing.seconds();
    context_.wait();
    for (const auto& [buffer, canaries] : placed_) {
      const Buffer& own = workload_.buffers[buffer];
      check_canaries(own, starts_[buffer] - canaries.before, canaries.before, "writes before the start of");
      check_canaries(own, starts_[buffer] + own.size, canaries.after, "writes past the end of");
    }
    result.seconds += Context::seconds_between(start.get(), stop.get());
  }

  void check_canaries(const Buffer& buffer, uint64_t address, uint64_t size, const char* what) const {
    if (context_.download(address, size).find_first_not_of(canary) != std::string::npos)
      throw FaultError({Fault::Kind::overrun, what, buffer.name});
  }

  BufferResult collect(size_t index, std::string before) const {
    const Buffer& buffer = workload_.buffers[index];
    set_pointers(before, buffer.pointers, starts_);
    std::string content = context_.download(starts_[index], before.size());
    bool changed = content != before;
    if (!changed && !buffer.is_variable && buffer.pointers.empty()) return {};
    return {changed, std::move(content)};
  }

  Context& context_;
  const Workload& workload_;
  const Side& side_;
  const RunOptions& options_;
  LargeBuffers large_;
  std::vector<uint64_t> starts_;  // by buffer
  std::map<size_t, Canaries> placed_;
};

}  // namespace

RunResult run_side(Context& context, const Workload& workload, size_t side, const RunOptions& options) {
  if (const auto& fault = workload.sides.at(side).host.fault) throw FaultError(*fault);
  context.pool().give_all_back();
  return Run(context, workload, workload.sides.at(side), options).finish();
}

}  // namespace ptxlab::gpu
