#pragma once

#include "engine/cpu/footprints.hpp"
#include "engine/cpu/identity.hpp"

namespace ptxlab::cpu {

// Ends a run in which the threads would not do the same for all inputs. It reads "makes an address from the data at
// line 3".
struct Undecided : std::runtime_error {
  using runtime_error::runtime_error;
};

// Runs a side on unknowns in place of its inputs.
class Unknowns : public Shadows, public Observer {
 public:
  Unknowns(algebra::Reals& reals, std::vector<UnknownArgument> parameters, bool is_over_reals);

  // Before the run. The same name gives the same unknowns on both sides.
  void make_unknown(const Region& region, size_t name);
  // Likewise, for a run of the first part of the grid alone.
  void stand_for_all_parts(const GridCut& cut, Footprints& footprints, size_t side);

  void start_block(const semantics::Program& program, const std::vector<Warp>& warps,
                   const std::vector<Region>& regions) override;
  void compute(const Warp& warp, uint32_t lanes, const Step& step, Lanes& results) override;
  bool before_store(const Warp& warp, int lane, const Step& step, char* data) override;
  std::optional<uint32_t> take_both_ways(Machine& machine, Warp& warp, uint32_t lanes, uint32_t index) override;
  void require_known(const Step& step, const char* data, uint64_t bytes) override;
  void after_atomic(const Warp& warp, Slot slot, int lane) override;
  void see(const Warp& warp, uint32_t lanes, const Step& step, size_t index) override;

  // After both runs: the first byte of the buffer that was not shown to be the same in both, if any.
  std::optional<uint64_t> first_mismatch(const Region& own, Unknowns& other, const Region& theirs);
  // Why nothing is known of the byte, or empty.
  std::string loss_at(const Region& region, uint64_t offset);
  const std::map<std::string, std::string>& readings() const { return floats_.readings(); }

 protected:
  std::unique_ptr<Page> first_page(const char* start) override;

 private:
  struct Input {
    uint64_t size = 0;
    size_t name = 0;
    Layout element;
  };

  // One that happens on some ways from a branch and not on others.
  struct GuardedStore {
    const Step* step = nullptr;
    int lane = 0;
    uint64_t bytes = 0;
    Word before;
    Word when_taken = before;
  };
  using GuardedStores = std::map<char*, GuardedStore>;

  // For the bytes from `begin` on.
  void name_bytes(const Input& input, uint64_t begin, std::span<Tag> tags);
  Word word_in(const Warp& warp, Slot slot, int lane) const {
    return {warp.values[slot][lane], in_register(warp, slot, lane)};
  }
  Word word_at(const char* data, uint64_t bytes);
  uint32_t compute_plainly(const Warp& warp, uint32_t lanes, const Step& step, Lanes& results);
  uint32_t unknown_lanes(const Warp& warp, Slot slot) const {
    return register_of(warp, slot).tagged | register_of(warp, slot).unset;
  }
  void require_known(const Warp& warp, uint32_t lanes, const Step& step, Slot slot) const;
  void note_footprint(const Warp& warp, uint32_t lanes, const Step& step, Slot address);
  void check_targets(const Warp& warp, uint32_t lanes, const Step& step);
  [[noreturn]] void give_up(const Step& step, const std::string& what) const;
  size_t count_same_bytes(const Word& own, Unknowns& other, const Word& theirs, size_t bytes);

  // both_ways.cpp
  uint32_t fork(Machine& machine, Warp& warp, uint32_t lanes, uint32_t index);
  void follow(Machine& machine, Warp& warp, uint32_t lanes, uint32_t index, uint32_t end);
  void note_guarded_store(char* data, const GuardedStore& store);
  void set_word(char* data, uint64_t bytes, const Word& word);
  Word choose(const Word& condition, const Word& taken, const Word& other, int bits, const Step& writer);

  bool is_over_reals_;  // and not about bits
  UnknownValues values_;
  UnknownFloats floats_{values_};
  std::optional<AffineValues> affine_;  // these three only where the grid is cut
  Footprints* footprints_ = nullptr;
  size_t side_ = 0;
  std::vector<UnknownArgument> parameters_;
  std::map<const char*, Input> inputs_;
  const std::vector<Region>* regions_ = nullptr;
  std::map<const char*, term::Primitive> atomics_;  // by region
  Tag found_by_atomic_;
  std::vector<GuardedStores> guarded_stores_;  // for each branch that is being followed both ways
  uint64_t steps_both_ways_ = 0;
};

}  // namespace ptxlab::cpu
