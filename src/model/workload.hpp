// A workload is what ptxlab runs, tests and times: some buffers, and the sides that work on them. To compare a
// reduction in two passes with one that uses atomics:
//
//   buffers   in (input), partial (scratch), total (output)
//   side 0    Launch block_sums(in, partial), Launch block_sums(partial, total)
//   side 1    Fill total with 0, Launch atomic_sum(in, total)
//
// Each side starts from the same contents at the same addresses, and nothing in a workload is left to infer.
#pragma once

#include <array>
#include <variant>

#include "base/layout.hpp"
#include "model/fault.hpp"
#include "model/kernel.hpp"

namespace ptxlab {

// A byte of one of the workload's buffers. As in C, it may lie outside until it is used.
struct Address {
  size_t buffer = 0;
  int64_t offset = 0;

  auto operator<=>(const Address&) const = default;
};

// Eight bytes, among a launch's parameters or in a buffer, that a device sets to an address.
struct Pointer {
  uint64_t position = 0;
  Address target;

  auto operator<=>(const Pointer&) const = default;
};

struct Patch {
  uint64_t offset = 0;
  std::string bytes;

  bool operator==(const Patch&) const = default;
};

// The element of memory whose type is not known.
constexpr const char* untyped_bytes = "byte";
Layout untyped_layout();

struct Buffer {
  // Scratch is written before it is read, and is no part of the results.
  enum class Role { input, output, both, scratch };

  std::string name;
  uint64_t size = 0;
  std::string pattern;         // repeated to fill it; empty for a module variable that keeps its initial value
  std::vector<Patch> patches;  // over the pattern
  std::vector<Pointer> pointers;
  Role role = Role::both;
  Layout element = Layout::of(Scalar::u8);
  bool is_variable = false;  // it lies in a module, and not in memory of its own
  bool is_poisoned = false;  // the pattern is one byte, which stands for "not written"
  bool size_is_guess = false;
  bool is_freed = false;  // by a running program, and so of no size
  bool is_part = false;   // of an allocation, of which a recording has no more

  bool is_untyped() const { return element.name == untyped_bytes; }

  // Without the pointers, which depend on the device.
  std::string initial_content() const;
  // Whether one value was left unwritten. A single byte is too likely to match by chance.
  bool is_poison(std::string_view value) const;
  bool is_poison(uint64_t bits, Scalar type) const;
};

struct Launch {
  KernelRef kernel;
  Shape grid{1, 1, 1};
  Shape block{1, 1, 1};
  int64_t shared_bytes = 0;
  std::string parameters;
  std::vector<Pointer> pointers;
  bool block_is_guess = false;
  bool block_fits_poorly = false;  // no usual shape suited the kernel's indexing
  Shape cluster{1, 1, 1};          // for a kernel that has none of its own
  bool is_cooperative = false;

  Shape cluster_shape() const { return kernel && volume(kernel->cluster) > 1 ? kernel->cluster : cluster; }
};

struct Copy {
  Address to;
  Address from;
  uint64_t bytes = 0;
};

struct Fill {
  Address to;
  uint64_t bytes = 0;
  uint8_t value = 0;
};

using Operation = std::variant<Launch, Copy, Fill>;

// The `__device__` or `__constant__` variable that is one of the buffers, on one side.
struct VariableBinding {
  size_t buffer = 0;
  ModuleRef module;
  std::string symbol;
};

// How host code asked for an operation.
struct Submission {
  std::string what;               // "the launch of scale at line 12"
  std::vector<size_t> unordered;  // earlier operations, on other streams, that it does not wait for
};

// What the host code that made a side did, beyond its operations.
struct HostActivity {
  std::vector<Submission> submissions;  // by operation
  std::optional<Fault> fault;           // every device answers with this
  std::string reads_results_at;         // the place at which it first read memory after a launch, if it did
  std::string inexact_cause;            // on which what it read depends, and which only a GPU can tell

  int64_t waits_for_results = 0;
  bool sends_data = false;      // of its own making, to the device
  uint64_t bytes_over_bus = 0;  // in copies that stand as copies on the device

  bool overlaps_streams() const {
    return std::ranges::any_of(submissions, [](const Submission& each) { return !each.unordered.empty(); });
  }
};

// Operations that run one after another. Those that streams leave unordered are also checked for races.
struct Side {
  std::string name;
  std::vector<Operation> operations;
  std::vector<VariableBinding> variables;
  HostActivity host;

  std::vector<const Launch*> launches() const;
};

struct Workload {
  std::vector<Buffer> buffers;
  std::vector<Side> sides;
};

// Asserts that everything lies where it can: copies within their buffers, pointers within their holders, and so on.
void check_invariants(const Workload& workload);

uint64_t total_bytes(const Workload& workload);

// With the same contents, so that a side of one can run in the other.
bool have_same_buffers(const Workload& first, const Workload& second);
// In their grids, blocks and shared memory.
bool are_launched_alike(const Side& first, const Side& second);

// Which limit of every GPU the launch is past, in words; empty if none.
std::string broken_limit(const Launch& launch);

// In order, the buffers with memory of their own that a side can reach.
std::vector<size_t> buffers_reached(const Workload& workload, const Side& side);

// "out[3]", or "byte 12 of out".
std::string place_in(const Buffer& buffer, int64_t offset);

// Writes each pointer into the bytes. `starts` holds the address of each buffer.
void set_pointers(std::string& bytes, const std::vector<Pointer>& pointers, const std::vector<uint64_t>& starts);

// The pattern, repeated to this size.
std::string repeat_to(const std::string& pattern, uint64_t size);

}  // namespace ptxlab
