#pragma once

#include <map>
#include <memory>

#include "model/device.hpp"
#include "model/semantics/program.hpp"

namespace ptxlab::cpu {

// Why a value cannot be trusted, if it cannot, and the step at which that began: see TaintOrigins. A value that is made
// from several takes the greatest of their taints.
struct Taint {
  // The number is the severity.
  enum class Kind : uint8_t { none = 0, which_nan = 1, undefined = 2, inexact = 3 };
  uint32_t bits = 0;

  static Taint of(Kind kind, size_t step) { return {static_cast<uint32_t>(kind) << 30 | static_cast<uint32_t>(step)}; }
  Kind kind() const { return static_cast<Kind>(bits >> 30); }
  uint32_t step() const { return bits & ~(3U << 30); }
  auto operator<=>(const Taint&) const = default;
};

// One access, for finding races. A time of 0 means none.
struct AccessRecord {
  uint32_t time = 0;
  uint32_t block = 0;
  uint32_t step = 0;
  uint16_t thread = 0;
  bool is_repeated = false;  // a store of a value that other threads stored too
};

struct History {
  AccessRecord write;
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

// A buffer or a variable.
struct Region {
  std::string name;
  semantics::Space space = semantics::Space::global;
  uint64_t base = 0;
  uint64_t address = 0;  // that the kernel is given; for a global variable, in the window that all launches share
  uint64_t size = 0;
  uint64_t thread_stride = 0;  // of local memory
  char* data = nullptr;
  const Buffer* buffer = nullptr;
  bool* is_page_filled = nullptr;  // only where the contents are made on first use
  uint64_t* reach = nullptr;
  // With checks, one of each a granule.
  Taint* taints = nullptr;
  History* history = nullptr;

  // Makes sure that these bytes hold the buffer's contents.
  void touch(uint64_t offset, uint64_t bytes) const;
};

using Programs = std::map<KernelRef, std::shared_ptr<const semantics::Program>>;

// The memory that outlasts a block: the buffers and module variables of one side, from its first operation to its last.
class GlobalMemory {
 public:
  GlobalMemory(const Workload& workload, const Side& side, const Programs& programs, const RunOptions& options);

  // The width of the narrowest store, up to a word: no two threads can store to parts of such a granule.
  int granule_shift() const { return granule_shift_; }
  bool is_lazy() const { return options_.window || options_.measures_reach; }

  // The end of a launch orders all its accesses before those of the next, so each starts with no history.
  void start_launch(const Launch& launch, const semantics::Program& program);
  // Of that launch, as semantics::index_at() numbers them. The shared and local ones have no data yet.
  const std::vector<Region>& regions() const { return regions_; }
  std::string_view parameters() const { return {regions_[0].data, regions_[0].size}; }

  void copy(const Copy& copy);
  void fill(const Fill& fill);
  std::vector<BufferResult> results() const;

 private:
  void add_buffer(size_t index);
  void add_variables(const Side& side, const ModuleRef& module, const semantics::Program& program);
  void allocate(Region& region, bool is_watched);
  void set_contents(Region& region);
  BufferResult result_of(const Region& region, uint64_t offset, uint64_t size) const;

  const Workload& workload_;
  const RunOptions& options_;
  int granule_shift_;
  Pages pages_;
  Pages launch_pages_;
  std::vector<uint64_t> starts_;  // by buffer
  std::vector<Region> lasting_;   // the buffers, then the variables that are none of those
  std::map<std::pair<ModuleRef, std::string>, size_t> variables_;
  std::map<size_t, std::string> initial_variables_;
  std::vector<Region> regions_;
};

}  // namespace ptxlab::cpu
