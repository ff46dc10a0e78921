#pragma once

#include <deque>
#include <map>
#include <memory>
#include <unordered_map>

#include "model/device.hpp"
#include "model/semantics/program.hpp"

namespace ptxlab::cpu {

// Why a value cannot be trusted, if it cannot, and the step at which that began: see TaintOrigins. A value that is made
// from several takes the greatest of their taints.
struct Taint {
  // The number is the severity.
  // An approximate value is within a known error of a GPU's, and of an inexact one nothing is known.
  enum class Kind : uint8_t { none = 0, which_nan = 1, approximate = 2, undefined = 3, inexact = 4 };
  uint32_t bits = 0;

  static constexpr Taint of(Kind kind, size_t step) {
    return {static_cast<uint32_t>(kind) << 29 | static_cast<uint32_t>(step)};
  }
  constexpr Kind kind() const { return static_cast<Kind>(bits >> 29); }
  constexpr uint32_t step() const { return bits & ~(7U << 29); }
  auto operator<=>(const Taint&) const = default;
};

// How far apart two threads are.
enum class Distance : uint8_t { none, lanes, warps, blocks, beyond_all };

// One access, for finding races. A time of 0 means none.
struct AccessRecord {
  uint32_t time = 0;
  uint32_t block = 0;
  uint32_t step = 0;
  uint16_t thread = 0;
  bool is_repeated = false;  // a store of a value that other threads stored too
  // Of a store: threads this far away are not ordered after the accesses to the value that it replaced.
  Distance exposed_from = Distance::none;
};

struct History {
  AccessRecord write;
  AccessRecord other_write;           // an atomic that `write` does not follow
  std::array<AccessRecord, 2> reads;  // by different threads
};

// Zeros, which take up memory only where they are touched.
class Pages {
 public:
  template <class T>
  T* take(uint64_t count) {
    return static_cast<T*>(map(count * sizeof(T)));
  }

 private:
  void* map(uint64_t bytes);

  std::vector<std::shared_ptr<void>> mappings_;
};

// Some bytes of a region and, with checks, a taint and a history for each of their granules.
struct Storage {
  char* data = nullptr;
  Taint* taints = nullptr;
  History* history = nullptr;

  Storage at(uint64_t offset, int granule_shift) const {
    return {data + offset, taints ? taints + (offset >> granule_shift) : nullptr,
            history ? history + (offset >> granule_shift) : nullptr};
  }
};

// A buffer that is too large to have in memory or even to reserve addresses for. Its pages are made on first use.
class SparseBuffer {
 public:
  static constexpr uint64_t page_bytes = 1024;

  SparseBuffer(const Buffer& buffer, bool is_watched, int granule_shift)
      : buffer_(buffer), is_watched_(is_watched), granule_shift_(granule_shift) {}

  // The bytes must lie in one page.
  Storage at(uint64_t offset, uint64_t bytes);
  uint64_t reach() const { return reach_; }
  void forget_history();

 private:
  struct Page {
    std::vector<char> data;
    std::vector<Taint> taints;
    std::vector<History> history;
  };

  const Buffer& buffer_;
  bool is_watched_;
  int granule_shift_;
  std::unordered_map<uint64_t, Page> pages_;
  uint64_t reach_ = 0;
};

// A buffer or a variable.
struct Region {
  std::string name;
  semantics::Space space = semantics::Space::global;
  uint64_t base = 0;
  uint64_t address = 0;  // that the kernel is given; for a global variable, in the window that all launches share
  uint64_t size = 0;
  uint64_t thread_stride = 0;  // of local memory
  const Buffer* buffer = nullptr;
  char* data = nullptr;
  Taint* taints = nullptr;
  History* history = nullptr;
  SparseBuffer* sparse = nullptr;  // in place of those three
  bool is_grid_workspace = false;
  // Most of an output is stored once, a warp at a time. Until more happens to such a line of 32 granules, the store of
  // its first lane stands for their histories, which would take 17 times the memory of the data.
  AccessRecord* lines = nullptr;
  static constexpr uint64_t granules_in_line = 32;
  static constexpr uint32_t is_spelt_out = UINT32_MAX;  // the time of a line that has those histories

  // Call before the histories of these granules are used.
  void spell_out(uint64_t first, uint64_t last) const {
    for (uint64_t line = first / granules_in_line; lines && line <= last / granules_in_line; ++line) {
      AccessRecord store = lines[line];
      if (store.time == is_spelt_out) continue;
      lines[line].time = is_spelt_out;
      for (uint64_t granule = 0; store.time != 0 && granule < granules_in_line; ++granule, ++store.thread)
        history[line * granules_in_line + granule].write = store;
    }
  }

  Storage storage(uint64_t offset, uint64_t bytes, int granule_shift) const {
    return sparse ? sparse->at(offset, bytes) : Storage{data, taints, history}.at(offset, granule_shift);
  }
};

struct Resident;

using Programs = std::map<KernelRef, std::shared_ptr<const semantics::Program>>;

// The memory that outlasts a block: the buffers and module variables of one side, from its first operation to its last.
class GlobalMemory {
 public:
  GlobalMemory(const Workload& workload, const Side& side, const Programs& programs, const RunOptions& options,
               std::vector<Resident>* residents = nullptr);

  // The width of the narrowest store, up to a word: no two threads can store to parts of such a granule.
  int granule_shift() const { return granule_shift_; }
  bool is_lazy() const { return options_.window || options_.measures_reach; }

  // The end of a launch orders all its accesses before those of the next, so each starts with no history.
  void start_launch(const Launch& launch, const semantics::Program& program);
  // Of that launch, as semantics::index_at() numbers them. The shared and local ones have no data yet.
  const std::vector<Region>& regions() const { return regions_; }
  std::string_view parameters() const { return {regions_[0].data, regions_[0].size}; }

  // Of the buffer with this number; it has no data if the side cannot reach it.
  const Region& buffer(size_t index) const { return lasting_[index]; }

  // The byte of a buffer at an address of that launch, if it is one.
  std::optional<Address> buffer_at(uint64_t address, const semantics::Program& program) const;

  void copy(const Copy& copy);
  void fill(const Fill& fill);
  std::vector<BufferResult> results() const;
  // After a launch on residents.
  void update_residents(const semantics::Program& program) const;

 private:
  void add_buffer(size_t index);
  void add_resident(size_t index);
  void add_variables(const Side& side, const ModuleRef& module, const semantics::Program& program);
  void allocate(Region& region, bool is_watched);
  void set_contents(Region& region);
  // Calls visit(storage, bytes done, count) for each piece.
  template <class Visit>
  void each_piece(const Region& region, uint64_t offset, uint64_t bytes, Visit visit) const;
  BufferResult result_of(const Region& region, uint64_t offset, uint64_t size) const;

  const Workload& workload_;
  const RunOptions& options_;
  std::vector<Resident>* residents_;
  int granule_shift_;
  Pages pages_;
  Pages launch_pages_;
  std::deque<SparseBuffer> sparse_;
  std::vector<uint64_t> starts_;  // by buffer
  std::vector<Region> lasting_;   // the buffers, then the variables that are none of those
  std::map<std::pair<ModuleRef, std::string>, size_t> variables_;
  std::map<size_t, std::string> initial_variables_;
  std::vector<Region> regions_;
};

}  // namespace ptxlab::cpu
