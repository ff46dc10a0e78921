#pragma once

#include <optional>

#include "base/location.hpp"
#include "model/survey.hpp"
#include "ptxlab/error.hpp"
#include "ptxlab/settings.hpp"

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

enum class DeviceKind { gpu, cpu };
constexpr const char* enum_names(DeviceKind /*tag*/) { return "gpu cpu"; }

template <class T>
struct OrFault {
  T value{};
  std::optional<Fault> fault;
};

// The machine that held a device has gone. That says nothing about a kernel, so it must never become a Fault.
struct DeviceLost : CommandError {
  using CommandError::CommandError;
};

// Pages are far larger than most buffers, so only one end of a buffer can touch an unmapped page at a time.
enum class Guard { after, before };

// A few bytes of one buffer.
struct Window {
  size_t buffer = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
};

// A GPU holds on to the large outputs of a first turn, and compares with them those of each second turn that follows on
// the same buffers. Any other call, and any fault, ends that.
enum class Turn { alone, first, second };

struct RunOptions {
  bool wants_contents = true;
  std::optional<Window> window;  // all that is wanted of the contents
  // For a GPU.
  Guard guard = Guard::after;
  Turn turn = Turn::alone;
  // For the surveys of a second turn. With the flag, one is left empty if all the values of that turn are finite.
  Tolerance tolerance;
  bool surveys_only_failures = false;
  std::vector<uint64_t> margins;  // by buffer: mapped memory around it, to find out which one a kernel overruns
  // For the interpreter.
  bool checks = true;           // for races, uninitialised values and inexact results
  bool measures_reach = false;  // buffers have no end, and the result says how far each was used
  std::optional<Shape> only_block;
  uint64_t noise = 0;  // if not 0, the seed by which approximate results are moved within their errors
};

// Why a GPU might hold another byte than the interpreter does.
enum class Inexactness : uint8_t { none, which_nan, approximate, inexact };

struct BufferResult {
  bool changed = false;
  std::string content;      // left out where Buffer::initial_content() says it all
  std::string inexactness;  // an Inexactness a byte; empty if there is none
  uint64_t reach = 0;
  uint64_t address = 0;       // at which a GPU had it
  bool is_held = false;       // on the GPU, so there is no content
  Survey survey;              // in a second turn, of a buffer that is held
  std::string first_content;  // in a second turn, what was held from the first, differs, and cannot be surveyed

  bool is(Inexactness kind, uint64_t offset, Scalar type) const {
    return !inexactness.empty() &&
           std::ranges::count(inexactness.substr(offset, size_of(type)), static_cast<char>(kind)) > 0;
  }
  // Whether the interpreter cannot vouch for the value at this place, apart from which NaN a float holds.
  bool is_inexact(uint64_t offset, Scalar type) const {
    return is(Inexactness::inexact, offset, type) || is(Inexactness::approximate, offset, type) ||
           (is(Inexactness::which_nan, offset, type) && !is_float(type));
  }
};

// Something that results depend on, and that the interpreter cannot know.
struct InexactCause {
  std::string what;              // "the exact result of ex2.approx.f32"; empty if there is nothing
  std::string place;             // "line 12"
  bool is_thread_order = false;  // and not one instruction's result
  bool affects_all = false;      // since it decided a branch or an address
  bool has_error_bound = true;   // all that did so

  bool exists() const { return !what.empty(); }
  std::string text() const { return exists() ? what + " at " + place : ""; }
};

struct RunResult {
  std::vector<BufferResult> buffers;
  std::string printed;
  double seconds = 0;
  InexactCause inexact;
  double queueing_seconds = 0;  // that a GPU may have waited for the host, and that count among `seconds`
};

struct TimingRequest {
  TimingMethod method = TimingMethod::graph;
  size_t rounds = 0;
  size_t fewest_rounds = 0;  // that are run even past the time limit
  double time_limit = 0;
  size_t batch = 0;  // runs of a side in one sample; 0 lets the device choose
  uint64_t seed = 0;
  uint64_t copy_bytes = 0;  // if not 0, also time empty kernels, and a copy that moves this many bytes
};

struct TimingResult {
  std::vector<double> baseline;  // seconds for one run of the side, one value a round
  std::vector<double> candidate;
  size_t batch = 0;
  double empty_seconds = 0;
  double copy_seconds = 0;
  Strings warnings;
  bool is_card_shared = false;  // with another process
};

// Where workloads run. Each call starts from the workload's own contents, and a fault spoils only the call that met it.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual bool is_interpreter() const { return false; }
  // Whether two threads may each run a side of it at the same time.
  virtual bool can_run_both(const Workload& /*workload*/) const { return false; }
  virtual bool is_lost() const { return false; }
  DeviceKind kind() const { return is_interpreter() ? DeviceKind::cpu : DeviceKind::gpu; }

  virtual OrFault<RunResult> run(const Workload& workload, size_t side, const RunOptions& options) = 0;
  // Why its driver refuses the module; empty if it takes it.
  virtual std::string refusal(const ModuleRef& /*module*/) { return {}; }
  // Side 1 against side 0.
  virtual OrFault<TimingResult> time(const Workload& workload, const TimingRequest& request) = 0;

  RunLimits limits;
};

}  // namespace ptxlab
