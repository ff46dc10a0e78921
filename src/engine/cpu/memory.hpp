#pragma once

#include <memory>

#include "model/device.hpp"
#include "model/semantics/program.hpp"

namespace ptxlab::cpu {

// What is wrong with a value, if anything, and the step that it started at. The worse of two taints is the greater.
struct Taint {
  enum class Kind : uint8_t { none, which_nan, undefined, inexact };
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

// The width of the narrowest store, up to a word: no two threads can store to parts of such a granule.
int granule_shift(const semantics::Program& program);

// The memory that all blocks see. Its regions are in the order of their addresses, with gaps for the other objects.
class GlobalMemory {
 public:
  GlobalMemory(const semantics::Program& program, const RunRequest& request);

  const std::vector<Region>& regions() const { return regions_; }
  bool is_lazy() const { return request_.window || request_.measures_reach; }
  std::string_view parameters() const { return {regions_[0].data, regions_[0].size}; }
  std::vector<BufferResult> results() const;

 private:
  void add_buffer(const BufferUse& use);
  void allocate(Region& region, bool is_watched);
  BufferResult result_of(const Region& region, uint64_t offset, uint64_t size) const;

  const semantics::Program& program_;
  const RunRequest& request_;
  int granule_shift_;
  Pages pages_;
  std::vector<Region> regions_;
};

}  // namespace ptxlab::cpu
