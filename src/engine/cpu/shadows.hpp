#pragma once

#include "engine/cpu/machine.hpp"

namespace ptxlab::cpu {

// Names the shadow of a byte; 0 for none.
using Tag = uint32_t;
// By byte of a value.
using Tags = std::array<Tag, 8>;

// Quicker than a comparison, which calls memcmp.
constexpr bool has_tag(const Tags& tags) {
  return (tags[0] | tags[1] | tags[2] | tags[3] | tags[4] | tags[5] | tags[6] | tags[7]) != 0;
}
constexpr Tags repeated_tag(Tag tag) { return {tag, tag, tag, tag, tag, tag, tag, tag}; }
// Towards the high end; `bits` is how much of the result there is.
Tags shifted(const Tags& tags, int64_t bytes, int bits);

// A shadow says more of a value than its bits do. This class keeps a tag for each byte of the registers and of memory,
// for one run of one side, and moves it wherever the byte goes. Its subclasses say what the tags stand for.
class Shadows {
 public:
  Shadows() = default;
  Shadows(const Shadows&) = delete;
  Shadows& operator=(const Shadows&) = delete;
  virtual ~Shadows() = default;

  virtual void start_block(const semantics::Program& program, const std::vector<Warp>& warps,
                           const std::vector<Region>& regions);
  // `results` holds what the step gives on the bits alone, and is changed to what the shadows say.
  virtual void compute(const Warp& warp, uint32_t lanes, const Step& step, Lanes& results) = 0;
  // In a run with checks. Returns whether storing the register changes more than the bits show.
  virtual bool before_store(const Warp& /*warp*/, int /*lane*/, const Step& /*step*/, char* /*data*/) { return false; }
  // If the shadows leave a branch open, this follows it both ways, and returns the step at which they meet.
  virtual std::optional<uint32_t> take_both_ways(Machine& /*machine*/, Warp& /*warp*/, uint32_t /*lanes*/,
                                                 uint32_t /*index*/) {
    return std::nullopt;
  }
  // The bits of this memory decide what the step does.
  virtual void require_known(const Step& /*step*/, const char* /*data*/, uint64_t /*bytes*/) {}
  // The register holds what an atomic found in memory.
  virtual void after_atomic(const Warp& /*warp*/, Slot /*slot*/, int /*lane*/) {}

  // For a byte whose value the hardware leaves open.
  Tag undefined() const { return undefined_[0]; }

  const Tags& in_register(const Warp& warp, Slot slot, int lane) const {
    static constexpr Tags none{};
    const Register& held = register_of(warp, slot);
    return has_lane(held.tagged, lane) ? (*held.tags)[lane] : has_lane(held.unset, lane) ? undefined_ : none;
  }
  void set_register(const Warp& warp, Slot slot, int lane, const Tags& tags) {
    Register& held = register_of(warp, slot);
    held.unset &= ~(1U << lane);
    held.tagged &= ~(1U << lane);
    if (!has_tag(tags)) return;
    if (!held.tags) held.tags = std::make_unique<std::array<Tags, lane_count>>();
    (*held.tags)[lane] = tags;
    held.tagged |= 1U << lane;
  }
  // Each lane's result comes from the lane in `sources`, unless that is absent for it.
  void exchange(const Warp& warp, uint32_t lanes, const Step& step, const std::array<uint8_t, lane_count>& sources,
                uint32_t absent);
  void clear_register(const Warp& warp, Slot slot, uint32_t lanes) {
    Register& held = register_of(warp, slot);
    held.tagged &= ~lanes;
    held.unset &= ~lanes;
  }
  void load(const Warp& warp, Slot slot, int lane, const char* data, uint64_t bytes);
  void store(const Warp& warp, Slot slot, int lane, const char* data, uint64_t bytes);
  void copy(const char* to, const char* from, uint64_t bytes);
  void fill(const char* data, uint64_t bytes, Tag tag);

 protected:
  static constexpr uintptr_t page_bytes = 1024;
  struct Page {
    std::array<Tag, page_bytes> tags{};
    bool is_written = false;
  };
  struct Register {
    uint32_t tagged = 0;  // the lanes
    uint32_t unset = 0;   // those that read as undefined
    std::unique_ptr<std::array<Tags, lane_count>> tags;
  };

  // Null if the bytes from `start` on begin the run with no tags.
  virtual std::unique_ptr<Page> first_page(const char* /*start*/) { return nullptr; }

  void set_undefined(Tag tag) { undefined_ = repeated_tag(tag); }
  const semantics::Program& program() const { return *program_; }
  const Register& register_of(const Warp& warp, Slot slot) const { return registers_[warp.number][slot]; }
  Register& register_of(const Warp& warp, Slot slot) { return registers_[warp.number][slot]; }
  // Up to the end of their page. Null if it has none.
  const Tag* tags_at(const char* data);
  Tags in_memory(const char* data, uint64_t bytes);
  void set_memory(const char* data, uint64_t bytes, const Tags& tags);
  bool is_written(const char* data) const;

  // Returns about how many it looked at.
  template <class Visit>
  uint64_t each_tag(Visit visit) const {
    uint64_t count = pages_.size() * page_bytes;
    for (const auto& registers : registers_) {
      for (const Register& held : registers) {
        for (int lane : LanesOf(held.tagged)) std::ranges::for_each((*held.tags)[lane], visit);
        count += 1 + 8 * std::popcount(held.tagged);
      }
    }
    for (const auto& [number, page] : pages_) std::ranges::for_each(page->tags, visit);
    return count;
  }

 private:
  static uint64_t offset_in_page(const char* data) { return reinterpret_cast<uintptr_t>(data) % page_bytes; }
  Page* page_of(const char* data, bool must_exist);
  // Null if the page has no tags and needs none.
  Tag* tags_to_write(const char* data, bool has_tags);

  const semantics::Program* program_ = nullptr;
  Tags undefined_{};
  std::array<Tags, lane_count> exchanged_{};
  std::vector<std::vector<Register>> registers_;  // by warp and slot
  std::unordered_map<const char*, std::unique_ptr<Page>> pages_;
  std::pair<const char*, Page*> latest_page_;
};

}  // namespace ptxlab::cpu
