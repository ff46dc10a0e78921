#pragma once

#include <deque>
#include <map>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "engine/cpu/causality.hpp"
#include "engine/cpu/interpreter.hpp"
#include "engine/cpu/lanes.hpp"
#include "engine/cpu/lockstep.hpp"
#include "engine/cpu/memory.hpp"
#include "engine/cpu/stretches.hpp"
#include "model/semantics/ordering.hpp"
#include "model/term/evaluate.hpp"
#include "runtime/texture.hpp"

namespace ptxlab::cpu {

using semantics::Slot;
using semantics::Step;
using term::lane_count;
using term::Lanes;

struct Warp;
class AccessSet;
class Shadows;

// Is shown each step before it runs.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  virtual void see(const Warp& warp, uint32_t lanes, const Step& step, size_t index) = 0;
};

// Numbers the steps of all a side's kernels, so that a taint still says where it began in a later launch.
class TaintOrigins {
 public:
  size_t first_of(const semantics::Program& program);
  std::pair<const semantics::Program*, const Step*> at(size_t origin) const;

 private:
  std::vector<const semantics::Program*> programs_;
};

// What the launches of one side have in common. Only a run with checks changes it, and that has one thread.
struct RunningSide {
  const Programs& programs;
  const RunOptions& options;
  const RunLimits& limits;
  std::stop_token stop;
  GlobalMemory memory;
  Shadows* shadows = nullptr;  // a run with them has one thread
  Observer* observer = nullptr;
  std::optional<Shape> first_blocks;  // of each launch, if no others are to run
  TaintOrigins origins;
  std::optional<size_t> inexact_origin;
  bool is_all_inexact = false;
  bool is_all_approximate = true;     // of what decided a branch or an address
  bool has_partial_barriers = false;  // for part of a warp, or some warps of a block; or fences
  bool is_path_guessed = false;       // no run on a GPU need have taken it

  void note_inexact(Taint taint, bool is_all);
  InexactCause inexact_cause() const;
};

// A fault is thrown, and names the operation in which it happened.
RunResult run_operations(RunningSide& running, const Workload& workload, const Side& side);

// What the blocks of one launch have in common.
struct RunningLaunch {
  // Throws for a launch that a GPU would refuse.
  RunningLaunch(RunningSide& side, const Launch& started);

  RunningSide& run;
  const Launch& launch;
  const semantics::Program& program;
  size_t first_origin;
  std::vector<term::Evaluator> evaluators;  // by step
  std::optional<Stretches> stretches;       // unless shadows or noise follow each computation
  Observer* observer = nullptr;
  Stopwatch watch;
};

// Notes which bytes of the buffers a launch uses.
class AccessRecorder : public Observer {
 public:
  AccessRecorder(const RunningLaunch& launched, AccessSet& accesses) : launched_(launched), accesses_(accesses) {}
  void see(const Warp& warp, uint32_t lanes, const Step& step, size_t index) override;

 private:
  const RunningLaunch& launched_;
  AccessSet& accesses_;
};

// Lanes of a warp that are at the same place.
struct Path : semantics::Position {
  enum class State { running, at_warp_sync, at_barrier, at_mbarrier, at_cluster_barrier };
  uint32_t lanes = 0;
  State state = State::running;
};

// A copy that has been asked for and has not yet landed.
struct PendingCopy {
  uint64_t address = 0;
  std::array<uint32_t, 4> words{};
  Taint taint;
  const Step* step = nullptr;
  uint32_t age = 0;  // in commits
  char* source = nullptr;
  uint64_t source_bytes = 0;
};

// Where an access lands.
struct Cell : Storage {
  const Region* region = nullptr;
  uint64_t offset = 0;  // among the data of all threads
  uint64_t bytes = 0;
};

// An access by `wgmma` or by a bulk store, which has not been waited for.
struct AccessUnderWay {
  Cell cell;
  const Step* step = nullptr;
  int lane = 0;
  uint32_t group = 0;  // the commits before it
  uint32_t time = 0;
};

// The stores of a bulk load count as those of a thread of their own, whose number is this much greater.
constexpr uint32_t first_copy_engine = 1024;

struct Warp {
  uint32_t first_thread = 0;
  uint32_t number = 0;  // among the warps of all the blocks that run together
  uint32_t live = 0;
  uint32_t resting = 0;         // lanes that let the others run first
  int idle_atomics = 0;         // in a row and in this turn, that left memory as it was
  bool has_polled = false;      // read memory in a way that can wait for another thread
  bool may_be_tainted = false;  // some register, since its block started
  bool has_leftovers = false;   // in `saved` or `copies`, perhaps
  // At the barrier of the cluster: the lanes that are in its present phase, and those yet to wait for the last one.
  uint32_t arrived = 0;
  uint32_t released = 0;
  std::optional<bool> seen_grid_phase;
  const Step* sleeps_at = nullptr;  // until the barrier of the grid leaves that phase
  std::vector<Path> paths;
  std::vector<Lanes> values;                                              // by slot
  std::vector<uint32_t> tainted;                                          // by slot, the lanes that have a taint
  std::vector<std::array<Taint, lane_count>> taints;                      // by slot
  std::array<std::vector<std::pair<uint64_t, Taint>>, lane_count> saved;  // across recursive calls
  std::array<std::deque<PendingCopy>, lane_count> copies;
  // Only with checks.
  std::vector<AccessUnderWay> reads_under_way;
  std::vector<AccessUnderWay> writes_under_way;
  std::array<std::array<uint32_t, lane_count>, 2> commits{};  // of bulk stores, and of `wgmma`
  std::array<uint32_t, lane_count> last_access{};             // the step; 0 for none since the last barrier

  uint32_t& commits_for(const Step& step, int lane) {
    return commits.at(step.synchrony.is_of_warpgroup ? 1 : 0).at(lane);
  }
  Taint taint_of(Slot slot, int lane) const { return has_lane(tainted[slot], lane) ? taints[slot][lane] : Taint{}; }
  void set_taint(Slot slot, int lane, Taint taint) {
    may_be_tainted |= taint.bits != 0;
    if (taint.bits != 0) taints[slot][lane] = taint;
    tainted[slot] = (tainted[slot] & ~(1U << lane)) | (taint.bits != 0 ? 1U << lane : 0);
  }
};

// taint.cpp
bool may_start_taint(const term::Primitive& primitive);

// noise.cpp. The first two take an `approximate`.
bool has_error_bound(const term::Primitive& primitive);
uint64_t noisy_approximation(const term::Primitive& primitive, uint64_t a, uint64_t b, uint64_t result, uint64_t noise);
uint64_t noisy_sum(Format format, uint64_t old, uint64_t sum, uint64_t noise);

class Machine;

// What the blocks that run together have in common.
struct GroupState {
  bool has_several_blocks = false;
  Causality::Graph causes;
  // The blocks and threads that stored a granule's value again, and when they first did.
  std::unordered_map<const History*, std::map<std::pair<uint32_t, uint32_t>, uint32_t>> repeats;
  int waits_given_up = 0;  // in a row
  std::string printed;
  std::optional<Fault> undefined_use;  // the first
};

struct Cluster {
  struct Barrier {
    uint32_t phases = 0;  // that have ended
    bool has_arrivals = false;
    Causality::Knowledge under_way = 0;
    Causality::Knowledge completed = 0;
  };

  std::vector<Machine*> blocks;  // by rank
  Barrier barrier;

  // Returns whether a phase has now ended.
  bool pass_barrier();
};

// Runs one block after another, a warp at a time.
class Machine {
 public:
  // It is the next block of that cluster, and has this number in its group.
  Machine(const RunningLaunch& launched, GroupState& group, Cluster& cluster, const Shape& place, size_t number);

  const Shape& place_in_group() const { return place_; }
  void start_block(const Shape& block, Observer* observer);
  // Each returns whether a thread could go on. The second is for when none in the group can.
  bool take_turn();
  bool give_up_waiting() { return wake_from_mbarriers(true); }
  bool has_ended() const { return has_ended_; }
  bool waits_for_blocks() const;
  [[noreturn]] void report_deadlock();
  // At the barrier of the cluster.
  bool has_arrived() const;
  void leave_cluster_barrier();

  // A computation, a load or a store, apart from any path.
  void run_alone(Warp& warp, uint32_t lanes, uint32_t index);
  // Where so many threads find the words from this address on, if no check needs to see them do it and none faults.
  char* unwatched_words(const Step& step, uint64_t address, uint64_t count) const;

 private:
  // The warps that came to a barrier without waiting.
  struct EarlyArrivals {
    std::map<const Warp*, uint32_t> lanes;
    Causality::Knowledge knowledge = 0;
  };

  // To this block's shared memory.
  struct RemoteAccess {
    const Machine* machine = nullptr;
    const Warp* warp = nullptr;
    int lane = 0;
    const Step* step = nullptr;
    uint32_t time = 0;
    uint32_t phase = 0;  // of the cluster's barrier, at which its thread arrives next
  };

  struct BulkLoad {
    Machine* machine = nullptr;  // that started it
    const Warp* warp = nullptr;
    int lane = 0;
    const Step* step = nullptr;
    std::vector<std::array<Cell, 2>> cells;
    int64_t bytes = 0;  // that its mbarrier counts
    Taint taint;        // of async copies, which read their sources as they start
    uint32_t time = 0;
  };
  struct Mbarrier {
    int64_t arrivals = 0;  // in each phase
    int64_t missing_arrivals = 0;
    int64_t missing_bytes = 0;
    uint32_t cluster_phase = 0;  // the first that follows its initialisation
    uint64_t parity = 0;
    Causality::Knowledge under_way = 0;
    Causality::Knowledge completed = 0;
    std::deque<BulkLoad> loads;

    void end_phase_if_complete();
  };
  static constexpr int most_waits_given_up = 100'000;

  // block.cpp
  void add_private_regions();
  void start_warp(Warp& warp, uint32_t first_thread);
  uint32_t lanes_in(const Warp& warp) const;
  bool pass_barriers();
  void release(const std::vector<Warp*>& waiting);
  void arrive(const Warp& warp, uint32_t lanes, const Step& step);
  void check_barrier(const std::vector<Warp*>& waiting);
  void check_nobody_skipped(const Warp& waiting);

  // clusters.cpp
  uint32_t next_phase(const Warp& warp, int lane) const {
    return cluster_.barrier.phases + (has_lane(warp.arrived, lane) ? 1 : 0);
  }
  uint32_t phases_seen(const Warp& warp, int lane) const {
    return cluster_.barrier.phases - (has_lane(warp.released, lane) ? 1 : 0);
  }
  void arrive_in_cluster(Warp& warp, uint32_t lanes, const Step& step);
  bool wait_in_cluster(Warp& warp, uint32_t lanes);
  void map_to_block(Warp& warp, uint32_t lanes, const Step& step);
  Machine& owner_of(const Warp& warp, int lane, const Step& step, uint64_t address);
  [[noreturn]] void report_absence(const RemoteAccess& access, const char* why) const;
  void check_end_in_cluster();
  bool grid_phase() const;
  void note_strong_load(Warp& warp, uint32_t lanes, const Step& step);

  // warp.cpp
  bool run_warp(Warp& warp);
  int64_t run_path(Warp& warp, size_t index, int64_t budget);
  void compute(Warp& warp, uint32_t lanes, uint32_t index);
  uint32_t compute_up_to(Warp& warp, Path& path, uint32_t limit);
  bool branch(Warp& warp, size_t index, const Step& step);
  void act(Warp& warp, uint32_t lanes, const Step& step);

  // warp.cpp: calls
  void enter(Warp& warp, Path& path);
  void leave(Warp& warp, Path& path);

  // warp.cpp: lanes that wait for each other
  static uint32_t lanes_ready(const Warp& warp, const Path& path, const Step& step, uint32_t present);
  void note_warp_sync(const Warp& warp, uint32_t lanes, const Step& step);
  bool resolve_warp_syncs(Warp& warp);
  void exchange(Warp& warp, uint32_t lanes, const Step& step);
  void ballot(Warp& warp, uint32_t lanes, const Step& step);

  // access.cpp
  // The region that the address names, if the step may use it in the usual way.
  const Region* region_for(const Step& step, uint64_t address) const;
  // The region that holds all that these lanes access, if one does. Their offsets are then in `offsets_`.
  const Region* region_of_all(const Warp& warp, uint32_t lanes, const Step& step);
  bool load_together(Warp& warp, uint32_t lanes, const Step& step);
  bool store_together(Warp& warp, uint32_t lanes, const Step& step);
  Cell cell_in(const Region& region, int lane, const Step& step) const {
    return {region.storage(offsets_[lane], step.bytes, granule_shift_), &region, offsets_[lane], step.bytes};
  }
  Cell locate(const Warp& warp, int lane, const Step& step, uint64_t address, uint64_t bytes, bool writes,
              std::optional<semantics::Space> space = {});
  uint64_t granules_of(const Cell& cell) const {
    return ((cell.offset + cell.bytes - 1) >> granule_shift_) - (cell.offset >> granule_shift_) + 1;
  }
  void load(Warp& warp, uint32_t lanes, const Step& step);
  void store(Warp& warp, uint32_t lanes, const Step& step);
  void store_one(Warp& warp, int lane, const Step& step, const Cell& cell, uint64_t value, Taint taint,
                 bool changes_shadow = false);
  void update(Warp& warp, uint32_t lanes, const Step& step);
  void update_shadowed(Warp& warp, int lane, const Step& step, const Cell& cell);
  void start_copy(Warp& warp, uint32_t lanes, const Step& step);
  void land_copies(Warp& warp, uint32_t lanes, uint32_t least_age);

  // mbarriers.cpp
  void set_result(Warp& warp, int lane, const Step& step, uint64_t value);
  void read_timer(Warp& warp, uint32_t lanes, const Step& step);
  void require_known_operands(const Warp& warp, uint32_t lanes, const Step& step);
  Mbarrier& mbarrier_at(Warp& warp, int lane, const Step& step, uint64_t address);
  void init_mbarrier(Warp& warp, uint32_t lanes, const Step& step);
  void arrive_at_mbarrier(Warp& warp, uint32_t lanes, const Step& step);
  void hand_over_copies(Warp& warp, int lane, Mbarrier& barrier);
  void land_copies_handed_over(const Warp& warp, uint32_t lanes);
  uint32_t lanes_past_phase(Warp& warp, uint32_t lanes, const Step& step);
  bool wait_at_mbarrier(Warp& warp, uint32_t lanes, const Step& step, bool gives_up);
  bool wake_from_mbarriers(bool is_stuck);

  // bulk_copies.cpp
  std::vector<std::array<Cell, 2>> cells_of_copy(Warp& warp, int lane, const Step& step, uint64_t shared);
  void start_bulk_load(Warp& warp, uint32_t lanes, const Step& step);
  Causality::Knowledge land(BulkLoad& load, Causality::Knowledge so_far);
  void start_bulk_store(Warp& warp, uint32_t lanes, const Step& step);
  void find_matrix(Warp& warp, uint32_t lanes, const Step& step);
  void start_reads(Warp& warp);
  static void commit_reads(Warp& warp, uint32_t lanes, const Step& step);
  void finish_reads(Warp& warp, uint32_t lanes, const Step& step);

  // textures.cpp
  runtime::Texture texture_at(Warp& warp, int lane, const Step& step);
  std::pair<uint64_t, Taint> sample(Warp& warp, int lane, const Step& step);
  void fetch_texels(Warp& warp, uint32_t lanes, const Step& step);
  void find_in_surface(Warp& warp, uint32_t lanes, const Step& step);

  // taint.cpp
  void taint_result(Warp& warp, uint32_t lanes, const Step& step, const Lanes& result);
  void require_known(const Warp& warp, uint32_t lanes, const Step& step, Slot slot, const char* use);
  Taint taint_in(const Cell& cell, const Step& step) const;
  void taint_loaded(Warp& warp, uint32_t lanes, const Step& step, const Region& region);
  void taint_cell(const Warp& warp, int lane, const Step& step, const Cell& cell, Taint taint);
  void taint_update(Warp& warp, int lane, const Step& step, const Cell& cell);

  void report_undefined(const Warp& warp, int lane, const Step& step, Taint taint, const std::string& use);

  // races.cpp
  // Returns whether another thread's store was not ordered before this access.
  bool watch(Warp& warp, int lane, const Step& step, const Cell& cell, bool writes, bool changes);
  void watch_loads(Warp& warp, uint32_t lanes, const Step& step, const Region& region);
  // For 32 consecutive words. Returns false, and does nothing, unless they are a line that nothing has touched.
  bool watch_first_stores(Warp& warp, const Step& step, const Region& region);
  bool is_unordered(const AccessRecord& earlier, bool is_store, uint32_t thread, const Cell& cell) const;
  Distance distance_to(const AccessRecord& earlier, uint32_t thread) const;
  Distance exposure_of(const History& history, uint32_t thread, const Cell& cell) const;
  bool follows_repeat(const History& history, uint32_t thread, const Step& step);
  void keep_reader(History& history, const AccessRecord& visit, uint32_t thread, const Cell& cell) const;
  void check_reads(const Warp& warp, int lane, const Step& step, const Cell& cell, const History& history);
  void conflict(const Warp& warp, int lane, const Step& step, const Cell& cell, const AccessRecord& earlier,
                bool writes, bool is_after_store);
  // Since that time, for an access that is under way.
  void require_untouched(const Warp& warp, int lane, const Step& step, const Cell& cell, uint32_t time);

  bool is_equal_by_chance(const Warp& warp, int lane, const Step& step, const Cell& cell) const;
  const char* missing_order(const Step& step, uint32_t thread, const Cell& cell, const AccessRecord& earlier) const;
  void report_noncoherent(const Warp& warp, int lane, const Step& step, const Cell& cell, const AccessRecord& earlier);

  // faults.cpp
  [[noreturn]] void report_misaligned(const Warp& warp, int lane, const Step& step, const Region& region,
                                      uint64_t offset, uint64_t alignment) const;
  [[noreturn]] void fail(Fault::Kind kind, const Warp& warp, int lane, const Step& step, const std::string& what,
                         Fault details = {}) const;
  [[noreturn]] void report_stray(const Warp& warp, int lane, const Step& step, uint64_t address, bool writes) const;
  Site site_of(const Shape& block, uint32_t thread, const Step& step) const;
  std::string thread_text(const Site& site) const;
  static std::string place_in(const Region& region, int64_t offset);

  // print.cpp
  std::string text_at(const Warp& warp, int lane, const Step& step, uint64_t address);
  void print(Warp& warp, uint32_t lanes, const Step& step);

  size_t index_of(const Step& step) const { return &step - program_.steps.data(); }

  size_t origin_of(const Step& step) const { return launched_.first_origin + index_of(step); }

  Lanes scratch_{};
  Lanes offsets_{};
  bool are_offsets_consecutive_ = false;
  const RunningLaunch& launched_;
  const semantics::Program& program_;
  GroupState& group_;
  Cluster& cluster_;
  uint32_t rank_;  // in it
  Shape place_;
  Observer* observer_ = nullptr;
  bool checks_;
  Shadows* shadows_;
  int granule_shift_;
  Pages pages_;
  std::vector<Region> regions_;
  std::vector<Warp> warps_;
  std::optional<Lockstep> lockstep_;
  Shape block_{};
  uint32_t block_number_ = 0;
  uint64_t steps_taken_ = 0;  // by this block
  int64_t steps_to_clock_ = 0;
  std::map<uint64_t, EarlyArrivals> arrivals_;  // by barrier
  std::map<const char*, Mbarrier> mbarriers_;
  bool has_ended_ = false;
  uint32_t phases_waited_ = 0;  // of the cluster's barrier, by any thread
  // What relaxed arrivals there pass on within this block alone.
  Causality::Knowledge fenced_under_way_ = 0;
  Causality::Knowledge fenced_completed_ = 0;
  std::map<std::pair<uint32_t, uint32_t>, RemoteAccess> remote_accesses_;  // the latest, by rank and thread
  Causality causality_;
  std::map<const Step*, bool> stores_what_was_loaded_;
};

}  // namespace ptxlab::cpu
