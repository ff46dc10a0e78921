#pragma once

#include <mpfr.h>

#include <unordered_set>

#include "engine/cpu/exact.hpp"

namespace ptxlab::cpu {

// The number of a shadow; 0 for none.
using ShadowId = uint32_t;

// A float in a register or in memory.
struct ShadowedFloat {
  uint64_t bits = 0;
  ShadowId shadow = 0;
};

// Owns the shadows of one run, and does their arithmetic.
class ShadowNumbers {
 public:
  struct Shadow {
    __mpfr_struct value{};
    uint64_t bits = 0;  // of the float that it stands beside
    Format format = Format::none;
    bool is_rounded = false;  // so that the bits do not say it all
    bool is_marked = false;
    float error = 0;  // of those bits, relative to the value
    uint32_t error_place = 0;
  };
  using Operands = std::array<ShadowedFloat, 3>;

  ShadowNumbers(const ShadowOptions& options, const Side& side, const Programs& programs, ExactRun& findings);
  ShadowNumbers(const ShadowNumbers&) = delete;
  ShadowNumbers& operator=(const ShadowNumbers&) = delete;
  ~ShadowNumbers() = default;

  const Shadow& at(ShadowId id) const { return chunks_[id / chunk_size].shadows[id % chunk_size]; }
  // Whether these bits, but for their sign, are still those that the shadow was made for.
  bool fits(ShadowedFloat number, Format format) const {
    return number.shadow != 0 && at(number.shadow).format == format &&
           ((at(number.shadow).bits ^ number.bits) & (sign_bit(format) - 1)) == 0;
  }
  bool is_constant(Format format, uint64_t bits) const;

  // `plain` is what the primitive gives on the bits alone. An operand's shadow must fit it, or be of a bfloat16 that
  // was shifted into a float.
  ShadowedFloat apply(const term::Primitive& primitive, const Operands& operands, uint64_t plain, uint32_t place);
  // Less than, equal to or greater than 0. Neither is a NaN.
  int compare_magnitudes(ShadowId a, ShadowId b) const { return mpfr_cmpabs(&at(a).value, &at(b).value); }
  Exact exact_value(ShadowedFloat number, Format format);

  // A collection: mark all that is still held, then sweep.
  bool needs_collection() const { return in_use_ > next_collection_; }
  void mark(ShadowId id) { own(id).is_marked = true; }
  void sweep(uint64_t holders);

 private:
  static constexpr uint32_t chunk_size = 4096;
  struct Chunk {
    std::vector<Shadow> shadows;
    std::vector<mp_limb_t> limbs;
  };

  Shadow& own(ShadowId id) { return chunks_[id / chunk_size].shadows[id % chunk_size]; }
  ShadowId allocate();
  mpfr_srcptr value_of(ShadowedFloat number, Format format, size_t position);
  mpfr_srcptr without_noise(mpfr_srcptr value, size_t position);
  static uint64_t rounded(mpfr_srcptr value, Format format, Rounding rounding, bool* is_rounded = nullptr);
  bool holds_magic_number(const term::Primitive& primitive, const Operands& operands) const;
  void note_threshold(Format format, const Operands& operands);
  uint64_t decide(const term::Primitive& primitive, const Operands& operands);
  void compute(const term::Primitive& primitive, const Operands& operands, mpfr_ptr result);
  void call(const term::Primitive& primitive, const Operands& operands, mpfr_ptr result);
  void note_error(Shadow& shadow, const Operands& operands, uint32_t place) const;

  const ShadowOptions& options_;
  ExactRun& findings_;
  std::unordered_set<uint64_t> constants_;
  std::vector<Chunk> chunks_;
  std::vector<ShadowId> free_;
  uint64_t in_use_ = 0;
  uint64_t next_collection_ = 1 << 15;
  // For each operand: room for a number, a view of its shadow, and a shorter copy.
  std::array<mpfr_ptr, 3> spare_{};
  std::array<__mpfr_struct, 3> views_{};
  std::array<mpfr_ptr, 3> shorter_{};
};

}  // namespace ptxlab::cpu
