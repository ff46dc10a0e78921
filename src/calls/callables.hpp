// Two functions of another language as the sides of a comparison. They run in this process, on their framework's own
// arrays, and all that is known of them is what they leave in those and what they launch.
#pragma once

#include <functional>
#include <memory>

#include "base/scalar.hpp"
#include "workload/capture/process.hpp"

namespace ptxlab::calls {

enum class Fp8 { none, e4m3, e5m2, e4m3_fnuz, e5m2_fnuz };

// A view of an array, which it keeps alive. A complex one has a last axis of two floats.
struct Array {
  std::string name;
  Scalar type = Scalar::u8;
  Fp8 fp8 = Fp8::none;  // the type is then u8
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  // in elements
  uint64_t address = 0;
  bool is_on_gpu = false;
  bool is_writable = true;
  recorder::Range storage;  // all that it is a view of; empty if the framework does not tell
  std::shared_ptr<void> owner;
};

// What both sides are called with at one size.
struct Arguments {
  std::vector<Array> arrays;
  std::string scalars;  // "eps = 1e-05"
  std::shared_ptr<void> owner;
};

// What a call returned. Only on demand is it taken apart, which is no part of the call's time.
using Returned = std::function<std::vector<Array>()>;

// The user's code raised an exception, which this wraps.
struct CallFailure : std::runtime_error {
  CallFailure(const std::string& message, std::exception_ptr cause)
      : runtime_error(message), original(std::move(cause)) {}
  std::exception_ptr original;
};

class Callables {
 public:
  Callables() = default;
  Callables(const Callables&) = delete;
  Callables& operator=(const Callables&) = delete;
  virtual ~Callables() = default;

  // These three throw CallFailure.
  virtual Arguments arguments_at(int64_t n) = 0;
  virtual Returned call(size_t side, const Arguments& arguments) = 0;
  // The reference, or else the baseline, on copies with float64 for every float. It gives those copies as the call left
  // them, and then what it returned.
  virtual std::vector<Array> call_precisely(const Arguments& arguments) = 0;
  // Memory that the next call may be given by its allocator. It is free again once the arrays are gone.
  virtual std::vector<Array> free_memory() = 0;
  // The cubin of a function's handle, where a framework still has it; else empty.
  virtual std::string cubin_of(uint64_t function) = 0;
  // It throws if the user wants to stop. `side` is the one that is about to be called, if any.
  virtual void progress(const std::string& activity, std::optional<size_t> side) = 0;

  std::array<std::string, 2> names;
  bool takes_sizes = true;  // and is not given one fixed set of arguments
  bool are_one = false;
  bool has_reference = false;
  bool is_isolated = false;  // in a process of their own
  size_t last_side = 0;      // that was called
};

// What the GPU did during a call, on all streams.
struct DeviceWork {
  double seconds = 0;  // in which it did anything
  int64_t kernels = 0;
  int64_t transfers = 0;  // copies and fills
  uint64_t transferred_bytes = 0;
};

// Looks on while this process uses the GPU. All throw an Error if they cannot.
class Watcher {
 public:
  using OnLaunch = std::function<void(const recorder::Notice&, capture::Process&)>;

  Watcher() = default;
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  virtual ~Watcher() = default;

  // From start to stop it notes the code that is loaded and the memory that is allocated.
  virtual void start() = 0;
  virtual void stop() = 0;
  // `on_launch` comes before each launch, with the GPU idle, and perhaps on another thread.
  virtual void watch(const std::function<void()>& call, const OnLaunch& on_launch) = 0;
  // Only between these does measure() work. They slow a launch down on the host.
  virtual void start_measuring() = 0;
  virtual void stop_measuring() = 0;
  // `call` must wait for the GPU at its end.
  virtual DeviceWork measure(const std::function<void()>& call) = 0;
};

}  // namespace ptxlab::calls
