// Streams and events. All work is done by the time that its call returns, so they serve only to tell ptxlab what is
// ordered after what.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <set>

#include "connection.hpp"

// NOLINTNEXTLINE(misc-use-internal-linkage): the toolkit declares it.
struct CUevent_st {
  uint64_t number = 0;
  std::chrono::steady_clock::time_point recorded;
};

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the toolkit declares these calls.
namespace ptxlab::runtime {
namespace {

// Past cudaStreamLegacy and cudaStreamPerThread.
constexpr uint64_t first_stream_handle = 0x1000;

using NonBlockingStreams = std::set<uint64_t>;

cudaError_t print_and_finish(const Answer& finished) {
  std::fwrite(finished.payload.data(), 1, finished.payload.size(), stdout);
  if (finished.values[0] != 0) spoil_context(cudaErrorAssert);
  return finish_with();
}

}  // namespace

uint64_t stream_number(cudaStream_t stream) {
  if (number_of(stream) >= first_stream_handle) return number_of(stream) - first_stream_handle;
  if (stream != cudaStreamPerThread) return default_stream;
  thread_local const uint64_t own = ask(Call::create_stream, {1}).values[0];
  return own;
}

bool is_blocking(uint64_t stream) { return lasting<NonBlockingStreams>().count(stream) == 0; }

extern "C" {

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  auto lock = lock_tables();
  uint64_t number = ask(Call::create_stream, {(flags & cudaStreamNonBlocking) == 0}).values[0];
  if ((flags & cudaStreamNonBlocking) != 0) lasting<NonBlockingStreams>().insert(number);
  *stream = pointer_of<cudaStream_t>(first_stream_handle + number);
  return finish_with();
}
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, cudaStreamDefault); }
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = -5;
  return finish_with();
}

cudaError_t cudaDeviceSynchronize() { return print_and_finish(ask(Call::finish_all)); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (is_capturing(stream)) stop_at("waits for a stream, and so spoils its capture");
  return print_and_finish(ask(Call::finish_stream, {stream_number(stream)}));
}
cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned /*flags*/) {
  callback(stream, cudaStreamSynchronize(stream), data);
  return finish_with();
}
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  if (capture(stream, cudaGraphNodeTypeHost,
              [=](cudaStream_t later) { return cudaLaunchHostFunc(later, function, data); }))
    return finish_with();
  if (is_in_graph() || cudaStreamSynchronize(stream) == cudaSuccess) function(data);
  return finish_with();
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  static std::atomic<uint64_t> count = 0;
  *event = new CUevent_st{count++, {}};
  return finish_with();
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) { return cudaEventCreate(event); }
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return finish_with();
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (!capture_event(stream, event)) ask(Call::record_event, {stream_number(stream), event->number});
  event->recorded = std::chrono::steady_clock::now();
  return finish_with();
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  if (flags != 0 && is_capturing(stream)) stop_at("records an external event in a stream capture");
  return cudaEventRecord(event, stream);
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (capture_wait(stream, event)) return finish_with();
  if (is_capturing(stream)) stop_at("makes a stream capture wait for an event from outside it");
  ask(Call::wait_for_event, {stream_number(stream), event->number});
  return finish_with();
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  if (is_captured(event)) stop_at("waits for an event, and so spoils its capture");
  return print_and_finish(ask(Call::finish_event, {event->number}));
}
cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  // A host function may return its time, which must not count as a difference.
  *milliseconds =
      card().shares_memory ? std::chrono::duration<float, std::milli>(end->recorded - start->recorded).count() : 1;
  return finish_with();
}
}

}  // namespace ptxlab::runtime
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
