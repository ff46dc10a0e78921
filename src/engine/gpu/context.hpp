#pragma once

#include <map>

#include "engine/gpu/driver.hpp"
#include "model/device.hpp"

namespace ptxlab::gpu {

std::vector<DeviceInfo> list_devices();

// The operations of a workload, with functions and addresses filled in.
struct BoundLaunch {
  CUfunction function = nullptr;
  Shape grid{1, 1, 1};
  Shape block{1, 1, 1};
  int64_t shared_bytes = 0;
  std::string parameters;
  Shape cluster{1, 1, 1};
  bool is_cooperative = false;
};
struct BoundCopy {
  uint64_t to = 0;
  uint64_t from = 0;
  uint64_t bytes = 0;
};
struct BoundFill {
  uint64_t to = 0;
  uint64_t bytes = 0;
  uint8_t value = 0;
};
using BoundOperation = std::variant<BoundLaunch, BoundCopy, BoundFill>;

// One GPU for the life of the process: a fault spoils a context for good, so nothing here is ever torn down. Wherever
// there is a list of `starts`, it holds the address of each buffer.
class Context {
 public:
  explicit Context(const DeviceInfo& info);

  const DeviceInfo& info() const { return info_; }
  CUstream stream() const { return stream_; }
  MemoryPool& pool() { return pool_; }
  // Those whose contents a first turn left in the pool, each with the mean size of its values once that is known.
  std::map<size_t, std::optional<double>>& held_buffers() { return held_buffers_; }

  CUmodule load(const ModuleRef& module);
  // Functions of our own: `empty()`; `copy(to, from, count)`, which moves `count` times 16 bytes;
  // `flag_difference(first, second, count, flag)`, which sets the word at `flag` if one of `count` bytes differs; and
  // `flag_ones(start, step, mask, count, flag)`, which does if one of `count` pairs of bytes has all the mask's bits.
  CUfunction helper(const char* name);

  void upload(const Buffer& buffer, uint64_t address, const std::vector<uint64_t>& starts) const;
  // Gives the side's module variables their contents, and enters their addresses.
  void set_variables(const Workload& workload, const Side& side, std::vector<uint64_t>& starts);
  // Without the pointers.
  std::string initial_content(const Workload& workload, const VariableBinding& binding);

  BoundOperation bind(const Operation& operation, const std::vector<uint64_t>& starts);
  void enqueue(BoundOperation& operation) const;
  void fill(uint64_t address, uint64_t size, const std::string& pattern) const;
  std::string download(uint64_t address, uint64_t size) const;
  // Page-locked memory of the host, which a GPU fills several times as fast. Every call gives the same, of one size.
  char* staging_area(uint64_t size);
  void wait() const;

  Owned<CUevent> record_event() const;
  static double seconds_between(CUevent start, CUevent stop);

 private:
  struct Variable {
    uint64_t address = 0;
    std::string as_compiled;
  };
  const Variable& variable(const VariableBinding& binding);

  DeviceInfo info_;
  CUdevice device_;
  CUstream stream_ = nullptr;
  MemoryPool pool_;
  std::map<size_t, std::optional<double>> held_buffers_;
  std::map<ModuleRef, CUmodule> modules_;
  CUmodule helpers_ = nullptr;
  void* staging_area_ = nullptr;
  std::map<std::pair<ModuleRef, std::string>, Variable> variables_;
  std::map<CUfunction, int64_t> shared_limits_;
};

// These throw FaultError.
RunResult run_side(Context& context, const Workload& workload, size_t side, const RunOptions& options);
TimingResult time_sides(Context& context, const Workload& workload, const TimingRequest& request);

}  // namespace ptxlab::gpu
