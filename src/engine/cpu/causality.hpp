#pragma once

#include <unordered_map>

#include "model/semantics/ordering.hpp"
#include "model/semantics/program.hpp"

namespace ptxlab::cpu {

// The PTX manual's causality order, as one block after another sees it.
class Causality {
 public:
  // What some threads had done, and knew to be done, at one time. 0 is nothing.
  using Knowledge = uint32_t;
  // An earlier access.
  struct Access {
    uint32_t block = 0;
    uint32_t thread = 0;
    uint32_t time = 0;
    bool is_store = false;
  };
  class Graph;

  explicit Causality(Graph& graph) : graph_(graph) {}

  const semantics::Ordering& barriers() const { return barriers_; }

  // Blocks that run together keep one time, so each calls this when its turn comes.
  void resume();
  void start_block(uint32_t block, size_t threads);
  void sync_warp(size_t warp, uint32_t lanes, bool is_whole_warp, bool orders_stores);
  void pass_barrier();
  // For a barrier that only some warps take part in. Adds these lanes to those that have arrived.
  Knowledge arrive(Knowledge arrived, size_t warp, uint32_t lanes, bool is_whole_warp);
  void leave(Knowledge arrived, size_t warp);

  bool has_partial_barriers() const;
  uint32_t tick() { return barriers_.tick(); }
  // For an mbarrier. The first two add to what its phase will pass on: all that a thread has done, or just the stores
  // that a copy engine has made since the last tick.
  Knowledge release(Knowledge so_far, uint32_t thread, const semantics::Step& step, bool stays_in_block);
  Knowledge land(Knowledge so_far, uint32_t engine);
  void acquire(Knowledge knowledge, uint32_t thread, bool is_relaxed);
  // Whether any thread of that one's warpgroup was past that time before what this thread does now.
  bool follows_warpgroup(const Access& of_first_thread, uint32_t thread);

  void fence(uint32_t thread, const semantics::Step& step);
  void load(uint32_t thread, const semantics::Step& step, const void* place);
  void store(uint32_t thread, const semantics::Step& step, const void* place);

  // Whether an earlier access comes before the one that a thread makes now, at this step.
  bool precedes(const Access& earlier, uint32_t thread, const semantics::Step& step) const;
  // The same by the block's own barriers alone, and by what the thread has acquired alone.
  bool is_behind_barrier(const Access& earlier, uint32_t thread) const {
    return earlier.block == block_ && barriers_.precedes(earlier.thread, earlier.time, earlier.is_store, thread);
  }
  bool is_known_to(const Access& earlier, uint32_t thread) const { return covers(threads_[thread].known, earlier); }
  bool has_heard_from(const Causality& other_block, uint32_t thread) const;
  Knowledge known_to_any();
  bool covers(Knowledge knowledge, const Access& access) const;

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
    uint32_t loads = 0;  // of that warp, which a shuffle orders
    uint32_t block = 0;
    uint32_t visit = 0;

    bool follows(const Access& access) const;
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

  Graph& graph_;
  uint32_t block_ = 0;
  semantics::Ordering barriers_;
  std::vector<ThreadState> threads_;
  bool has_partial_warp_syncs_ = false;
  // The latest answers that were yes, since all of a tile asks the same.
  std::array<uint32_t, 4> followed_{};
  std::array<Knowledge, 3> acquired_{};  // two, and their join
};

// What the blocks of a launch have in common.
class Causality::Graph {
  friend Causality;

  // An event among the causes of some knowledge.
  struct Found {
    Knowledge from = 0;
    Knowledge event = 0;
  };

  std::vector<Event> events_ = std::vector<Event>(1);
  std::unordered_map<const void*, Released> released_;
  uint32_t visits_ = 0;
  std::array<Found, 2048> found_{};  // by block: it mostly answers the next question about that block too
  const Causality* running_ = nullptr;
};

}  // namespace ptxlab::cpu
