#pragma once

#include <unordered_map>

#include "model/semantics/ordering.hpp"
#include "model/semantics/program.hpp"

namespace ptxlab::cpu {

// The PTX manual's causality order, for one launch whose blocks run in turn.
class Causality {
 public:
  // What some threads had done, and knew to be done, at one time. 0 is nothing.
  using Knowledge = uint32_t;

  const semantics::Ordering& barriers() const { return barriers_; }

  void start_block(size_t threads);
  void sync_warp(size_t warp, uint32_t lanes, bool is_whole_warp, bool orders_stores);
  void pass_barrier();
  // For a barrier that only some warps take part in. Adds these lanes to those that have arrived.
  Knowledge arrive(Knowledge arrived, size_t warp, uint32_t lanes, bool is_whole_warp);
  void leave(Knowledge arrived, size_t warp);

  void fence(uint32_t thread, const semantics::Step& step);
  void load(uint32_t thread, const semantics::Step& step, const void* place);
  void store(uint32_t thread, const semantics::Step& step, const void* place);

  // Whether an earlier access comes before the one that a thread makes now, at this step.
  bool precedes(uint32_t earlier_thread, uint32_t time, bool is_store, uint32_t thread, const semantics::Step& step);

 private:
  struct Event {
    uint32_t time = 0;
    // It follows the accesses of one block: all before a barrier, all of some warps, and some of one warp's lanes.
    uint32_t block_start = UINT32_MAX;
    uint32_t barrier_time = 0;
    uint32_t whole_warps = 0;
    uint32_t warp = 0;
    semantics::Ordering::LaneTimes lanes{};
    std::array<Knowledge, 2> causes{};
    uint32_t visit = 0;
  };
  // What is passed on to threads of the same block, and to any thread.
  struct Scoped {
    Knowledge block = 0;
    Knowledge device = 0;
  };
  struct Released : Scoped {
    uint32_t block_start = 0;
  };
  struct ThreadState {
    Knowledge known = 0;
    Scoped fenced;    // at its latest release fence
    Scoped observed;  // by its strong loads, and so known after an acquire fence
  };

  Knowledge add(const Event& event);
  Knowledge join(Knowledge first, Knowledge second);
  Knowledge snapshot(uint32_t thread);
  template <class Threads>
  void share(const Threads& threads);
  bool covers(Knowledge knowledge, uint32_t thread, uint32_t time);

  semantics::Ordering barriers_;
  std::vector<Event> events_ = std::vector<Event>(1);
  std::vector<ThreadState> threads_;
  std::unordered_map<const void*, Released> released_;
  uint32_t visits_ = 0;
};

}  // namespace ptxlab::cpu
