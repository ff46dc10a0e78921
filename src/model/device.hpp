#pragma once

#include <optional>
#include <stdexcept>

#include "base/location.hpp"
#include "base/text.hpp"
#include "model/workload.hpp"

namespace ptxlab {

struct DeviceInfo {
  int index = 0;
  std::string name;
  int capability = 0;  // 90 for sm_90
  int multiprocessors = 0;
  uint64_t l2_bytes = 0;
  uint64_t memory_bytes = 0;
  std::string driver;  // the CUDA version that it supports
  std::string uuid;
  std::string host;  // where --on led; empty for this machine

  std::string label() const { return host.empty() ? name : name + " on " + host; }
};

// One thread at one instruction.
struct Site {
  Shape block{};
  Shape thread{};
  SourceLine source;
};

// Why a request did not finish.
struct Fault {
  enum class Kind {
    bad_address,
    misaligned,
    assertion,
    rejected,
    out_of_memory,
    timed_out,
    overrun,
    other,
    // Only the interpreter finds these.
    out_of_bounds,
    race,
    uninitialised,
    divergent_barrier,
    unsupported
  };

  Kind kind = Kind::other;
  std::string message;
  std::string buffer;  // for `overrun`, and for `out_of_bounds` past the end of a buffer
  std::vector<Site> sites;
};
constexpr const char* enum_names(Fault::Kind /*tag*/) {
  return "bad-address misaligned assertion rejected out-of-memory timed-out overrun other out-of-bounds race "
         "uninitialised divergent-barrier unsupported";
}

// Pages are far larger than most buffers, so only one end of a buffer can touch an unmapped page at a time.
enum class Guard { after, before };
constexpr const char* enum_names(Guard /*tag*/) { return "after before"; }

// A few bytes of one buffer.
struct Window {
  size_t buffer = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
};

struct RunRequest {
  Workload workload;  // with one launch
  Guard guard = Guard::after;
  bool wants_contents = true;
  std::optional<Window> window;  // all that is wanted of the contents
  // The rest is for the interpreter.
  bool checks = true;           // for races, uninitialised values and inexact results
  bool measures_reach = false;  // buffers have no end, and the result says how far each was used
  std::optional<Shape> only_block;
};

// How far the interpreter vouches for a byte.
enum class Inexactness : uint8_t { none, which_nan, inexact };

struct BufferResult {
  bool changed = false;
  std::string content;      // left out for a buffer that did not change
  std::string inexactness;  // one a byte; empty if there are none
  uint64_t reach = 0;
};

struct RunResult {
  std::vector<BufferResult> buffers;
  std::string printed;
  double seconds = 0;
  std::string inexact;            // what some results depend on that the interpreter cannot know
  bool is_all_inexact = false;    // since that decided a branch or an address
  bool depends_on_order = false;  // that is the order of the threads, and not one instruction's result
};

enum class TimingMethod { graph, cold, loop };
constexpr const char* enum_names(TimingMethod /*tag*/) { return "graph cold loop"; }

struct TimingRequest {
  Workload workload;  // with two launches
  TimingMethod method = TimingMethod::graph;
  size_t rounds = 0;
  size_t fewest_rounds = 0;  // that are run even past the time limit
  double time_limit = 0;
  size_t batch = 0;  // launches a sample; 0 lets the device choose
  uint64_t seed = 0;
  uint64_t copy_bytes = 0;  // if not 0, also time an empty kernel, and a copy that moves this many bytes
};

struct TimingResult {
  std::vector<double> baseline;  // seconds a launch, one value a round
  std::vector<double> candidate;
  size_t batch = 0;
  double empty_seconds = 0;
  double copy_seconds = 0;
  Strings warnings;
};

// A value, or why there is none.
template <class T>
struct Outcome {
  T value{};
  std::optional<Fault> failure;
};

// The machine that held a device has gone. It says nothing about the kernel, so it is no Fault.
struct Lost : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Where kernels run. A failure spoils only the request that met it.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual bool is_interpreter() const { return false; }
  virtual bool is_lost() const { return false; }
  // What a launch's `module` counts among: cubins, or for an interpreter elsewhere, encoded programs.
  virtual void use_modules(const std::vector<std::string_view>& images) = 0;
  virtual Outcome<RunResult> run(RunRequest request) = 0;
  virtual Outcome<TimingResult> time(TimingRequest request) = 0;
};

}  // namespace ptxlab
