#pragma once

#include "engine/gpu/driver.hpp"
#include "model/device.hpp"

namespace ptxlab::gpu {

std::vector<DeviceInfo> list_devices();

// A launch with its function and its pointers filled in.
struct BoundLaunch {
  CUfunction function = nullptr;
  Launch launch;
};

// One GPU for the life of the process: a fault spoils a context for good, so nothing here is ever torn down.
class Context {
 public:
  explicit Context(const DeviceInfo& info);

  const DeviceInfo& info() const { return info_; }
  CUdevice device() const { return device_; }
  CUstream stream() const { return stream_; }
  MemoryPool& pool() { return pool_; }

  void load(size_t module, const std::string& image);
  CUfunction function(size_t module, const std::string& symbol);
  // Functions of our own: `empty()`, and `copy(to, from, count)`, which moves `count` times 16 bytes.
  CUfunction helper(const char* name);

  struct Variable {
    CUdeviceptr address = 0;
    std::string initial;
  };
  const Variable& variable(size_t module, const std::string& symbol);

  // `addresses` is by buffer.
  BoundLaunch bind(const Launch& launch, const std::vector<CUdeviceptr>& addresses);
  void enqueue(BoundLaunch& bound) const;
  void fill(CUdeviceptr address, uint64_t size, const std::string& pattern) const;
  // Gives the launch's module variables their contents.
  void set_variables(const Workload& workload, const Launch& launch);
  std::string download(CUdeviceptr address, uint64_t size) const;
  void wait() const;

  Owned<CUevent> record_event() const;
  static double seconds_between(CUevent start, CUevent stop);

 private:
  DeviceInfo info_;
  CUdevice device_;
  CUstream stream_ = nullptr;
  MemoryPool pool_;
  std::map<size_t, CUmodule> modules_;
  CUmodule helpers_ = nullptr;
  std::map<std::pair<size_t, std::string>, Variable> variables_;
};

// Thrown when a kernel stored just outside a buffer, where no page boundary was close enough to stop it.
class Overrun : public std::runtime_error {
 public:
  Overrun(std::string buffer, const std::string& message) : std::runtime_error(message), buffer_(std::move(buffer)) {}
  const std::string& buffer() const { return buffer_; }

 private:
  std::string buffer_;
};

RunResult run_once(Context& context, const RunRequest& request);

TimingResult time_pair(Context& context, const TimingRequest& request);

}  // namespace ptxlab::gpu
