#include "app/python/watcher.hpp"

#include "base/error.hpp"
#include "recorder/recorder.hpp"

namespace ptxlab::python {
namespace {

// CUPTI calls back with no word of who asked, and serves one tool a process anyway.
struct Watching {
  std::atomic<const calls::Watcher::OnLaunch*> on_launch = nullptr;
  std::string failure;
  std::mutex mutex;
  std::vector<std::pair<uint64_t, uint64_t>> busy;  // from and to, in nanoseconds
  calls::DeviceWork work;
} watching;

// Its one tally always asks to be told.
recorder::SharedMemory& shared_memory() {
  static auto* const only = static_cast<recorder::SharedMemory*>(std::calloc(1, sizeof(recorder::SharedMemory)));
  return *only;
}

class ThisProcess : public capture::Process {
 public:
  ThisProcess() : Process(shared_memory()) {}
  recorder::Answer ask(const recorder::Question& question) override {
    return recorder::answer(question, shared_memory());
  }
};

constexpr std::array measured_kinds = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                       CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};

// Every version of those records starts so.
struct ActivityStart {
  CUpti_ActivityKind kind;
  uint32_t details;
  uint64_t bytes;  // of a copy or a fill
  uint64_t start;
  uint64_t end;
};

void give_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *size = 64 << 10;
  *buffer = static_cast<uint8_t*>(std::malloc(*size));
  *most_records = 0;
}

void take_buffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/, size_t used) {
  std::scoped_lock lock(watching.mutex);
  for (CUpti_Activity* record = nullptr;
       RECORDER_CUPTI(cuptiActivityGetNextRecord)(buffer, used, &record) == CUPTI_SUCCESS;) {
    if (std::ranges::count(measured_kinds, record->kind) == 0) continue;
    ActivityStart activity{};
    std::memcpy(&activity, record, sizeof activity);
    bool is_kernel = activity.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    ++(is_kernel ? watching.work.kernels : watching.work.transfers);
    if (!is_kernel) watching.work.transferred_bytes += activity.bytes;
    watching.busy.emplace_back(activity.start, activity.end);
  }
  std::free(buffer);
}

// Of all that the GPU has finished since the last time.
calls::DeviceWork collect() {
  RECORDER_CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  std::scoped_lock lock(watching.mutex);
  calls::DeviceWork work = std::exchange(watching.work, {});
  std::ranges::sort(watching.busy);
  for (uint64_t reached = 0; auto [start, end] : std::exchange(watching.busy, {})) {
    if (end > std::max(start, reached)) work.seconds += 1e-9 * static_cast<double>(end - std::max(start, reached));
    reached = std::max(reached, end);
  }
  return work;
}

}  // namespace

void CuptiWatcher::start() {
  try {
    recorder::subscribe(cupti_path_);
  } catch (const std::runtime_error& error) {
    throw Error("{}", error.what());
  }
  is_started_ = true;
}

void CuptiWatcher::stop() {
  if (std::exchange(is_started_, false)) recorder::unsubscribe();
}

void CuptiWatcher::watch(const std::function<void()>& call, const OnLaunch& on_launch) {
  watching.on_launch = &on_launch;
  std::shared_ptr<void> ender(nullptr, [](void*) { watching.on_launch = nullptr; });
  call();
  if (!watching.failure.empty()) throw Error("{}", std::exchange(watching.failure, {}));
}

void CuptiWatcher::start_measuring() {
  CUptiResult result = RECORDER_CUPTI(cuptiActivityRegisterCallbacks)(give_buffer, take_buffer);
  for (CUpti_ActivityKind kind : measured_kinds)
    if (result == CUPTI_SUCCESS) result = RECORDER_CUPTI(cuptiActivityEnable)(kind);
  if (result != CUPTI_SUCCESS)
    throw Error("CUPTI cannot time the GPU's work: it gave error {}", static_cast<int>(result));
}

void CuptiWatcher::stop_measuring() {
  for (CUpti_ActivityKind kind : measured_kinds) RECORDER_CUPTI(cuptiActivityDisable)(kind);
  collect();
}

calls::DeviceWork CuptiWatcher::measure(const std::function<void()>& call) {
  collect();
  call();
  return collect();
}

}  // namespace ptxlab::python

// The recorder's conversation, with no socket between.
namespace ptxlab::recorder {

SharedMemory* connection() { return python::watching.on_launch ? &python::shared_memory() : nullptr; }

Question tell(const Notice& notice) {
  static python::ThisProcess process;
  if (const auto* on_launch = python::watching.on_launch.load()) (*on_launch)(notice, process);
  return {.tallies = {0}};
}

void give_up(const std::string& reason) { python::watching.failure = reason; }

}  // namespace ptxlab::recorder
