#pragma once

#include "engine/cpu/shadow_numbers.hpp"
#include "engine/cpu/shadows.hpp"

namespace ptxlab::cpu {

// Keeps a number of high precision beside each float.
class ExactShadows : public Shadows {
 public:
  ExactShadows(const ShadowOptions& options, const Side& side, const Programs& programs, ExactRun& findings)
      : options_(options), findings_(findings), numbers_(options, side, programs, findings) {}

  void compute(const Warp& warp, uint32_t lanes, const Step& step, Lanes& results) override;

  std::vector<ShadowedOutput> outputs_in(const Region& region);

 private:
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
  std::map<const Step*, uint32_t> places_;  // 0 for a step in a system header
};

}  // namespace ptxlab::cpu
