#pragma once

#include "engine/cpu/machine.hpp"
#include "engine/cpu/shadow_numbers.hpp"

namespace ptxlab::cpu {

// Which shadow goes with each register and each byte of memory, for one run of one side.
class Shadows {
 public:
  // By byte of a value.
  using Tags = std::array<ShadowId, 8>;

  Shadows(const ShadowOptions& options, const Programs& programs, ExactRun& findings)
      : options_(options), findings_(findings), numbers_(options, programs, findings) {}

  void start_block(const semantics::Program& program, size_t warps);
  // `results` holds what the step gives on the bits alone, and is changed to what the shadows say.
  void compute(const Warp& warp, uint32_t lanes, const Step& step, Lanes& results);

  Tags in_register(const Warp& warp, Slot slot, int lane) const;
  void set_register(const Warp& warp, Slot slot, int lane, const Tags& tags);
  void load(const Warp& warp, Slot slot, int lane, const char* data, uint64_t bytes);
  void store(const Warp& warp, Slot slot, int lane, const char* data, uint64_t bytes);
  // From null, it clears them.
  void copy(const char* to, const char* from, uint64_t bytes);

  std::vector<ShadowedOutput> outputs_in(const Region& region);

 private:
  static constexpr uintptr_t page_bytes = 1024;
  using Page = std::array<ShadowId, page_bytes>;
  struct Register {
    uint32_t tagged = 0;  // the lanes
    std::unique_ptr<std::array<Tags, lane_count>> tags;
  };

  const Register& register_of(const Warp& warp, Slot slot) const {
    return registers_[warp.first_thread / lane_count][slot];
  }
  static uint64_t rest_of_page(const char* data) { return page_bytes - reinterpret_cast<uintptr_t>(data) % page_bytes; }
  ShadowId* tags_at(const char* data, bool makes_page);
  ShadowedFloat float_in(uint64_t bits, const Tags& tags, Format format, const Warp& warp, int lane, const Step& step);
  Tags moved(const Warp& warp, int lane, const Step& step, uint64_t& result);
  ShadowId shadow_of_whole(uint64_t bits, const Tags& tags) const;
  Tags extreme(term::Op op, const std::array<Tags, 3>& tags, const std::array<uint64_t, 3>& values,
               uint64_t result) const;
  void note_bit_trick(const Warp& warp, int lane, const Step& step);
  uint32_t place_of(const Warp& warp, int lane, const Step& step);
  void collect();

  const ShadowOptions& options_;
  ExactRun& findings_;
  ShadowNumbers numbers_;
  const semantics::Program* program_ = nullptr;
  std::vector<std::vector<Register>> registers_;  // by warp and slot
  std::unordered_map<uintptr_t, Page> pages_;
  std::map<const Step*, uint32_t> places_;  // 0 for a step in a system header
};

}  // namespace ptxlab::cpu
