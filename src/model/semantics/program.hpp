#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "code/ptx/module.hpp"
#include "model/term/primitive.hpp"

// What a kernel means: its PTX, and that of all it calls, as steps over numbered slots. The interpreter runs the steps
// on a warp's values, the prover on terms, and the address tracer on one thread with no data.
namespace ptxlab::semantics {

using Slot = uint32_t;

// The slots that a launch fills. Those with an axis stand for x, and y and z follow.
namespace slots {
constexpr Slot none = 0;
constexpr Slot thread = 1;
constexpr Slot block_size = 4;
constexpr Slot block = 7;
constexpr Slot grid_size = 10;
constexpr Slot lane = 13;
constexpr Slot dynamic_shared_bytes = 14;
constexpr Slot cluster_size = 15;
constexpr Slot is_cooperative = 18;
constexpr Slot first_free = 19;
}  // namespace slots

// The number of a shared, local or constant space is bits 30 and 31 of its addresses.
enum class Space : uint8_t { global = 0, shared = 1, local = 2, constant = 3, generic = 4 };

// The manual calls all but plain accesses strong.
enum class Order : uint8_t { plain, relaxed, atomic };

// How a fence or an access takes part in the memory model.
struct Synchrony {
  bool is_block_scoped = false;
  bool is_cluster_scoped = false;
  bool acquires = false;
  bool releases = false;
  bool is_volatile = false;
  bool is_noncoherent = false;  // a load through the cache for data that nothing writes
  // Of `wgmma`. Its loads go on until its barrier, which orders nothing else and leaves the latest `target` groups.
  bool is_of_warpgroup = false;
};

// The slots that a step reads, in any number. Past the last they read as `none`.
class Operands {
 public:
  Operands() = default;
  Operands(std::initializer_list<Slot> all) {
    for (size_t index = 0; Slot slot : all) set(index++, slot);
  }

  size_t size() const { return first_.size() + more_.size(); }
  Slot operator[](size_t index) const {
    return index < first_.size() ? first_[index] : index < size() ? more_[index - first_.size()] : slots::none;
  }
  // All that a primitive takes. They lie in the step itself, since the interpreter reads them at every step.
  const std::array<Slot, 3>& first_three() const { return first_; }
  bool contains(Slot slot) const { return std::ranges::count(first_, slot) + std::ranges::count(more_, slot) > 0; }
  void set(size_t index, Slot slot) {
    if (index >= size()) more_.resize(index + 1 - first_.size());
    (index < first_.size() ? first_[index] : more_[index - first_.size()]) = slot;
  }

 private:
  std::array<Slot, 3> first_{};
  std::vector<Slot> more_;
};

// What a kind of step does beyond setting its result.
struct Effects {
  enum class Scope : uint8_t { thread, warp, block };

  bool reads_memory = false;
  bool writes_memory = false;
  bool ends_basic_block = false;
  Scope involves = Scope::thread;  // the threads that must be at the step for it to have a meaning

  bool accesses_memory() const { return reads_memory || writes_memory; }
};

struct Step {
  enum class Kind : uint8_t {
    compute,        // result = primitive(operands)
    load,           // result = memory[operand 0 + offset]
    store,          // memory[operand 0 + offset] = operand 1
    atomic,         // a load, then computations, then at `target` the store, all as one
    branch,         // to `target` if operand 0 is true or `none`
    call,           // calls[target]
    leave,          // the function
    exit,           //
    barrier,        // number operand 0, for operand 1 threads or all; the result counts those whose operand 2 is true
    arrive,         // at such a barrier, without waiting
    warp_sync,      // waits for the lanes in the mask in operand 0
    exchange,       // result = operand 0 of the lane in operand 1, which must be in the mask in operand 2, if any
    ballot,         // result = the mask of the running lanes whose operand 0 is true
    active_lanes,   //
    async_copy,     // operand 2 bytes from operand 1, then zeros, to operand 0; they land at a later async_wait
    async_commit,   //
    async_wait,     // for all but the latest `target` groups
    mbarrier_init,  // at operand 0, for operand 1 arrivals; 0 ends its use
    // For `st.async`, operand 4 is where it stored.
    mbarrier_arrive,  // operand 1 times, announcing operand 2 bytes and dropping operand 3; result = the phase's parity
    mbarrier_wait,    // result = whether the phase whose parity is operand 1 has ended
    // Between shared memory at operand 0, and operand 3 bytes at operand 2. With `target` axes, operand 2 is a tensor
    // map and the coordinates follow. Last may come a mask of the blocks of the cluster that are to have the data.
    bulk_load,       // completes on the mbarrier at operand 1
    bulk_store,      //
    commit_reads,    // of shared memory, by bulk stores or by `wgmma`
    await_reads,     // of bulk stores, but for the latest `target` groups
    matrix_address,  // result = where the matrix that operand 0 describes starts
    cluster_arrive,  // at the barrier of the cluster
    cluster_wait,    //
    map_to_block,    // result = the shared address in operand 0, in the block of the cluster whose rank is operand 1
    // Of the object in operand 0, in the layer in operand 1 if any, at the coordinates that follow.
    texel,            // result = channel `target`; the format is that of the coordinates
    surface_address,  // result = where `target` bytes lie; outside it, a strict one traps
    timer,            // result = a value of which nothing is known
    print,            // the format at operand 0, with the arguments at operand 1
    fence,            //
    aligned_row,      // operand 0 must be true, or the row of a matrix is misaligned
    trap,             // operand 0, if any, points to the text of a failed assertion
    unsupported,
  };

  Kind kind = Kind::compute;
  Space space = Space::generic;
  Order order = Order::plain;
  Synchrony synchrony;
  uint8_t bytes = 0;
  uint8_t alignment = 0;  // the first element of a vector has the whole vector's, and the others none
  // A warp_sync that has no other part; a barrier that a warp must reach as one; a wait at an mbarrier that is
  // repeated; an arrival that follows the thread's async copies; a wait for the writes of bulk stores too.
  bool is_strict = false;
  bool reaches_cluster = false;  // its shared addresses may be another block's
  Slot result = slots::none;
  Operands operands;
  uint32_t target = 0;
  int64_t offset = 0;
  // Of an atomic: the operation, if the order of its updates cannot change what is left in memory.
  term::Primitive primitive;
  const ptx::Instruction* origin = nullptr;

  constexpr Effects effects() const {
    switch (kind) {
      case Kind::load: return {.reads_memory = true};
      case Kind::store: return {.writes_memory = true};
      case Kind::atomic:
      case Kind::async_copy: return {.reads_memory = true, .writes_memory = true};
      case Kind::branch:
      case Kind::leave:
      case Kind::exit: return {.ends_basic_block = true};
      case Kind::barrier:
      case Kind::cluster_arrive:
      case Kind::cluster_wait:
      case Kind::arrive: return {.involves = Effects::Scope::block};
      case Kind::warp_sync:
      case Kind::exchange:
      case Kind::ballot: return {.involves = Effects::Scope::warp};
      case Kind::compute:
      case Kind::call:
      case Kind::active_lanes:
      case Kind::async_commit:
      case Kind::async_wait:
      case Kind::mbarrier_init:
      case Kind::mbarrier_arrive:
      case Kind::mbarrier_wait:
      case Kind::bulk_load:
      case Kind::bulk_store:
      case Kind::commit_reads:
      case Kind::await_reads:
      case Kind::matrix_address:
      case Kind::map_to_block:
      case Kind::texel:
      case Kind::surface_address:
      case Kind::timer:
      case Kind::print:
      case Kind::fence:
      case Kind::aligned_row:
      case Kind::trap:
      case Kind::unsupported: break;
    }
    return {};
  }
};

// A variable in memory. The kernel's parameters are object 0.
struct Object {
  std::string symbol;
  Space space = Space::global;
  uint64_t size = 0;    // 0 for dynamic shared memory
  std::string initial;  // zeros follow it
  bool holds_addresses = false;
  Slot address = slots::none;
  bool is_recursive = false;  // a local variable with a copy for each level of calls
  uint64_t skew = 0;          // of a shared variable: how far past an aligned address ptxas puts it
};

struct Move {
  Slot to = slots::none;
  Slot from = slots::none;
};

struct Call {
  size_t routine = 0;
  std::vector<Move> arguments;
  std::vector<Move> results;
};

struct Routine {
  uint32_t entry = 0;
  bool is_recursive = false;
  std::vector<Slot> own_slots;
  std::vector<size_t> own_objects;
};

// Steps `begin` to `latch`. Only the latch jumps back, and every way out leads forward.
struct Loop {
  uint32_t begin = 0;
  uint32_t latch = 0;
};

enum class Arithmetic : uint8_t {
  as_on_gpu,
  // For a run with shadows, which drop rounding anyway: each instruction and library function is the plain operation
  // that it stands for.
  as_meant,
  // As on a GPU, but with no guess at how a tensor core rounds: its sum is some function of its operands.
  for_bit_proofs,
};

struct Program {
  struct Constant {
    Slot slot = slots::none;
    uint64_t value = 0;
  };
  // A read of the kernel's parameters at a known place.
  struct Parameter {
    Slot slot = slots::none;
    uint32_t offset = 0;
  };

  const ptx::Module* module = nullptr;
  Arithmetic arithmetic = Arithmetic::as_on_gpu;
  std::vector<Step> steps;
  std::vector<uint8_t> slot_bits;  // 0 for a slot that serves within one instruction
  std::vector<Constant> constants;
  std::vector<Parameter> parameters;
  std::vector<Object> objects;
  std::vector<Routine> routines;  // the kernel first
  std::vector<Call> calls;
  std::vector<Loop> loops;
  int64_t most_threads = 1024;  // of a block
  bool has_fences = false;      // or accesses that acquire or release
  // Whether a thread may wait in a loop for another to store: in any memory, and in shared memory.
  bool polls = false;
  bool polls_shared = false;
  bool has_fused_sums = false;
  bool uses_clusters = false;
  bool has_cluster_addresses = false;    // a shared address then holds the rank of its block
  std::optional<size_t> grid_workspace;  // the object in which cooperative groups keep the barrier of the grid

  bool has(Step::Kind kind) const;
  bool reads(Slot slot) const;
  // As the function of that name below, for an address in any block of a cluster.
  size_t index_at(uint64_t address) const;
  // Follows every way on from a step, within its function. `test` says true to end the search, and false to end
  // one way.
  bool finds(size_t from, const std::function<std::optional<bool>(const Step&)>& test) const;
  SourceLine source_of(const Step& step) const;
  // "ex2.approx.f32"
  static std::string instruction_of(const Step& step);
  // "ex2.approx.f32 at line 12"
  std::string describe(const Step& step) const;
  // "line 12", "line 12 of tile.cuh", or "PTX line 40" where the source is unknown.
  std::string place_of(const Step& step) const;
};

// Every object and buffer has a window of addresses to itself, so that an address says what it was made from even when
// it is out of bounds. A generic address equals that within the space, except for shared memory: as on a GPU, one is
// of no use as the other, even cut to 32 bits.
constexpr uint64_t generic_shared_bias = uint64_t{3} << 31;
constexpr int near_shift = 20;
constexpr int far_shift = 40;
constexpr size_t most_objects = 1022;
// Of the far windows. NVIDIA's driver keeps window 1 for itself, and a GPU is asked for the same addresses.
constexpr uint64_t first_buffer_window = 2;
constexpr uint64_t first_object_window = 1 << 20;

// It depends on no kernel, so every launch of a workload sees the same.
constexpr uint64_t buffer_address(size_t buffer) { return (first_buffer_window + buffer) << far_shift; }

constexpr uint64_t address_of(Space space, size_t object) {
  return space == Space::global ? (first_object_window + object) << far_shift
                                : static_cast<uint64_t>(space) << 30 | uint64_t{object + 1} << near_shift;
}

// The nearest object or buffer, where the buffers are numbered after the objects. Huge if there is none.
constexpr size_t index_at(uint64_t address, size_t object_count) {
  uint64_t window = (address + (uint64_t{1} << (far_shift - 1))) >> far_shift;
  if (window >= first_buffer_window && window < first_object_window) return object_count + window - first_buffer_window;
  size_t object =
      window != 0 ? window - first_object_window : ((address + (1 << (near_shift - 1))) >> near_shift & 1023) - 1;
  return object < object_count ? object : SIZE_MAX;
}

// A block's rank in its cluster takes the top bits of the object's number.
constexpr int rank_shift = 26;
constexpr uint64_t largest_cluster = 16;
constexpr size_t most_objects_in_cluster = (1 << (rank_shift - near_shift)) - 2;

constexpr bool is_shared_address(uint64_t address) { return address >> 30 == 1 || address >> 30 == 7; }
constexpr uint64_t rank_in(uint64_t address) { return address >> rank_shift & (largest_cluster - 1); }
constexpr uint64_t in_block(uint64_t address, uint64_t rank) {
  return address ^ (rank_in(address) ^ rank) << rank_shift;
}

inline size_t Program::index_at(uint64_t address) const {
  return semantics::index_at(has_cluster_addresses && is_shared_address(address) ? in_block(address, 0) : address,
                             objects.size());
}

// The float arithmetic that ptxas made of one line of PTX.
struct MachineArithmetic {
  bool adds = false;
  bool multiplies = false;
  bool fuses = false;
  bool scales = false;  // a multiplication that took in another, by a power of two
};

// By PTX line. Empty if the machine code is not known.
using MachineLines = std::map<int, MachineArithmetic>;

// Whether the value that this store writes is made from one that a non-coherent load gave.
bool stores_noncoherent_value(const Program& program, const Step& store);

// Whether this is a function of the math library into which the compiler has folded a constant argument.
bool has_lost_a_parameter(const ptx::Function& function);

// Never fails: an instruction with no meaning here becomes a step that says so when it is reached. The module must
// outlive the program. The offsets are the machine code's, which pads before a parameter that is aligned past 16 bytes.
Program lower(const ptx::Module& module, const ptx::Function& kernel, const MachineLines& machine = {},
              Arithmetic arithmetic = Arithmetic::as_on_gpu, std::span<const uint32_t> parameter_offsets = {});

}  // namespace ptxlab::semantics
