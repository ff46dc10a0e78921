// ptxlab's half of the stand-in CUDA runtime. The other half, in runtime/, is linked into the user's program and sends
// each call here. This half hands out addresses, refuses what a GPU's runtime would, and follows the order among
// streams. What is then done with memory and launches is up to a Target: a whole program's are run at once, and a host
// function's are gathered into a side of a workload.
#pragma once

#include <deque>

#include "base/process.hpp"
#include "model/device.hpp"
#include "workload/addresses.hpp"
#include "workload/host/program.hpp"
#include "workload/host/stream_order.hpp"

namespace ptxlab::host {

struct Allocation {
  std::string name;
  uint64_t address = 0;  // 0 for a number that is not in use
  uint64_t size = 0;
  bool is_shared = false;      // with the host
  bool size_is_guess = false;  // so that a copy may go past it
  std::optional<SourceLine> freed_at;
  // Of a variable.
  ModuleRef module;
  std::string symbol;
  std::string initial;            // zeros follow it
  bool is_known_to_host = false;  // which may then have set it
};

// In all of these an Address counts allocations, and a launch's parameters hold plain addresses.
class Target {
 public:
  Target() = default;
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  virtual ~Target() = default;

  // Returns the file that the host is to map, if it shares the memory.
  virtual std::string allocate(size_t number, const Allocation& allocation) = 0;
  virtual void release(size_t number) = 0;
  // Returns what a launch printed.
  virtual std::string perform(Operation operation, Submission submission) = 0;
  virtual void upload(const Address& to, std::string bytes, Submission submission) = 0;
  virtual std::string download(const Address& from, uint64_t bytes, Submission submission) = 0;
};

// One run of a program.
class Runtime {
 public:
  struct Options {
    DeviceInfo card;
    bool is_whole_program = false;
    Strings arguments;
    double patience = 0;  // in seconds, for the host's code between two calls
    std::stop_token stop;
  };
  // The program is ready to call one of its two functions.
  struct Pause {
    std::array<uint64_t, 2> addresses{};
    std::string returned;  // by the last one
  };

  Runtime(const Program& program, Target& target, Options options);

  // Serves calls until the program pauses, or else ends. Throws FaultError.
  std::optional<Pause> serve();
  void call_function(size_t which, const std::string& arguments);
  // Once it has ended: its status, as waitpid() gives it.
  int wait();
  std::string output() const { return child_.errors() + printed_; }

  size_t allocate(Allocation allocation);
  const Allocation& allocation(size_t number) const { return allocations_.at(number); }
  // Of a kernel's module.
  std::vector<size_t> variables_used_by(const KernelRef& kernel);
  std::optional<Address> locate(uint64_t address) const;
  StreamOrder& order() { return order_; }

  // Of the first launch that was refused since the program last looked at an error.
  const std::optional<Fault>& unseen_failure() const { return unseen_failure_; }
  const std::optional<Fault>& failed_assertion() const { return failed_assertion_; }
  uint64_t bytes_over_bus() const { return bytes_over_bus_; }
  // Of the call being served: "line 12".
  std::string place() const;
  std::string at_place() const { return " at " + place(); }

 private:
  using Values = decltype(runtime::Reply::values);

  void reply(const Values& values = {}, std::string_view payload = {});
  void serve_call();
  void find_module();
  void find_kernel();
  void find_variable();
  void serve_allocation();
  void release();
  void copy();
  void launch();
  void finish();
  runtime::LaunchOutcome refusal(const Launch& launch, const load::Kernel& kernel);
  std::optional<size_t> variable(size_t module, const std::string& symbol, bool is_shared);
  Address checked(uint64_t address, uint64_t bytes, const char* use) const;
  uint64_t stream() const;
  Submission submit(const std::string& what);

  const Program& program_;
  Target& target_;
  Options options_;
  ChildProcess child_;
  runtime::Request request_;
  std::string payload_;
  StreamOrder order_;
  std::vector<Allocation> allocations_;
  std::array<std::deque<size_t>, 2> freed_;  // of the device's numbers, and of the shared ones; the oldest first
  size_t shared_count_ = 0;
  uint64_t bytes_allocated_ = 0;
  std::string file_to_map_;  // of the latest allocation
  std::vector<bool> is_module_taken_;
  std::map<std::pair<size_t, std::string>, size_t> variables_;
  std::string printed_;  // by kernels, and not yet waited for
  std::optional<Fault> unseen_failure_;
  std::optional<Fault> failed_assertion_;
  uint64_t bytes_over_bus_ = 0;
};

[[noreturn]] void fail_host(Fault::Kind kind, const std::string& message);

// "ended with status 3", or "was killed by signal 11 (Segmentation fault)".
std::string ending_text(int status);

// A card for code of this architecture, where there is no real one to ask.
DeviceInfo typical_card(binary::Arch arch);

}  // namespace ptxlab::host
