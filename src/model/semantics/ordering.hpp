#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace ptxlab {

// The lanes in a mask, lowest first: `for (int lane : LanesOf(mask))`.
class LanesOf {
 public:
  explicit LanesOf(uint32_t mask) : mask_(mask) {}

  LanesOf begin() const { return *this; }
  static LanesOf end() { return LanesOf(0); }
  bool operator==(const LanesOf&) const = default;
  int operator*() const { return std::countr_zero(mask_); }
  void operator++() { mask_ &= mask_ - 1; }

 private:
  uint32_t mask_;
};

constexpr bool has_lane(uint32_t lanes, uint64_t lane) { return (lanes >> lane & 1) != 0; }

}  // namespace ptxlab

namespace ptxlab::semantics {

// Where a thread is in its program. Of several paths, the least is the one that is furthest behind.
struct Position {
  uint32_t step = 0;
  std::vector<uint32_t> callers;  // the steps of the calls that it is inside

  bool operator==(const Position&) const = default;
  bool operator<(const Position& other) const;
};

// Which accesses the barriers of a block put before which. Time moves on at each barrier and each warp sync.
class Ordering {
 public:
  using LaneTimes = std::array<uint32_t, 32>;

  uint32_t now() const { return now_; }
  uint32_t tick() { return ++now_; }
  void continue_after(const Ordering& other) { now_ = other.now_ + 1; }
  uint32_t block_start() const { return block_start_; }
  uint32_t barrier_time() const { return barrier_time_; }

  void start_block(size_t threads);
  void pass_barrier() { barrier_time_ = tick(); }
  // A shuffle or a vote orders no store. The lanes do wait for each other, so it orders the loads before it.
  void sync_warp(size_t warp, uint32_t lanes, bool is_whole_warp, bool orders_stores);

  bool is_in_this_block(uint32_t time) const { return time >= block_start_; }
  // Whether the load or store that one thread made at that time comes before what a thread of this block does now.
  bool precedes(uint32_t earlier_thread, uint32_t time, bool is_store, uint32_t thread) const {
    if (!is_in_this_block(time)) return false;
    if (earlier_thread == thread || time < barrier_time_) return true;
    const Clocks& clocks = is_store ? stores_ : loads_;
    return earlier_thread / 32 == thread / 32 &&
           (time < clocks.warps[thread / 32] || time < clocks.lanes[thread][earlier_thread % 32]);
  }
  // The time before which all its loads precede what any of its lanes does now.
  uint32_t loads_before(size_t warp) const { return loads_.warps.at(warp); }
  // By lane of its warp: the time before which all that lane's accesses precede what this thread does now.
  LaneTimes lanes_before(uint32_t thread) const;

 private:
  struct Clocks {
    LaneTimes warps{};
    std::vector<LaneTimes> lanes;  // by thread: when it last heard from each lane of its warp

    void sync(size_t warp, uint32_t members, bool is_whole_warp, uint32_t now);
  };

  uint32_t now_ = 0;
  uint32_t block_start_ = 0;
  uint32_t barrier_time_ = 0;
  Clocks loads_;
  Clocks stores_;
};

}  // namespace ptxlab::semantics
