#pragma once

#include "engine/cpu/unknown_floats.hpp"

namespace ptxlab::cpu {

// What one integer step makes of operands of which some are unknown. Floats travel through such steps, so whole bytes
// that only move keep their tags. All else is a function of which nothing is known.
class UnknownBits {
 public:
  UnknownBits(UnknownValues& values, UnknownFloats& floats, const semantics::Program& program, const Step& step,
              const term::Primitive& primitive)
      : values_(values), floats_(floats), program_(program), step_(step), primitive_(primitive) {}

  // `plain` is what the step gives on the bits alone.
  Word apply(const Words& operands, uint64_t plain);

 private:
  bool is_over_reals() const { return program_.arithmetic == semantics::Arithmetic::as_meant; }
  int width_of(size_t operand) const;
  std::optional<Tags> moved(const Words& operands) const;
  std::optional<Tags> bytewise(const Words& operands);
  bool change_sign(Tags& tags, size_t top_byte);
  std::optional<algebra::Real> truth_in(const Word& word);
  std::optional<Word> logic(const Words& operands);
  std::optional<Word> choice_of_pairs(const algebra::Real& condition, const Words& operands, Format format);
  std::optional<Word> choice(const Words& operands);
  Word opaque(const Words& operands);

  UnknownValues& values_;
  UnknownFloats& floats_;
  const semantics::Program& program_;
  const Step& step_;
  const term::Primitive& primitive_;
};

}  // namespace ptxlab::cpu
