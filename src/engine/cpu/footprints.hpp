#pragma once

#include <mutex>

#include "engine/cpu/affine_values.hpp"

namespace ptxlab::cpu {

// The ways to cut the grids of two sides into the same number of parts. None if that is too few, or if their blocks
// could meet or reach memory in ways that Footprints does not see.
std::vector<std::array<GridCut, 2>> ways_to_cut(const Workload& workload, const Programs& programs);

// What the first part of each side's grid does to the buffers, and whether it stands for all the other parts.
class Footprints {
 public:
  Footprints(const Workload& workload, const std::vector<size_t>& unknown_buffers, const Shape& counts);

  struct Access {
    const Buffer* buffer = nullptr;
    uint64_t offset = 0;
    uint64_t bytes = 0;
    Slopes slopes{};
    bool writes = false;
  };

  // Returns false if the other parts are not the first one moved along the buffer. Each side may call it on a thread
  // of its own.
  bool note(size_t side, const Access& access);
  // After both runs: whether every part stays inside the buffers, and keeps clear of what any other writes.
  bool are_parts_apart() const;

 private:
  struct Footprint {
    std::optional<Slopes> slopes;
    uint64_t begin = UINT64_MAX;
    uint64_t end = 0;
    bool is_written = false;
    std::vector<bool> is_touched;  // by byte; empty for an input
  };

  bool agree_on(size_t buffer, const Slopes& slopes);
  bool are_parts_apart(size_t buffer) const;

  const Workload& workload_;
  const std::vector<size_t>& unknown_buffers_;
  Shape counts_;
  std::array<std::vector<Footprint>, 2> footprints_;  // by side and buffer
  std::mutex mutex_;
  std::map<size_t, Slopes> agreed_;
};

}  // namespace ptxlab::cpu
